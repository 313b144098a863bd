package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// SampleCommand is the hidden command that runs ServeSample.
const SampleCommand = "demo-sample"

// envSimulatedMemory sets the GPU memory that a simulated GPU reports a replica as using.
const envSimulatedMemory = "FAAS_SLICE_SIMULATED_MEMORY"

// sampleProcess returns the command line of a sample whose calls would take that long on a whole GPU.
func sampleProcess(work time.Duration) string {
	// This path names the running binary even if its real path has spaces or quotes, or the file has been replaced.
	return fmt.Sprintf("/proc/%d/exe %s %s", os.Getpid(), SampleCommand, work)
}

// ServeSample runs one replica of a sample function. It imitates a model: it serves one call at a time, and sleeps for
// as long as work that takes onWholeGPU would take on its share of a GPU. POST /slow?by=N makes it N times slower.
// It starts to listen after loadTime, as a server does once it has loaded its weights.
func ServeSample(ctx context.Context, onWholeGPU, loadTime time.Duration) error {
	if !pause.For(ctx, loadTime) {
		return nil
	}
	percent, err := strconv.Atoi(os.Getenv(function.EnvMPSThreads))
	if err != nil {
		percent = 100
	}
	var (
		gpu      sync.Mutex
		slowdown atomic.Int64
	)
	slowdown.Store(1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /slow", func(w http.ResponseWriter, r *http.Request) {
		by, err := strconv.ParseInt(r.FormValue("by"), 10, 8)
		if err != nil || by < 1 {
			http.Error(w, "by: write a factor from 1 to 127", http.StatusBadRequest)
			return
		}
		slowdown.Store(by)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		gpu.Lock()
		defer gpu.Unlock()
		jitter := math.Exp(0.1 * rand.NormFloat64())
		work := time.Duration(float64(onWholeGPU) * 100 / float64(percent) * float64(slowdown.Load()) * jitter)
		time.Sleep(work)
		fmt.Fprintf(w, "%s imitated %s of work on %d%% of a GPU\n", os.Getenv("OPENFAAS_NAME"),
			work.Round(time.Millisecond), percent)
	})

	address := net.JoinHostPort("127.0.0.1", os.Getenv("port"))
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // The process is exiting anyway.
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
