package autoscale_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/testing/workload"
)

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

// BenchmarkAgainstKnative replays traces in simulated time, through the shipped autoscaler and through Knative's rule.
// For each it reports the calls that waited over 200 ms and the replica-seconds, as means over a few seeds.
// The targets are no more slow calls than Knative's, and at most 0.8 of its replica-seconds.
func BenchmarkAgainstKnative(b *testing.B) {
	for _, trace := range []struct {
		name string
		rate func(float64) float64
	}{
		{"step", between(10, 200, 60, 240)},
		{"spikes-30s-apart", spikes(30)},
		{"spikes-60s-apart", spikes(60)},
		{"ramp", func(t float64) float64 { return 10 + 190*min(max((t-60)/180, 0), 1) }},
		{"wave", func(t float64) float64 { return 105 - 95*math.Cos(2*math.Pi*t/120) }},
	} {
		for _, start := range []time.Duration{sec, 10 * sec} {
			b.Run(fmt.Sprintf("%s/start-%s", trace.name, start), func(b *testing.B) {
				var ours, theirs replayCost
				for b.Loop() {
					workload.RunAsTest(b, func(t *testing.T) {
						ours = replay(t, trace.rate, start, nil)
						theirs = replay(t, trace.rate, start, knative)
					})
				}
				ratio := ours.replicaSeconds / theirs.replicaSeconds
				b.ReportMetric(0, "ns/op") // The time that the simulation takes says nothing about the autoscaler.
				b.ReportMetric(ours.slowCalls, "slow-calls")
				b.ReportMetric(theirs.slowCalls, "knative-slow-calls")
				b.ReportMetric(ours.replicaSeconds, "replica-s")
				b.ReportMetric(theirs.replicaSeconds, "knative-replica-s")
				b.ReportMetric(ratio, "of-knative-replica-s")
				if ours.slowCalls > theirs.slowCalls {
					b.Log("missed: more calls are slow than with Knative's rule")
				}
				if ratio > 0.8 {
					b.Log("missed: over 0.8 of Knative's replica-seconds")
				}
			})
		}
	}
}

// replayCost is what one rule cost on one trace.
type replayCost struct{ slowCalls, replicaSeconds float64 }

// replay runs a trace with each seed, and returns the mean cost. A nil newRule stands for the shipped autoscaler.
func replay(t *testing.T, rate func(float64) float64, start time.Duration, newRule func() func(*world) int) replayCost {
	const seeds = 3
	var mean replayCost
	for seed := range uint64(seeds) {
		s := setup{
			labels: "max=40", maxInflight: 1, start: start, callTime: 50 * ms, sigma: 0.15,
			rate: rate, length: 360 * sec, seed: seed,
		}
		if newRule != nil {
			s.rule = newRule()
		}
		w := run(t, s)
		mean.slowCalls += float64(w.waitedOver(200*ms)) / seeds
		mean.replicaSeconds += w.replicaSeconds / seeds
	}
	return mean
}
