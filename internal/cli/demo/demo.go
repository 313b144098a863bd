// Package demo deploys sample functions on a local provider, sends them traffic, and shows how the calls are routed,
// or how many models take turns on one GPU.
package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/openfaas/faas-provider/types"
	sdk "github.com/openfaas/go-sdk"

	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/cli/view"
)

// SimulatedGPUs lists the GPUs that the demo simulates on a machine that has no real GPU with MPS.
const SimulatedGPUs = "2x16Gi"

// Demo is one run of the demo, against a local provider that is already serving.
type Demo struct {
	URL      string
	State    *local.StateDir
	Provider *local.Provider
	// Fallback says why the demo fell back to simulated GPUs. It is nil on real GPUs, and if the user asked for
	// simulation.
	Fallback error
	// Models chooses the demo of models that take turns, in place of that of routing.
	Models bool
	// For is how long the traffic runs. Zero means until the context ends.
	For time.Duration
	Out io.Writer
	// Screen returns the size of the terminal to redraw. If it returns the zero value, frames are printed one after
	// another.
	Screen func() view.Screen
}

// Run deploys the demo's functions, and shows them under load until the time is up or the context ends.
func (d *Demo) Run(ctx context.Context) error {
	load := &traffic{client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	defer load.client.CloseIdleConnections()
	run := d.runRouting
	if d.Models {
		run = d.runModels
	}
	running, stop := context.WithCancel(ctx)
	err := run(running, load)
	stop()
	load.calls.Wait()
	if ctx.Err() != nil {
		err = nil // Ctrl-C while the functions start is not a failure.
	}
	if err == nil {
		fmt.Fprintf(d.Out, "\n%d calls were answered and %d failed.\n", load.answered.Load(), load.failed.Load())
	}
	return err
}

// deploy deploys a function through the HTTP API, as a user would.
func (d *Demo) deploy(ctx context.Context, httpClient *http.Client, deployment types.FunctionDeployment) error {
	gateway, err := url.Parse(d.URL)
	if err != nil {
		return err
	}
	login := &sdk.BasicAuth{Username: d.State.Credentials.User, Password: d.State.Credentials.Password}
	_, err = sdk.NewClient(gateway, login, httpClient).Deploy(ctx, deployment)
	return err
}
