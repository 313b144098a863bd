// Package tenant is the small GPU program that the doctor measures in place of a real replica, together with the code
// that runs the program as a child process or in a container. The program needs only the driver's libcuda.
package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu/libcuda"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Command is the hidden subcommand that runs a tenant, and the other constants are its flags. The subcommand calls
// Listen if PortFlag is given, and Serve otherwise.
const (
	Command       = "doctor-tenant"
	SimulatedFlag = "simulated"
	PortFlag      = "port"
)

// Request lists what a tenant is to do. The tenant acts on the fields that are set, in the order of their declaration.
type Request struct {
	// Work is how long to run the kernel repeatedly. Any positive duration runs it at least once. Each run changes the
	// data.
	Work time.Duration
	// AllocateUpTo makes the tenant allocate GPU memory until it has this much or the driver refuses. The memory is not
	// freed.
	AllocateUpTo slice.Bytes
	// Sum asks for a checksum of the data.
	Sum bool
	// Account asks which user the tenant runs as.
	Account bool
	// Dial is a TCP address that the tenant is to try connecting to.
	Dial string
}

// Reply is a tenant's answer to a Request.
type Reply struct {
	// SMs is the number of streaming multiprocessors that the driver shows to the tenant.
	SMs int
	// Rate is how many times per second the kernel ran during Request.Work.
	Rate float64
	// WasPaused says that the gate paused the tenant during Request.Work. Only a simulated tenant can detect a pause.
	WasPaused bool
	// Allocated is all the GPU memory that the tenant has after Request.AllocateUpTo.
	Allocated slice.Bytes
	// AllocationRefused says that the driver ran out of memory before Request.AllocateUpTo was reached.
	AllocationRefused bool
	// Sum is a checksum of the data.
	Sum     uint32
	Account Account
	// DialError says why Request.Dial could not be reached, or is empty.
	DialError string
}

// device is the real or simulated GPU on which a tenant works.
type device interface {
	smCount() int
	// run runs the kernel once and waits for it to finish. It reports whether the run was seen to be paused.
	run() (paused bool, err error)
	allocateUpTo(limit slice.Bytes) (allocated slice.Bytes, refused bool, err error)
	sum() (uint32, error)
}

// Serve answers JSON requests from in until the input or ctx ends. The process must exit afterwards: only exiting frees
// its GPU memory, and ends the goroutine that may still be reading or inside the driver.
func Serve(ctx context.Context, simulated bool, in io.Reader, out io.Writer) error {
	ended := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // A CUDA context is bound to the thread that made it current.
		ended <- serve(simulated, json.NewDecoder(in), json.NewEncoder(out))
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func serve(simulated bool, in *json.Decoder, out *json.Encoder) (err error) {
	var d device = &simulatedDevice{}
	if !simulated {
		d, err = openCUDA(libcuda.Name)
		if err != nil {
			return err
		}
	}
	for {
		var request Request
		err := in.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reply, err := handleRequest(d, request)
		if err == nil {
			err = out.Encode(reply)
		}
		if err != nil {
			return err
		}
	}
}

func handleRequest(d device, request Request) (reply Reply, err error) {
	reply.SMs = d.smCount()
	start := time.Now()
	var took time.Duration
	for runs := 1; took < request.Work; runs++ {
		paused, err := d.run()
		if err != nil {
			return reply, err
		}
		took = max(time.Since(start), 1)
		reply.Rate = float64(runs) / took.Seconds()
		reply.WasPaused = reply.WasPaused || paused
	}
	if request.AllocateUpTo > 0 {
		reply.Allocated, reply.AllocationRefused, err = d.allocateUpTo(request.AllocateUpTo)
	}
	if request.Sum && err == nil {
		reply.Sum, err = d.sum()
	}
	if request.Account {
		reply.Account = readAccount()
	}
	if request.Dial != "" {
		reply.DialError = tryDial(request.Dial)
	}
	return reply, err
}
