package workload_test

import (
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const a, b, c, d = 0, 1, 2, 3

// step is a call, with the wait that the rules give it. Its times are in seconds.
type step struct{ at, model, lasts, waits int }

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func TestIdealLRU(t *testing.T) {
	for name, test := range map[string]struct {
		gpus []slice.Bytes
		host slice.Bytes
		// Every model loads in 2 s. Where parks is set, it wakes in 1 s.
		sizes []slice.Bytes
		parks bool
		// unload is in seconds.
		unload int
		steps  []step
	}{
		"a call waits for what is left of the load": {
			gpus: []slice.Bytes{1}, sizes: []slice.Bytes{1},
			steps: []step{{0, a, 1, 2}, {1, a, 1, 1}, {9, a, 1, 0}},
		},
		"the model whose last call ended first is unloaded": {
			gpus: []slice.Bytes{2}, sizes: []slice.Bytes{1, 1, 1},
			steps: []step{{0, a, 5, 2}, {1, b, 1, 2}, {10, c, 1, 2}, {20, a, 1, 0}, {21, b, 1, 2}},
		},
		"a busy model stays, and takes more calls": {
			gpus: []slice.Bytes{1}, sizes: []slice.Bytes{1, 1},
			steps: []step{{0, a, 5, 2}, {3, b, 1, 9}, {6, a, 4, 0}},
		},
		"calls that wait for one model are served together": {
			gpus: []slice.Bytes{1}, sizes: []slice.Bytes{1, 1, 1},
			steps: []step{{0, a, 1, 2}, {0, b, 1, 5}, {0, a, 1, 2}, {0, c, 1, 8}, {0, b, 1, 5}, {0, c, 1, 8}},
		},
		"no more are unloaded than the room takes": {
			gpus: []slice.Bytes{3}, sizes: []slice.Bytes{1, 1, 1, 2},
			steps: []step{{0, a, 1, 2}, {1, b, 1, 2}, {2, c, 1, 2}, {10, d, 1, 2}, {20, c, 1, 0}, {21, b, 1, 2}},
		},
		"none is unloaded until that gives enough room": {
			gpus: []slice.Bytes{2}, sizes: []slice.Bytes{1, 1, 2},
			steps: []step{{0, a, 10, 2}, {0, b, 1, 2}, {4, c, 1, 10}, {5, b, 1, 0}},
		},
		"a model that fits passes one that does not": {
			gpus: []slice.Bytes{2}, sizes: []slice.Bytes{1, 2, 1},
			steps: []step{{0, a, 10, 2}, {1, b, 1, 13}, {2, c, 1, 2}},
		},
		"the oldest idle model goes, whichever GPU it is on": {
			gpus: []slice.Bytes{1, 1}, sizes: []slice.Bytes{1, 1, 1},
			steps: []step{{0, a, 5, 2}, {0, b, 1, 2}, {10, c, 1, 2}, {20, a, 1, 0}},
		},
		"free memory on two GPUs does not add up": {
			gpus: []slice.Bytes{3, 3}, sizes: []slice.Bytes{2, 2, 2},
			steps: []step{{0, a, 5, 2}, {0, b, 9, 2}, {1, c, 1, 8}},
		},
		"models that take time to unload do so side by side": {
			gpus: []slice.Bytes{2}, sizes: []slice.Bytes{1, 1, 2}, unload: 3,
			steps: []step{{0, a, 1, 2}, {0, b, 1, 2}, {10, c, 1, 5}},
		},
		"a parked model wakes": {
			gpus: []slice.Bytes{1}, sizes: []slice.Bytes{1, 1}, parks: true,
			steps: []step{{0, a, 1, 2}, {10, b, 1, 2}, {20, a, 1, 1}, {30, b, 1, 1}},
		},
		"the oldest parked model is stopped for host memory": {
			gpus: []slice.Bytes{1}, host: 1, sizes: []slice.Bytes{1, 1, 1}, parks: true,
			steps: []step{{0, a, 1, 2}, {10, b, 1, 2}, {20, c, 1, 2}, {30, b, 1, 1}, {40, a, 1, 2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var models []workload.Model
			for _, size := range test.sizes {
				model := workload.Model{Memory: size, Load: seconds(2), Unload: seconds(test.unload)}
				if test.parks {
					model.Wake = seconds(1)
				}
				models = append(models, model)
			}
			var calls []workload.Call
			var want workload.Waits
			for _, s := range test.steps {
				calls = append(calls, workload.Call{At: seconds(s.at), Model: s.model, Lasts: seconds(s.lasts)})
				want = append(want, seconds(s.waits))
			}
			got := workload.IdealLRU(workload.Machine{GPUs: test.gpus, HostMemory: test.host}, models, calls)
			if !slices.Equal(got, want) {
				t.Errorf("the calls wait %v, and not %v", got, want)
			}
		})
	}
}

func TestWaitsAreSummedUpAfterTheWarmUp(t *testing.T) {
	var calls []workload.Call
	var waits workload.Waits
	for i := range 300 {
		calls, waits = append(calls, workload.Call{At: seconds(i)}), append(waits, seconds(300-i))
	}
	waits = waits.From(seconds(100), calls)
	if len(waits) != 200 || waits.Mean() != 100500*time.Millisecond || waits.P99() != seconds(198) {
		t.Errorf("%d waits have a mean of %s and a p99 of %s", len(waits), waits.Mean(), waits.P99())
	}
}
