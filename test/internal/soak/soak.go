// Package soak keeps a provider under seeded load, changes, kills, faults and upgrades for minutes, and checks that nothing
// is lost or left. The provider has no function, two simulated GPUs of 16Gi, and ParkMemory on each node.
package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var (
	length     = flag.Duration("soak", 0, "how long to soak for; the test is skipped without it")
	seed       = flag.Uint64("seed", 1, "seed of the soak")
	starve     = flag.Int("starve", 0, "how many busy processes compete with the soak for each core")
	onlyFaults = flag.String("faults", "", "cause only the faults whose names match this regular expression")
)

// ParkMemory is the host memory that parked replicas may take. It is too little for all models that park.
const ParkMemory = 20 * slice.GiB

// Wanted skips the test unless a soak was asked for.
func Wanted(t *testing.T) {
	if *length == 0 {
		t.Skip("make soak runs it")
	}
}

// Backend is what differs between the two.
type Backend struct {
	// KillProvider and KillAgent kill the nth. What they give waits until it is back. The latter is nil on one machine.
	KillProvider, KillAgent func(n int) (awaitBack func())
	// ServiceLag is how long a Service may still send connections to a dead provider. It is 0 where there is one provider.
	ServiceLag time.Duration
	// ChangePassword returns once every provider has the new password, and refuses the old one.
	ChangePassword func(from, to string)
	// Machine is nil in a cluster.
	Machine Machine
	// Left names the processes or pods of functions that there are.
	Left func() string
}

// model is a function, and how it is called.
type model struct {
	name, query string
	settings    []string
	// between is the mean time from one of its calls to the next.
	between time.Duration
}

var models = []model{
	{steady, "sleep=20ms", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi", "com.openfaas.scale.min=2", "com.openfaas.scale.max=3", "max_inflight=2"}, 20 * time.Millisecond},
	{"seldom", "sleep=5ms", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi", "com.openfaas.scale.zero=true", "com.openfaas.scale.zero-duration=3s"}, 6 * time.Second},
	{"plain", "sleep=200ms", []string{"com.openfaas.scale.max=3", "max_inflight=1"}, 150 * time.Millisecond},
	{"turns", "gpu=5", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_limit=0.5", "kubeshare/gpu_mem=1Gi"}, 100 * time.Millisecond},
	{batcher, "", []string{"faas-slice/openai-model=" + batcher, "com.openfaas.scale.min=2", "com.openfaas.scale.max=3"}, time.Second},
	// No two of these temporal models fit together.
	{"parks-a", "gpu=2", givingWay("9Gi", "faas-slice/park-after=1s"), 2 * time.Second},
	{"parks-b", "gpu=2", givingWay("9Gi", "faas-slice/park-after=1s"), 2 * time.Second},
	{"sleeps-a", "gpu=2", sleeping("9Gi", "faas-slice/sharing=temporal"), 4 * time.Second},
	// Nor do two of these spatial ones, beside the pinned replicas.
	{"sleeps-b", "sleep=50ms", sleeping("7Gi"), 4 * time.Second},
	{sleepless, "sleep=5ms", sleeping("7Gi", "-sleep-fault=fail"), 10 * time.Second},
	{"stops-a", "sleep=1s", givingWay("7Gi", "com.openfaas.scale.zero=true"), 5 * time.Second},
	{"stops-b", "sleep=5ms", givingWay("7Gi", "com.openfaas.scale.min=0"), 5 * time.Second},
}

const (
	// steady is the model with the most calls.
	steady = "steady"
	// sleepless is the model whose park path always fails.
	sleepless = "sleepless"
	// residual is the GPU memory that a model still holds once its path has parked it.
	residual = 256 * slice.MiB
	// passivePath is scraped on every model that has it.
	passivePath    = "/metrics"
	hasPassivePath = "faas-slice/passive-paths=" + passivePath
)

func givingWay(memory string, settings ...string) []string {
	return append(settings, "kubeshare/gpu_request=0.05", "kubeshare/gpu_mem="+memory, hasPassivePath)
}

// sleeping gives the settings of a model that is parked by calls to its own server.
func sleeping(memory string, settings ...string) []string {
	return givingWay(memory, append(settings,
		"faas-slice/park-after=2s", "faas-slice/park-path=/sleep", "faas-slice/wake-path=/wake_up",
		"FAAS_SLICE_SIMULATED_MEMORY="+memory, fmt.Sprint("-residual-mib=", int64(residual/slice.MiB)), "-sleep-takes=100ms", "-wake-takes=100ms")...)
}

// watched gets scrapes and no call, so it must go to zero and stay there.
var watched = model{name: "watched", settings: givingWay("1Gi", "com.openfaas.scale.zero=true", "com.openfaas.scale.zero-duration=3s")}

// greedy asks for more than there is, so its extra replicas take all room that the others leave, and must give it back.
var greedy = model{"greedy", "sleep=50ms", []string{"kubeshare/gpu_request=0.2", "kubeshare/gpu_mem=1Gi", "com.openfaas.scale.max=12"}, 100 * time.Millisecond}

type run struct {
	*harness.Provider
	Backend
	t      *testing.T
	ledger ledger
	done   map[string]int
	// awaitAgent waits for the last one that was killed.
	awaitAgent func()
	// awaitPort waits for the restart of the last replica that closed its port.
	awaitPort func()
	// nextFaults are those whose turn is still to come, and deployed counts the functions that faults have deployed.
	nextFaults []fault
	deployed   int
}

// Run has two halves, and removes every function after each. Only the first kills providers and agents, so that the second shows what they keep.
func Run(t *testing.T, p *harness.Provider, backend Backend) {
	r := &run{Provider: p, Backend: backend, t: t, done: map[string]int{}, awaitAgent: func() {}, awaitPort: func() {}}
	r.half(0)
	warm := r.levels()
	r.half(1)
	r.compareLevels(warm)
	t.Logf("seed %d: %v", *seed, r.done)
	for _, a := range r.actions(true) {
		if r.done[a.name] == 0 {
			t.Errorf("there were no %s; soak for longer", a.name)
		}
	}
	if missing := r.missingFaults(); len(missing) > 0 {
		t.Errorf("there were no %q; soak for longer", missing)
	}
	r.ledger.judge(t)
}

func (r *run) half(nth uint64) {
	all, random := append(slices.Clone(models), greedy, watched, faulty), rand.New(rand.NewPCG(*seed, nth))
	for _, m := range all {
		r.MustDeploy(r.t, r.Function(m.name, m.settings...))
	}
	began := time.Now()
	ctx, stop := context.WithTimeout(r.t.Context(), *length/2)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()
	for _, m := range all {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		if m.name == steady {
			// Its few slots keep up only while a call takes little more than its sleep. A full queue would be no fault.
			m.between *= time.Duration(1 + *starve)
		}
		if m.name == batcher {
			beside.Go(func() { r.stream(ctx, m, random) })
		} else if m.between > 0 {
			beside.Go(func() { r.call(ctx, m, random) })
		}
		if slices.Contains(m.settings, hasPassivePath) {
			beside.Go(func() { r.scrape(ctx, m) })
		}
	}
	beside.Go(func() { r.watchBookings(ctx) })
	beside.Go(func() { r.watchHealth(ctx) })
	for range *starve * runtime.NumCPU() {
		harness.Spawn(ctx, r.t, nil, "sh", "-c", "while :; do :; done")
	}
	for ctx.Err() == nil {
		harness.Must(r.t, r.ScaleFunction(r.t.Context(), greedy.name, "", 12))
		// What is measured gets the rest of the half to warm up in.
		actions := r.actions(nth == 0 && time.Since(began) < *length/4 && r.done[providersKilled] < mostKills)
		for _, i := range random.Perm(len(actions)) {
			if m := models[random.IntN(len(models))]; pause.For(ctx, time.Duration(1000+random.IntN(4000))*time.Millisecond) {
				r.t.Logf("%s %s (%s)", time.Now().Format(time.TimeOnly), actions[i].name, m.name)
				actions[i].do(m, r.done[actions[i].name])
				r.done[actions[i].name]++
				// Faults come twice as often until each has come once, so that a short soak has them all.
				if i%2 == 0 || len(r.missingFaults()) > 0 {
					r.AwaitReady(r.t, faulty.name, 1)
					r.causeFault(random)
				}
			}
		}
	}
	beside.Wait()
	r.awaitAgent()
	r.awaitPort()
	for _, m := range all {
		harness.Must(r.t, r.DeleteFunction(r.t.Context(), m.name, ""))
	}
	r.awaitNothingLeft()
}
