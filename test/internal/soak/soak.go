// Package soak keeps a provider under seeded load, changes and kills for minutes, and checks that nothing is lost or left.
// The provider has no function, and two simulated GPUs of 16Gi.
package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var (
	length = flag.Duration("soak", 0, "how long to soak for; the test is skipped without it")
	seed   = flag.Uint64("seed", 1, "seed of the soak")
)

// Wanted skips the test unless a soak was asked for.
func Wanted(t *testing.T) {
	if *length == 0 {
		t.Skip("make soak runs it")
	}
}

// Backend is what differs between the two.
type Backend struct {
	// KillProvider and KillAgent kill the nth, and return once it is back. The latter is nil on one machine.
	KillProvider, KillAgent func(n int)
	// Left names the processes or pods of functions that there are.
	Left func() string
}

// model is a function, and how it is called. All of them fit at their most, with room for an update.
type model struct {
	name, query string
	settings    []string
	// between is the mean time from one of its calls to the next.
	between time.Duration
}

var models = []model{
	{"steady", "sleep=20ms", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi", "com.openfaas.scale.min=2", "com.openfaas.scale.max=3", "max_inflight=2"}, 20 * time.Millisecond},
	{"seldom", "sleep=5ms", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi", "com.openfaas.scale.zero=true", "com.openfaas.scale.zero-duration=3s"}, 6 * time.Second},
	{"plain", "sleep=200ms", []string{"com.openfaas.scale.max=3", "max_inflight=1"}, 150 * time.Millisecond},
	{"turns", "gpu=5", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_limit=0.5", "kubeshare/gpu_mem=1Gi"}, 100 * time.Millisecond},
	{"parks-a", "gpu=2", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=3Gi", "faas-slice/park-after=1s"}, 2 * time.Second},
	{"parks-b", "gpu=2", []string{"kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=3Gi", "faas-slice/park-after=1s"}, 2 * time.Second},
}

type run struct {
	*harness.Provider
	Backend
	t      *testing.T
	random *rand.Rand
	ledger ledger
	done   map[string]int
}

// Run has two halves, and removes every function after each. Only the first kills providers, so that the second shows what one of them keeps.
func Run(t *testing.T, p *harness.Provider, backend Backend) {
	r := &run{Provider: p, Backend: backend, t: t, random: rand.New(rand.NewPCG(*seed, 0)), done: map[string]int{}}
	r.half(true)
	warm := r.levels()
	r.half(false)
	r.compareLevels(warm)
	t.Logf("seed %d: %v", *seed, r.done)
	r.ledger.judge(t)
}

func (r *run) half(killsProviders bool) {
	for _, m := range models {
		r.MustDeploy(r.t, r.Function(m.name, m.settings...))
	}
	began := time.Now()
	ctx, stop := context.WithTimeout(r.t.Context(), *length/2)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()
	for _, m := range models {
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		beside.Go(func() { r.call(ctx, m, random) })
	}
	beside.Go(func() { r.watchBookings(ctx) })
	for sleep(ctx, time.Duration(1000+r.random.IntN(4000))*time.Millisecond) {
		// The provider that is measured gets the rest of the half to warm up in.
		r.act(killsProviders && time.Since(began) < *length/4)
	}
	beside.Wait()
	for _, m := range models {
		harness.Must(r.t, r.DeleteFunction(r.t.Context(), m.name, ""))
	}
	r.awaitNothingLeft()
}

func (r *run) act(mayKillProvider bool) {
	m, n, what := models[r.random.IntN(len(models))], r.random.IntN(2), ""
	switch roll := r.random.IntN(20); {
	case roll < 5:
		what = "updates"
		r.MustUpdate(r.t, r.Function(m.name, m.settings...))
	case roll < 9:
		what = "scalings"
		harness.Must(r.t, r.ScaleFunction(r.t.Context(), m.name, "", uint64(2*n)))
	case roll < 13:
		what = "deploys and deletes"
		r.visit(r.Function(fmt.Sprint("guest-", r.done[what]), "kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=1Gi"))
	case roll < 16:
		what = "replicas killed"
		r.ledger.during(m.name, func() { r.Do(r.t, http.MethodPost, "/function/"+m.name+"?exit=9", "x") })
	case roll < 17 && r.KillAgent != nil:
		what = "agents killed"
		r.KillAgent(n)
	case roll > 16 && mayKillProvider:
		what = "providers killed"
		r.ledger.during("", func() { r.KillProvider(n) })
		harness.CloseConnections()
	default:
		return
	}
	r.done[what]++
	r.t.Logf("%s %s (%s)", time.Now().Format(time.TimeOnly), what, m.name)
}

func (r *run) visit(d types.FunctionDeployment) {
	r.MustDeploy(r.t, d)
	r.Call(r.t, d.Service)
	harness.Must(r.t, r.DeleteFunction(r.t.Context(), d.Service, ""))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
