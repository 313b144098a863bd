// Package demo deploys sample functions on a local provider, sends them traffic, and shows how the calls are routed.
package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/openfaas/faas-provider/types"
	sdk "github.com/openfaas/go-sdk"

	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// SimulatedGPUs lists the GPUs that the demo simulates on a machine that has no real GPU with MPS.
const SimulatedGPUs = "2x16Gi"

// sample is one of the demo's built-in functions. All the samples together fit on one GPU of 8Gi.
type sample struct {
	name string
	// share and memory are the slice that each replica asks for.
	share, memory string
	// simulatedMemory is the GPU memory that a simulated GPU reports each replica as using.
	simulatedMemory string
	replicas        int
	// work is how long a call would take on a whole GPU.
	work time.Duration
	// callsPerSecond is the mean rate at which the demo calls the function.
	callsPerSecond float64
}

// samples lists the functions that the demo deploys. The demo slows down one replica of the first.
var samples = []sample{
	{
		name: "classify", share: "0.15", memory: "1Gi", simulatedMemory: "700Mi",
		replicas: 3, work: 2 * time.Millisecond, callsPerSecond: 100,
	},
	{
		name: "detect", share: "0.25", memory: "2Gi", simulatedMemory: "1.5Gi",
		replicas: 1, work: 8 * time.Millisecond, callsPerSecond: 12,
	},
	{
		name: "embed", share: "0.1", memory: "768Mi", simulatedMemory: "512Mi",
		replicas: 2, work: time.Millisecond, callsPerSecond: 60,
	},
}

func (s sample) ref() function.Ref {
	return function.Ref{Name: s.name, Namespace: function.DefaultNamespace}
}

// Demo is one run of the demo, against a local provider that is already serving.
type Demo struct {
	URL      string
	State    *local.StateDir
	Provider *local.Provider
	// Fallback says why the demo fell back to simulated GPUs. It is nil on real GPUs, and if the user asked for
	// simulation.
	Fallback error
	// For is how long the traffic runs. Zero means until the context ends.
	For time.Duration
	Out io.Writer
	// Screen returns the size of the terminal to redraw. If it returns the zero value, frames are printed one after
	// another.
	Screen func() view.Screen
}

// Run deploys the samples, and shows them under load until the time is up or the context ends.
func (d *Demo) Run(ctx context.Context) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer client.CloseIdleConnections()
	err := d.deploy(ctx, client)
	if ctx.Err() != nil {
		return nil // Ctrl-C while the samples start is not a failure.
	}
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	load := &traffic{client: client}
	for _, s := range samples {
		load.calls.Go(func() { load.send(ctx, d.URL+"/function/"+s.name, s.callsPerSecond) })
	}
	err = d.show(ctx, load)
	cancel()
	load.calls.Wait()
	fmt.Fprintf(d.Out, "\n%d calls were answered and %d failed.\n", load.answered.Load(), load.failed.Load())
	return err
}

// deploy deploys the samples through the HTTP API, as a user would, and waits until every replica is ready.
func (d *Demo) deploy(ctx context.Context, httpClient *http.Client) error {
	gateway, err := url.Parse(d.URL)
	if err != nil {
		return err
	}
	// This path names the running binary even if its real path has spaces or quotes, or the file has been replaced.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	login := &sdk.BasicAuth{Username: d.State.Credentials.User, Password: d.State.Credentials.Password}
	client := sdk.NewClient(gateway, login, httpClient)
	for _, s := range samples {
		replicas := strconv.Itoa(s.replicas)
		_, err := client.Deploy(ctx, types.FunctionDeployment{
			Service: s.name, Image: "host", EnvProcess: fmt.Sprintf("%s %s %s", self, SampleCommand, s.work),
			EnvVars:     map[string]string{"max_inflight": "1", "FAAS_SLICE_SIMULATED_MEMORY": s.simulatedMemory},
			Labels:      &map[string]string{function.LabelMin: replicas, function.LabelMax: replicas},
			Annotations: &map[string]string{slice.KeyRequest: s.share, slice.KeyMemory: s.memory},
		})
		if err != nil {
			return fmt.Errorf("the samples need one GPU of 8Gi with MPS, and %s was refused: %w", s.name, err)
		}
	}

	deadline := time.Now().Add(30 * time.Second)
	for _, s := range samples {
		for len(d.Provider.Replicas(s.ref())) < s.replicas && ctx.Err() == nil {
			if time.Now().After(deadline) {
				status, _ := d.Provider.Get(ctx, s.ref()) // The sample has just been deployed, so it exists.
				return fmt.Errorf("the sample %s did not start: %s; try --simulate-gpus %s",
					s.name, (*status.Annotations)[function.KeyStatus], SimulatedGPUs)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}
