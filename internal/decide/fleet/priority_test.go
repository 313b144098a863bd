package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
)

// The control loop's simulation has whole runs with one priority for each model. Here the priorities are mixed, over two routers.
func TestDrainDependsOnThePrioritiesAtAllRouters(t *testing.T) {
	// waiting is a router with a call that has waited so long. A router leaves out the priorities where no call has a key.
	waiting := func(priority int, waited time.Duration) model.Load {
		load := model.Load{Epoch: 1, Waiting: 1, OldestWait: waited, Priority: priority}
		if priority != 0 {
			load.WaitsByPriority = []model.PriorityWait{{Priority: priority, OldestWait: waited}}
		}
		return load
	}
	serving := func(priority int) model.Load {
		return model.Load{Epoch: 1, Inflight: 1, Priority: priority, Idle: map[string]time.Duration{"": 0}}
	}
	quiet := model.Load{Epoch: 1, Quiet: time.Minute}
	const second, sinceBeforeItWoke = time.Second, time.Hour
	for name, c := range map[string]struct {
		awake, parked []model.Load
		drains        bool
	}{
		"an equal backlog is served first":  {[]model.Load{serving(0), waiting(0, sinceBeforeItWoke)}, []model.Load{waiting(0, second)}, false},
		"a lower backlog is not":            {[]model.Load{serving(0), waiting(0, sinceBeforeItWoke)}, []model.Load{waiting(0, second), waiting(1, second)}, true},
		"nor beside equal calls":            {[]model.Load{serving(1), waiting(-1, sinceBeforeItWoke)}, []model.Load{waiting(1, second)}, true},
		"a quiet router raises no priority": {[]model.Load{serving(-2), quiet}, []model.Load{waiting(-1, second), quiet}, true},
		"a higher call keeps the room":      {[]model.Load{serving(0), serving(1)}, []model.Load{waiting(0, 20*second)}, false},
		"a call without a key is above -1":  {[]model.Load{serving(0)}, []model.Load{waiting(-1, 20*second)}, false},
		"but not once the lower is overdue": {[]model.Load{serving(1)}, []model.Load{waiting(0, 31*second)}, true},
		"which it is not just after a turn": {[]model.Load{serving(1)}, []model.Load{waiting(0, time.Hour), {Epoch: 1, SinceServed: 20 * second}}, false},
	} {
		w := newWorld(4)
		w.deployModels(t, true, 3, "parked awake")
		w.run(t, 60)
		awake, parked := w.functions["awake"], w.functions["parked"]
		awake.Loads, parked.Loads = c.awake, c.parked
		plan := fleet.Step(fleet.Snapshot{
			Now: time.Unix(w.clock, 0), Functions: []fleet.Function{awake, parked}, Replicas: w.replicas, GPUs: w.gpus,
		})
		drains := slices.ContainsFunc(plan.Change, func(change fleet.Change) bool { return change.Parking.State == model.Draining })
		if drains != c.drains {
			t.Errorf("%s: the drain is %t", name, drains)
		}
	}
}

func TestLowerCallDoesNotTakeRoomThatAHigherOneWaitsFor(t *testing.T) {
	for priority, wakes := range map[int]bool{0: true, 1: false} {
		w := newWorld(8)
		w.deployModels(t, true, 4, "small")
		w.deployModels(t, true, 8, "large")
		w.deployModels(t, true, 4, "busy")
		large, small, busy := w.functions["large"], w.functions["small"], w.functions["busy"]
		large.Loads = []model.Load{{
			Epoch: 1, Waiting: 1, OldestWait: 2 * time.Second, Priority: priority,
			WaitsByPriority: []model.PriorityWait{{Priority: priority, OldestWait: 2 * time.Second}},
		}}
		small.Loads = []model.Load{{Epoch: 1, Waiting: 1, OldestWait: time.Second}}
		busy.Loads = []model.Load{{Epoch: 1, Inflight: 1, Idle: map[string]time.Duration{"": 0}}}
		w.of("busy")[0].StartTook = time.Minute // Its turn is not over.
		plan := fleet.Step(fleet.Snapshot{
			Now: time.Unix(w.clock, 0), Functions: []fleet.Function{large, small, busy}, Replicas: w.replicas, GPUs: w.gpus,
		})
		isWake := func(change fleet.Change) bool {
			return change.Function == small.Ref && change.Parking.State == model.Waking
		}
		if slices.ContainsFunc(plan.Change, isWake) != wakes {
			t.Errorf("where the large model's call has priority %d: %+v", priority, plan.Change)
		}
	}
}
