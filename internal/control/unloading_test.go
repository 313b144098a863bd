package control_test

import (
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// drawModels returns models of 2 to 24 GiB, with sizes that are even on a logarithmic scale, as those of real models are.
// A load takes 1 to 6 s for the server and 0.5 s for each GiB, which makes 2 to 18 s. The share parking of the models
// can park, and wake in the 0.45 to 2.65 s that is about what vLLM takes. Size and popularity are unrelated.
func drawModels(seed uint64, count int, parking float64) []workload.Model {
	random := rand.New(rand.NewPCG(seed, 0))
	models := make([]workload.Model, count)
	for i := range models {
		gib := math.Round(2 * math.Pow(12, random.Float64()))
		models[i] = workload.Model{Memory: slice.Bytes(gib) * slice.GiB, Load: seconds(1 + 5*random.Float64() + gib/2)}
		if random.Float64() < parking {
			models[i].Wake = seconds(0.25 + gib/10)
		}
	}
	return models
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// BenchmarkUnloading serves 40 models that do not fit together, in simulated time, by the shipped decisions and by ideal
// LRU. It reports the waits of several seeds together. Where a load has a target for the mean wait, a miss fails it.
func BenchmarkUnloading(b *testing.B) {
	const warmUp = 10 * time.Minute
	// The heap is tiny, so collecting it less often saves a third of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	// About nine models fit on 80 GiB. With the usual traffic, three or four of them are busy or loading at a time.
	oneGPU := workload.Machine{GPUs: []slice.Bytes{80 * slice.GiB}}
	usual := workload.Traffic{Models: 40, Rate: 0.5, Length: 2 * time.Hour, Shortest: seconds(0.5), Longest: seconds(4)}
	// The loads without a target run for less time, and with fewer seeds.
	brief := usual
	brief.Length = 40 * time.Minute
	streams, overload := brief, brief
	streams.Rate, streams.Shortest, streams.Longest = 0.2, seconds(10), seconds(60)
	overload.Rate, overload.Longest, overload.Length = 3, seconds(20), 15*time.Minute

	for _, load := range []struct {
		name    string
		machine workload.Machine
		calls   func(seed uint64) []workload.Call
		parking float64
		target  float64
	}{
		{name: "steady", machine: oneGPU, calls: usual.Steady, target: 0.9},
		{name: "sessions", machine: oneGPU, calls: usual.Sessions, target: 1},
		{name: "drift", machine: oneGPU, calls: usual.Drifting, target: 1},
		{name: "parking", machine: workload.Machine{GPUs: oneGPU.GPUs, HostMemory: 160 * slice.GiB}, calls: brief.Steady, parking: 1},
		{name: "long-streams", machine: oneGPU, calls: streams.Steady},
		{name: "overload", machine: oneGPU, calls: overload.Steady},
		{name: "two-gpus", machine: workload.Machine{GPUs: []slice.Bytes{40 * slice.GiB, 40 * slice.GiB}}, calls: brief.Steady},
	} {
		b.Run(load.name, func(b *testing.B) {
			seeds := 6
			if load.target > 0 {
				seeds = 20
			}
			oursBySeed, idealBySeed := make([]workload.Waits, seeds), make([]workload.Waits, seeds)
			for b.Loop() {
				var runs sync.WaitGroup
				for seed := range uint64(seeds) {
					models, calls := drawModels(seed, usual.Models, load.parking), load.calls(seed)
					idealBySeed[seed] = workload.IdealLRU(load.machine, models, calls).From(warmUp, calls)
					s := newSimulation(b, load.machine, models)
					runs.Go(func() {
						if waits, err := s.run(calls); err != nil {
							b.Errorf("seed %d: %v", seed, err)
						} else {
							oursBySeed[seed] = waits.From(warmUp, calls)
						}
					})
				}
				runs.Wait()
			}
			if b.Failed() {
				return
			}
			ours, ideal := slices.Concat(oursBySeed...), slices.Concat(idealBySeed...)
			ratio := ours.Mean().Seconds() / ideal.Mean().Seconds()
			b.ReportMetric(0, "ns/op") // The time that the simulation takes says nothing about the decisions.
			b.ReportMetric(ratio, "of-lru-mean")
			// A benchmark that fails prints no metrics, so the figures go to the log.
			b.Logf("mean wait %.2f s, which is %.3f of ideal LRU's %.2f s; p99 %.1f s against %.1f s; longest %.1f s against %.1f s",
				ours.Mean().Seconds(), ratio, ideal.Mean().Seconds(), ours.P99().Seconds(), ideal.P99().Seconds(),
				slices.Max(ours).Seconds(), slices.Max(ideal).Seconds())
			if load.target > 0 && ratio > load.target {
				b.Errorf("missed: the target is %v of ideal LRU's mean wait", load.target)
			}
		})
	}
}

// A run ends with an error where a call is lost, or any memory is overbooked.
func TestEveryCallIsAnsweredAndNothingIsOverbooked(t *testing.T) {
	traffic := workload.Traffic{Models: 12, Rate: 0.5, Length: 3 * time.Minute, Shortest: 0, Longest: seconds(10)}
	for name, test := range map[string]struct {
		machine workload.Machine
		parking float64
	}{
		"all stop":                {workload.Machine{GPUs: []slice.Bytes{32 * slice.GiB}}, 0},
		"all park":                {workload.Machine{GPUs: []slice.Bytes{32 * slice.GiB}}, 1},
		"host memory is short":    {workload.Machine{GPUs: []slice.Bytes{32 * slice.GiB}, HostMemory: 20 * slice.GiB}, 1},
		"both kinds, on two GPUs": {workload.Machine{GPUs: []slice.Bytes{24 * slice.GiB, 16 * slice.GiB}, HostMemory: 24 * slice.GiB}, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			started, woken := 0, 0
			for seed, calls := range [][]workload.Call{traffic.Steady(0), traffic.Sessions(1)} {
				s := newSimulation(t, test.machine, drawModels(uint64(seed), traffic.Models, test.parking))
				if _, err := s.run(calls); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				started, woken = started+s.started, woken+s.woken
			}
			if started+woken <= 2*traffic.Models || (woken > 0) != (test.parking > 0) {
				t.Errorf("with %d starts and %d wakes, the models did not take turns", started, woken)
			}
		})
	}
}
