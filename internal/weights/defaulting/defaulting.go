// Package defaulting fills in a deployment that names an engine, or weights to fetch. It pins the weights' revision, works
// out the memory, and adds the engine's settings, so that the back ends store and run an ordinary function. The API of
// both back ends, the reconciler of SharePods and the plan command all use it.
package defaulting

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Timeout is how long Default may wait for a hub. It is below the 60 s after which faas-cli gives up on a deploy.
const Timeout = 45 * time.Second

// Defaulter knows what a deployment's defaults depend on, beside the deployment itself.
type Defaulter struct {
	Limits function.Limits
	GPUs   []model.GPU
	// Secret reads a secret's value, for a hub's token.
	Secret func(context.Context, function.SecretRef) (string, error)

	// The rest is unset in a cluster.

	// FindModel returns the file or the folder that holds weights which are in place, or "" if it cannot tell.
	FindModel func(*function.Folder) (path string, err error)
	// CanRun tells whether a program is on the provider's PATH, and may run as a host process.
	CanRun func(program string) bool
	// NoGPUs, where set, says why the machine has no GPU. An engine then runs on the CPU.
	NoGPUs error
	// HostMemory is the size of the machine's memory.
	HostMemory slice.Bytes
}

// Default returns the deployment with its defaults, in the place of any that it had. Every error is a refusal.
func (d Defaulter) Default(ctx context.Context, deployment types.FunctionDeployment) (types.FunctionDeployment, error) {
	if !function.TakesDefaults(deployment) {
		return function.AsWritten(deployment), nil
	}
	written, err := function.ReadWritten(deployment)
	if err != nil {
		return deployment, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("it took over %s", Timeout))
	defer cancel()
	found, err := d.findWeights(ctx, written)
	if err != nil {
		return deployment, err
	}
	var defaults function.Defaults
	if written.Engine != nil {
		defaults, err = d.forEngine(written, found)
		if err != nil {
			return deployment, err
		}
	}
	found.addTo(&defaults, written)
	return defaults.ApplyTo(written.FunctionDeployment), nil
}

// forEngine works out where an engine runs, with how much memory, and with which settings.
func (d Defaulter) forEngine(w *function.Written, found foundWeights) (function.Defaults, error) {
	onHost := d.runsOnHost(w)
	if err := w.CheckProcess(onHost); err != nil {
		return function.Defaults{}, err
	}
	size, err := d.size(w, found)
	if err != nil {
		return function.Defaults{}, err
	}
	launch := engine.Launch{
		ServedName: w.ServedName(), ContextLength: w.ContextLength, GPUs: size.gpus, OnHost: onHost,
		Own: slices.Concat(w.Command, w.Args), HasCommand: len(w.Command) > 0,
		Capped:    w.Has(slice.KeyMemory) || size.annotations[slice.KeyMemory] != "",
		Simulated: len(d.GPUs) > 0 && !slices.ContainsFunc(d.GPUs, func(gpu model.GPU) bool { return !gpu.Simulated }),
		Parks:     d.mayPark(w, onHost),
	}
	launch.FurtherNames = w.ServedNames()[1:]
	if w.Source != nil || w.Folder != nil {
		launch.Model = function.InModelFolder(found.Main)
	}
	if found.Projector != "" {
		launch.Projector = function.InModelFolder(found.Projector)
	}
	if size.need != nil {
		launch.ContextLength, launch.Task = size.need.ContextLength, size.need.Task
		launch.CacheBytes = int64(size.need.Cache)
	}
	defaults := w.EngineDefaults(w.Engine.Settings(launch), onHost)
	size.addTo(&defaults)
	// One server already uses all of a machine's cores, so a second would only take memory.
	labels := *w.Labels
	if size.gpus == 0 && d.Limits.OneMachine && labels[function.LabelMin]+labels[function.LabelMax] == "" {
		defaults.Labels[function.LabelMax] = "1"
	}
	return defaults, nil
}

// mayPark tells whether an engine that can park itself is to do so.
func (d Defaulter) mayPark(w *function.Written, onHost bool) bool {
	// vLLM has its sleep mode only with this flag, which cannot be added to every command line.
	canSleep := w.TakesFlags(onHost) || w.Engine.Flags(slices.Concat(w.Command, w.Args)).Has("--enable-sleep-mode")
	// Parking frees nothing on a GPU whose memory is the host's.
	isUnified := slices.ContainsFunc(d.GPUs, func(gpu model.GPU) bool { return gpu.Unified })
	return w.MayPark() && canSleep && !isUnified
}

// runsOnHost tells whether an engine runs as a host process. Without an image it does so if its program is at hand.
func (d Defaulter) runsOnHost(w *function.Written) bool {
	if w.Image != "" {
		return strings.TrimSuffix(strings.TrimSpace(w.Image), ":latest") == function.HostImage
	}
	return d.CanRun != nil && d.CanRun(w.Program())
}
