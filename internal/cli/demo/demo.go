// Package demo deploys sample functions on a local provider, sends them traffic and shows what happens.
// It is the one feature that imports a back end.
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

// SimulatedGPUs is what the demo runs on where there is no real GPU with MPS.
const SimulatedGPUs = "2x16Gi"

// sample is a built-in function. Together they fit on one GPU of 8Gi.
type sample struct {
	// uses is the memory that a simulated GPU takes it to use.
	name, share, memory, uses string
	replicas                  int
	// work is a call's time on a whole GPU.
	work      time.Duration
	perSecond float64
}

// The first sample is the one that has a replica slowed.
var samples = []sample{
	{name: "classify", share: "0.15", memory: "1Gi", uses: "700Mi", replicas: 3, work: 2 * time.Millisecond, perSecond: 100},
	{name: "detect", share: "0.25", memory: "2Gi", uses: "1.5Gi", replicas: 1, work: 8 * time.Millisecond, perSecond: 12},
	{name: "embed", share: "0.1", memory: "768Mi", uses: "512Mi", replicas: 2, work: time.Millisecond, perSecond: 60},
}

func (s sample) ref() function.Ref {
	return function.Ref{Name: s.name, Namespace: function.DefaultNamespace}
}

// Demo is a run against a provider that is already serving.
type Demo struct {
	URL      string
	State    *local.StateDir
	Provider *local.Provider
	// Fallback says why the GPUs are simulated, where nobody asked for that.
	Fallback error
	// For is how long traffic runs; 0 is until the context ends.
	For time.Duration
	Out io.Writer
	// Screen gives the terminal to redraw. Where there is none, each frame is printed.
	Screen func() view.Screen
}

// Run deploys the samples, and shows them under load until the time is up or the context ends.
func (d *Demo) Run(ctx context.Context) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer client.CloseIdleConnections()
	if err := d.deploy(ctx, client); ctx.Err() != nil {
		return nil // Ctrl-C while the samples start is no failure.
	} else if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	load := &traffic{client: client}
	for _, s := range samples {
		load.calls.Go(func() { load.send(ctx, d.URL+"/function/"+s.name, s.perSecond) })
	}
	err := d.show(ctx, load)
	cancel()
	load.calls.Wait()
	fmt.Fprintf(d.Out, "\n%d calls were answered and %d failed.\n", load.answered.Load(), load.failed.Load())
	return err
}

// deploy goes through the API, as a user would, and waits for every replica.
func (d *Demo) deploy(ctx context.Context, httpClient *http.Client) error {
	gateway, err := url.Parse(d.URL)
	if err != nil {
		return err
	}
	// The path of this very binary, whatever its name holds and even if it has been replaced since.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	client := sdk.NewClient(gateway, &sdk.BasicAuth{Username: d.State.Credentials.User, Password: d.State.Credentials.Password}, httpClient)
	for _, s := range samples {
		_, err := client.Deploy(ctx, types.FunctionDeployment{
			Service: s.name, Image: "host", EnvProcess: fmt.Sprintf("%s %s %s", self, SampleCommand, s.work),
			EnvVars:     map[string]string{"max_inflight": "1", "FAAS_SLICE_SIMULATED_MEMORY": s.uses},
			Labels:      &map[string]string{function.LabelMin: strconv.Itoa(s.replicas), function.LabelMax: strconv.Itoa(s.replicas)},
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
				status, _ := d.Provider.Get(ctx, s.ref())
				return fmt.Errorf("the sample %s did not start: %s; try --simulate-gpus %s",
					s.name, (*status.Annotations)[function.KeyStatus], SimulatedGPUs)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}
