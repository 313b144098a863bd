package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// scaleDown runs two replicas of the function "f", and lets the autoscaler take one away. That replica goes on draining,
// and the result points to it.
func (w *world) scaleDown(t *testing.T, ask *slice.Ask) *model.Replica {
	w.deploy("f", ask, 2)
	w.run(t, 5)
	w.edit("f", func(f *fleet.Function) { f.Replicas, f.ScaledDown = 1, true })
	w.step()
	if len(w.plan.Stop) != 1 || !w.plan.Stop[0].ScaledDown {
		t.Fatalf("it stops %+v", w.plan.Stop)
	}
	replicas := w.of("f")
	draining := &replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Phase == model.Stopping })]
	draining.ScaledDown, draining.AwaitsDrain, draining.DrainingFor = true, true, time.Minute
	return draining
}

func TestScaledDownReplicaIsAwaitedOnlyByWhatItKeepsWaiting(t *testing.T) {
	const quarter, half = slice.Whole / 4, slice.Whole / 2
	tagged := func(tags slice.Tags) *slice.Ask {
		ask := share(quarter)
		ask.Tags = tags
		return ask
	}
	scaleTo := func(replicas int) func(*world, *model.Replica) {
		return func(w *world, _ *model.Replica) {
			w.edit("f", func(f *fleet.Function) { f.Replicas, f.ScaledDown = replicas, false })
		}
	}
	deploy := func(ask *slice.Ask) func(*world, *model.Replica) {
		return func(w *world, _ *model.Replica) { w.deploy("other", ask, 1) }
	}
	emptyGPUFor := func(ask *slice.Ask) func(*world, *model.Replica) {
		return func(w *world, _ *model.Replica) {
			w.edit("f", func(f *fleet.Function) { f.Replicas = 0 })
			w.deploy("other", ask, 1)
		}
	}
	for name, test := range map[string]struct {
		ask     *slice.Ask
		then    func(*world, *model.Replica)
		awaited bool
	}{
		"nothing":                      {share(half), func(*world, *model.Replica) {}, false},
		"a replica that fits":          {share(quarter), deploy(share(half)), false},
		"a replica that would not fit": {share(half), deploy(share(slice.Whole)), false},
		"a replica that needs it":      {share(half), deploy(share(half)), true},
		"its own function, with room":  {share(quarter), scaleTo(2), false},
		"its own function, with none":  {share(half), scaleTo(2), true},
		"a user's count of zero":       {share(quarter), scaleTo(0), true},
		"another exclusion tag":        {share(quarter), emptyGPUFor(tagged(slice.Tags{Exclusion: "x"})), true},
		"another mode":                 {share(quarter), emptyGPUFor(temporal(quarter, 1, 0)), true},
		"an update":                    {share(quarter), func(w *world, _ *model.Replica) { w.deploy("f", share(quarter), 1) }, true},
		"a delete":                     {share(quarter), func(w *world, _ *model.Replica) { delete(w.functions, "f") }, true},
		"a fault":                      {share(quarter), func(w *world, _ *model.Replica) { w.gpus[0].Fault = "Xid 79" }, true},
		"a larger share":               {temporal(half, 1, 0), func(w *world, _ *model.Replica) { w.resize("f", 3*quarter) }, true},
		"a replica that needs only the room of another": {share(quarter), func(w *world, _ *model.Replica) {
			w.deploy("deleted", share(half), 1)
			w.step()
			delete(w.functions, "deleted")
			w.deploy("other", share(half), 1)
		}, false},
		"a node that the scheduler refuses": {share(quarter), func(w *world, draining *model.Replica) {
			draining.Node, w.gpus[0].Node = "node", "node"
			w.deploy("other", share(quarter), 1)
			w.edit("other", func(f *fleet.Function) { f.SchedulerRefusals = map[string]string{"node": "Insufficient memory"} })
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(16)
			test.then(w, w.scaleDown(t, test.ask))
			w.step()
			if awaited := len(w.plan.AwaitedDrains) > 0; awaited != test.awaited {
				t.Errorf("awaited is %v, and the other function says %q", awaited, w.status("other").Message())
			}
		})
	}
}

func TestScaledDownReplicaIsAwaitedByAParkedModelOnlyWhileACallWaits(t *testing.T) {
	w := newWorld(16)
	w.deploy("sleeper", temporal(slice.Whole/10, 9, time.Second), 1)
	w.run(t, 10)
	ask := temporal(slice.Whole/10, 6, time.Hour)
	w.scaleDown(t, ask)
	w.busy["f"] = true
	var got []bool
	for _, waits := range []bool{false, true, false} {
		delete(w.waiting, "sleeper")
		if waits {
			w.waiting["sleeper"] = w.clock
		}
		w.step()
		got = append(got, len(w.plan.AwaitedDrains) > 0)
	}
	if !slices.Equal(got, []bool{false, true, false}) {
		t.Errorf("awaited: %v", got)
	}
}

func TestSilentRouterLimitsADrainOnceNoOtherRouterCanHaveACallOnIt(t *testing.T) {
	w := newWorld(16)
	w.scaleDown(t, share(slice.Whole/4))
	for longestCall, want := range map[time.Duration]bool{time.Second: true, 2 * time.Minute: false} {
		f := w.functions["f"]
		f.Loads = []model.Load{{Inflight: 1, LongestCall: longestCall}, {RouterUnreachable: true}}
		plan := fleet.Step(fleet.Snapshot{
			Now: time.Unix(w.clock, 0), Functions: []fleet.Function{f}, Replicas: w.replicas, GPUs: w.gpus,
		})
		if awaited := len(plan.AwaitedDrains) > 0; awaited != want {
			t.Errorf("with a call of %s, awaited is %v", longestCall, awaited)
		}
	}
}

func TestOnlyASurplusReplicaIsMarkedAsScaledDown(t *testing.T) {
	for name, change := range map[string]func(*world){
		"an update": func(w *world) { w.deploy("f", share(slice.Whole), 1) },
		"a fault":   func(w *world) { w.gpus[0].Fault = "Xid 79" },
		"preemption": func(w *world) {
			w.edit("f", func(f *fleet.Function) { f.Extra = 1 })
			w.deploy("other", share(slice.Whole/2), 1)
		},
	} {
		w := newWorld(16)
		w.deploy("f", share(slice.Whole/2), 2)
		w.run(t, 5)
		w.edit("f", func(f *fleet.Function) { f.ScaledDown = true })
		change(w)
		w.step()
		if len(w.plan.Stop) == 0 || slices.ContainsFunc(w.plan.Stop, func(s fleet.Stop) bool { return s.ScaledDown }) {
			t.Errorf("for %s it stops %+v", name, w.plan.Stop)
		}
	}
}
