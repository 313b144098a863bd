package autoscale_test

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
)

var race = flag.Bool("race-knative", false, "replay the traces against Knative's rule; simulated time needs a test, and not a benchmark")

// knative is the rule of Knative's autoscaler with its defaults, for replicas that take one call at a time:
// the mean concurrency, queued calls included, over 60 s, or over 6 s once that asks for twice the ready replicas.
// It does not shrink until 60 s after the last such panic, nor by more than half at a time.
func knative() func(*world) int {
	const target, tick, stable, panicWindow = 0.7, 2 * sec, 60 * sec, 6 * sec
	var (
		present    []float64
		panicUntil time.Duration
	)
	return func(w *world) int {
		load := w.tables[0].Load(ref)
		present = append(present, load.PresentSeconds)
		if w.elapsed()%tick != 0 || w.elapsed() == 0 {
			return w.count.Replicas
		}
		ready := float64(max(len(w.ready()), 1))
		over := func(window time.Duration) int {
			window = min(window, w.elapsed())
			mean := (present[len(present)-1] - present[len(present)-1-int(window/autoscale.Tick)]) / window.Seconds()
			return int(max(math.Ceil(mean/target), math.Floor(ready/2)))
		}
		wanted := over(stable)
		if float64(over(panicWindow)) >= 2*ready {
			panicUntil = w.elapsed() + stable
		}
		if w.elapsed() < panicUntil {
			wanted = max(wanted, over(panicWindow), w.count.Replicas)
		}
		return min(max(wanted, w.scaling.Min), w.scaling.Max)
	}
}

func spikes(every float64) func(float64) float64 {
	return func(t float64) float64 { return between(10, 200, every-10, every)(math.Mod(t, every)) }
}

func TestAgainstKnative(t *testing.T) {
	if !*race {
		t.Skip("make bench runs it")
	}
	const seeds = 3
	fmt.Println("| Trace | Start | Calls that wait over 200 ms | Knative's | Replica-seconds | Knative's | Ratio |")
	for _, trace := range []struct {
		name string
		rate func(float64) float64
	}{
		{"Step", between(10, 200, 60, 240)},
		{"Spikes, 30 s apart", spikes(30)},
		{"Spikes, 60 s apart", spikes(60)},
		{"Ramp", func(t float64) float64 { return 10 + 190*min(max((t-60)/180, 0), 1) }},
		{"Wave", func(t float64) float64 { return 105 - 95*math.Cos(2*math.Pi*t/120) }},
	} {
		for _, start := range []time.Duration{sec, 10 * sec} {
			var slow, used [2]float64
			for seed := range uint64(seeds) {
				for i, rule := range []func(*world) int{nil, knative()} {
					w := run(t, setup{
						labels: "max=40", maxInflight: 1, start: start, callTime: 50 * ms, sigma: 0.15, rate: trace.rate, length: 360 * sec, seed: seed, rule: rule,
					})
					slow[i], used[i] = slow[i]+float64(w.waitedOver(200*ms))/seeds, used[i]+w.replicaSeconds/seeds
				}
			}
			missed := map[bool]string{true: " (missed)"}
			fmt.Printf("| %s | %s | %.0f%s | %.0f | %.0f | %.0f | %.2f%s |\n",
				trace.name, start, slow[0], missed[slow[0] > slow[1]], slow[1], used[0], used[1], used[0]/used[1], missed[used[0] > 0.8*used[1]])
		}
	}
}
