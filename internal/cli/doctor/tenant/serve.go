// Package tenant is the doctor's built-in GPU program, and the way to run it as a process of its own or in a container.
// It needs only the driver's libcuda. It may import container, gpu and its simulation, and no back end.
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

// Command is the hidden subcommand that calls Serve, or Listen where PortFlag is given.
const (
	Command       = "doctor-tenant"
	SimulatedFlag = "simulated"
	PortFlag      = "port"
)

// Request is what a tenant is to do, in the order of the fields.
type Request struct {
	// Work runs the kernel again and again for that long, and at least once. Each run changes the data.
	Work time.Duration
	// Grab allocates GPU memory until the tenant has that much, or is refused. It is kept.
	Grab slice.Bytes
	Sum  bool
	// Account asks who the tenant runs as.
	Account bool
	// Dial is a TCP address to connect to.
	Dial string
}

// Reply is what came of a request.
type Reply struct {
	// SMs is how many the driver shows the tenant.
	SMs int
	// Rate is the kernel's runs per second. Held says that a run waited at the gate, which only a simulated tenant can tell.
	Rate float64
	Held bool
	// Has is all that the tenant has allocated, and Refused says that the driver would give no more.
	Has     slice.Bytes
	Refused bool
	// Sum is a checksum of the data.
	Sum     uint32
	Account Account
	// DialError says why the address could not be reached, or is empty.
	DialError string
}

type device interface {
	sms() int
	// run runs the kernel once, and waits for it.
	run() (held bool, err error)
	grab(most slice.Bytes) (has slice.Bytes, refused bool, err error)
	sum() (uint32, error)
}

// Serve answers requests, each a JSON value, until the input or the context ends. The process must then exit,
// which frees what it has on the GPU.
func Serve(ctx context.Context, simulated bool, in io.Reader, out io.Writer) error {
	ended := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // A CUDA context is current on one thread.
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
		if d, err = openCUDA(libcuda.Name); err != nil {
			return err
		}
	}
	for {
		var request Request
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := answer(d, request)
		if err == nil {
			err = out.Encode(reply)
		}
		if err != nil {
			return err
		}
	}
}

func answer(d device, request Request) (reply Reply, err error) {
	reply.SMs = d.sms()
	for start, runs, took := time.Now(), 1, time.Duration(0); took < request.Work; runs++ {
		held, err := d.run()
		if err != nil {
			return reply, err
		}
		took = max(time.Since(start), 1)
		reply.Rate, reply.Held = float64(runs)/took.Seconds(), reply.Held || held
	}
	if request.Grab > 0 {
		reply.Has, reply.Refused, err = d.grab(request.Grab)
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
