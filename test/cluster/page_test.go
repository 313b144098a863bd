//go:build cluster

package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/observe/ui"
	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// BenchmarkPage needs a cluster of its own, in which it leaves a simulated fleet. Run it with make bench-page.
func BenchmarkPage(b *testing.B) {
	const rounds = 9
	run(b, "", "rig/kwok.sh")
	p := install(b, "provider.extraArgs={"+harness.FixedCounts+"}")
	simulate(b, "nodes --replicas 125 --gpus 4x80Gi")
	simulate(b, "functions --replicas 500 --param spec.replicas=4")
	for i := range 500 {
		p.AwaitReady(b, fmt.Sprintf("sim-fn-%04d", i), 4)
	}
	p.MustDeploy(b, p.Function("called", "com.openfaas.scale.min=2", "com.openfaas.scale.max=2"))
	p.AwaitReady(b, "called", 2)
	p = harness.Connect(p.Routers()[0], p.Password, "", "") // The page's cost falls on the provider that carries the calls.
	tab := browser.Open(b, p.URL+ui.Path)
	tab.MustSetViewport(1280, 800, 1, false)
	p99OfCalls(b, p, rounds) // It warms up.

	var drawn, route, closed, open, ratios []float64
	for round := range rounds {
		for _, shown := range []bool{round%2 == 0, round%2 == 1} {
			if tab.MustNavigate("about:blank").MustWaitLoad(); !shown {
				closed = append(closed, p99OfCalls(b, p, round))
				continue
			}
			began := time.Now()
			tab.MustNavigate(p.URL + ui.Path).MustWaitLoad()
			tab.SignIn(p.Password)
			tab.MustElement("#map i")
			tab.MustEval(`() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))`)
			drawn = append(drawn, msSince(began))
			tab.Await("of 500 GPUs", "2,002")
			open = append(open, p99OfCalls(b, p, round))
			if old := tab.MustElement("#age").MustText(); old != "" {
				b.Fatalf("the page was not live: %s", old)
			}
		}
		began := time.Now()
		p.Do(b, http.MethodGet, "/system/fleet?live=1", "")
		route, ratios = append(route, msSince(began)), append(ratios, open[round]/closed[round])
	}
	for unit, values := range map[string][]float64{"ms-drawn": drawn, "ms-route": route, "ms-p99-closed": closed, "ms-p99-open": open, "of-closed": ratios} {
		b.Logf("%s: %.2f", unit, values)
		b.ReportMetric(slices.Sorted(slices.Values(values))[rounds/2], unit)
	}
}

func msSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

// p99OfCalls sends Poisson arrivals, and times each from when it was due.
func p99OfCalls(b *testing.B, p *harness.Provider, seed int) float64 {
	const count, between = 2000, 10 * time.Millisecond
	var calls sync.WaitGroup
	times, due, random := make([]float64, count), time.Now(), rand.New(rand.NewPCG(uint64(seed), 0))
	for i := range times {
		due = due.Add(time.Duration(random.ExpFloat64() * float64(between)))
		time.Sleep(time.Until(due))
		from := due
		calls.Go(func() {
			if _, err := p.TryCall(b.Context(), "called?sleep=20ms"); err != nil {
				b.Error(err)
			}
			times[i] = msSince(from)
		})
	}
	calls.Wait()
	slices.Sort(times)
	return times[count*99/100]
}
