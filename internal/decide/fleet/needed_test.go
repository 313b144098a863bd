package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
)

func TestTheReplicaThatACallNeedsIsWokenIfItCanBe(t *testing.T) {
	for name, c := range map[string]struct {
		needed, woken int
		noAgent       bool
	}{
		"the first":  {needed: 0, woken: 0},
		"the second": {needed: 1, woken: 1},
		"other calls do not wait for one without an agent": {needed: 1, woken: 0, noAgent: true},
	} {
		w := newWorld(4, 4)
		w.deploy("f", temporal(100, 3, time.Second), 2)
		w.run(t, 9)
		replicas, f := w.of("f"), w.functions["f"]
		replicas[0].ID, replicas[1].ID = "first", "second"
		for i := range w.gpus {
			if c.noAgent && w.gpus[i].UUID == replicas[c.needed].Booking.GPUs.First() {
				w.gpus[i].NoAgent, w.gpus[i].Unavailable = true, "on a node with no running agent"
			}
		}
		if replicas[0].Booking.GPUs.First() == replicas[1].Booking.GPUs.First() || w.awake("f") {
			t.Fatalf("the replicas should be parked on a GPU each: %+v", replicas)
		}
		f.Loads = []model.Load{{Epoch: 1, Waiting: 2, OldestWait: time.Second, Needed: []string{replicas[c.needed].ID}}}
		plan := fleet.Step(fleet.Snapshot{Now: time.Unix(w.clock, 0), Functions: []fleet.Function{f}, Replicas: w.replicas, GPUs: w.gpus})
		wakes := func(change fleet.Change) bool {
			return change.Name == replicas[c.woken].Name && change.Parking.State == model.Waking
		}
		if !slices.ContainsFunc(plan.Change, wakes) {
			t.Errorf("%s: the changes are %+v", name, plan.Change)
		}
	}
}
