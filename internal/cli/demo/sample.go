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
)

// SampleCommand is the hidden command that runs ServeSample.
const SampleCommand = "demo-sample"

// ServeSample runs one replica of a sample function. It imitates a model: it serves one call at a time, and sleeps for
// as long as work that takes onWholeGPU would take on its share of a GPU. POST /slow?by=N makes it N times slower.
func ServeSample(ctx context.Context, onWholeGPU time.Duration) error {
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
