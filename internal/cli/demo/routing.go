package demo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// longestCycle bounds the period in which the demo repeats itself. One replica is slowed for the second quarter of
	// each cycle.
	longestCycle   = 16 * time.Second
	slowdownFactor = 20
)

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

func (s sample) deployment() types.FunctionDeployment {
	replicas := strconv.Itoa(s.replicas)
	return types.FunctionDeployment{
		Service: s.name, Image: "host", EnvProcess: sampleProcess(s.work),
		EnvVars:     map[string]string{"max_inflight": "1", envSimulatedMemory: s.simulatedMemory},
		Labels:      &map[string]string{function.LabelMin: replicas, function.LabelMax: replicas},
		Annotations: &map[string]string{slice.KeyRequest: s.share, slice.KeyMemory: s.memory},
	}
}

// runRouting deploys the samples, and shows them under load until the time is up or the context ends. Meanwhile it
// repeatedly slows one replica down and restores it.
func (d *Demo) runRouting(ctx context.Context, load *traffic) error {
	for _, s := range samples {
		if err := d.deploy(ctx, load.client, s.deployment()); err != nil {
			return fmt.Errorf("the samples need one GPU of 8Gi with MPS, and %s was refused: %w", s.name, err)
		}
	}
	if err := d.awaitSamples(ctx); err != nil {
		return err
	}
	for _, s := range samples {
		load.start(ctx, d.URL+"/function/"+s.name, s.callsPerSecond)
	}
	cycle := longestCycle
	if d.For > 0 {
		cycle = min(d.For, longestCycle)
	}
	var caption atomic.Pointer[string]
	caption.Store(new("Each call goes to the replica that will answer soonest."))
	load.calls.Go(func() {
		for delay := cycle / 4; pause.For(ctx, delay); delay = cycle * 3 / 4 {
			caption.Store(new(d.setSlowed(ctx, load, true)))
			if pause.For(ctx, cycle/4) {
				caption.Store(new(d.setSlowed(ctx, load, false)))
			}
		}
	})
	return d.showFrames(ctx, func() string { return *caption.Load() })
}

// awaitSamples waits until every replica of the samples is ready.
func (d *Demo) awaitSamples(ctx context.Context) error {
	deadline := time.Now().Add(30 * time.Second)
	for _, s := range samples {
		for len(d.Provider.Replicas(s.ref())) < s.replicas && pause.For(ctx, 10*time.Millisecond) {
			if time.Now().After(deadline) {
				status, _ := d.Provider.Get(ctx, s.ref()) // The sample has just been deployed, so it exists.
				return fmt.Errorf("the sample %s did not start: %s; try --simulate-gpus %s",
					s.name, (*status.Annotations)[function.KeyStatus], SimulatedGPUs)
			}
		}
	}
	return ctx.Err()
}

// setSlowed slows down or restores the first replica of the first sample, and returns a caption that says what
// happened.
func (d *Demo) setSlowed(ctx context.Context, load *traffic, slowed bool) string {
	replicas := d.Provider.Replicas(samples[0].ref())
	if len(replicas) == 0 {
		return samples[0].name + " has no replica to slow."
	}
	replica := slices.MinFunc(replicas, func(a, b model.Endpoint) int { return strings.Compare(a.Name, b.Name) })
	by := 1
	caption := replica.Name + " is back at full speed: its calls come back."
	if slowed {
		by = slowdownFactor
		caption = fmt.Sprintf("%s is now %d times slower: its calls move away.", replica.Name, slowdownFactor)
	}
	if !load.post(ctx, fmt.Sprintf("http://%s/slow?by=%d", replica.Address, by)) {
		return replica.Name + " did not take the change of speed."
	}
	return caption
}
