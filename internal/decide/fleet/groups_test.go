package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func (w *world) link(caller string, called ...string) {
	f := w.functions[caller]
	f.Dependencies = called
	w.functions[caller] = f
}

func (w *world) allAwake(names string) (awake string) {
	for name := range strings.FieldsSeq(names) {
		if w.awake(name) {
			awake += name
		}
	}
	return awake
}

func (w *world) order(order string) {
	w.groups = []v1.FunctionGroup{{Spec: v1.FunctionGroupSpec{Order: order, Members: []v1.GroupMember{
		{Name: "a", Dependencies: []string{"b"}}, {Name: "b", Dependencies: []string{"c"}},
	}}}}
	w.groups[0].Name = "chain"
}

func TestScarceRoomGoesToMembersInTheGroupsOrder(t *testing.T) {
	for order, want := range map[string]string{"KahnSort": "ab", "ReverseTarjan": "bc", "AlternateKahn": "ac"} {
		w := newWorld(16)
		for _, name := range []string{"c", "other", "b", "a"} {
			w.deploy(name, share(500), 1)
		}
		w.order(order)
		if w.run(t, 3); w.allAwake("a b c other") != want {
			t.Errorf("%s runs %q", order, w.allAwake("a b c other"))
		}
	}
}

func TestPrewarmedFunctionNeverTakesItsCallersRoom(t *testing.T) {
	w := newWorld(16)
	for _, name := range []string{"a", "b", "c"} {
		w.deploy(name, share(500), 1)
		w.run(t, 3)
		w.scale(name, 0)
	}
	w.order("ReverseKahn")
	w.run(t, 3)
	for _, name := range []string{"a", "b", "c"} {
		w.scale(name, 1)
		w.setAhead(name, name != "a")
	}
	w.call("a", true)
	if w.run(t, 5); w.allAwake("a b c") != "ac" {
		t.Errorf("%q run", w.allAwake("a b c"))
	}

	// The one that is really called takes the room of the one that is not, and keeps it.
	w.setAhead("b", false)
	if w.run(t, 20); w.allAwake("a b c") != "ab" || w.starts != 6 {
		t.Errorf("after %d starts, %q run", w.starts, w.allAwake("a b c"))
	}
}

func (w *world) setAhead(name string, ahead bool) {
	f := w.functions[name]
	f.Prewarmed = ahead
	w.functions[name] = f
}

func TestPrewarmedFunctionTakesExtraReplicasButNotItsCallers(t *testing.T) {
	for caller, want := range map[string]bool{"busy": false, "cpu": true} {
		w := newWorld(16)
		w.deploy("cpu", nil, 1)
		w.deploy("busy", share(500), 1)
		w.deploy("b", share(500), 1)
		w.link(caller, "b")
		w.run(t, 3)
		w.scale("b", 0)
		w.scale("busy", 2)
		w.run(t, 5)
		w.scale("b", 1)
		w.setAhead("b", true)
		if w.run(t, 20); w.awake("b") != want || w.starts > 5 {
			t.Errorf("called by %s, after %d starts: %s", caller, w.starts, w.status("b").Message())
		}
	}
}

func TestDependencyThatIsNeverCalledStopsTakingTurns(t *testing.T) {
	w, wakes := newWorld(4), 0
	w.deploy("a", nil, 1)
	w.link("a", "b")
	for _, name := range []string{"b", "x"} {
		w.deploy(name, temporal(100, 3, time.Hour), 1)
		w.run(t, 10)
	}
	w.call("a", true)
	for i := range 300 {
		if i%15 == 14 {
			w.call("x", false)
		}
		w.run(t, 1)
		for _, change := range w.plan.Change {
			if change.Parking.State == model.Waking {
				wakes++
			}
		}
	}
	if wakes != 2 {
		t.Errorf("there were %d wakes", wakes)
	}
}

func TestCopyGoesBeforeAReplicaIsStoppedForAnUpdate(t *testing.T) {
	w := newWorld(16)
	w.deploy("real", share(500), 1)
	w.deployCopy(share(500))
	w.run(t, 3)
	w.deploy("real", share(500), 1)
	for range 6 {
		if w.run(t, 1); !w.awake("real") {
			t.Fatal(w.status("real").Message())
		}
	}
	if w.status("real").ReadyRevision != w.functions["real"].Revision {
		t.Error(w.status("real").Message())
	}
}

func TestMemberJoinsItsNeighboursNodeWhereThereIsRoom(t *testing.T) {
	w := newWorld(16, 16, 16)
	w.gpus[0].Node, w.gpus[1].Node, w.gpus[2].Node = "one", "two", "two"
	w.deploy("filler", share(500), 1)
	w.deploy("a", share(1000), 1)
	w.link("a", "b", "cpu")
	w.run(t, 2)
	w.deploy("b", share(500), 3)
	w.deploy("cpu", nil, 1)
	w.step()
	var got []string
	for _, start := range w.plan.Start {
		got = append(got, fmt.Sprint(start.GPU.Node, start.Near))
	}
	if strings.Join(got, " ") != "two[] two[] one[] [a]" {
		t.Error(got)
	}
}

func TestCallWakesParkedDependenciesAsFarAsItsCallerStays(t *testing.T) {
	for gib, want := range map[slice.Bytes]string{3: "a", 6: "ab", 9: "abc"} {
		w := newWorld(gib)
		for _, name := range []string{"a", "b", "c"} {
			w.deploy(name, temporal(100, 3, 5*time.Second), 1)
		}
		w.link("a", "b")
		w.link("b", "c")
		if w.run(t, 40); w.allAwake("a b c") != "" || w.status("c").Parked != 1 {
			t.Fatalf("on %dGi, %q are awake, and c is %+v", gib, w.allAwake("a b c"), w.status("c"))
		}
		w.call("a", true)
		w.run(t, 2)
		// They stay so for longer than they would while idle.
		for range 20 {
			if w.run(t, 1); w.allAwake("a b c") != want {
				t.Fatalf("on %dGi, %q are awake", gib, w.allAwake("a b c"))
			}
		}
		w.busy["a"] = false
		w.call("c", false)
		if w.run(t, 30); w.served["c"] != 1 || w.allAwake("a b c") != "" {
			t.Errorf("on %dGi, c was served %d times, and %q stay awake", gib, w.served["c"], w.allAwake("a b c"))
		}
	}
}

func (w *world) deployCopy(ask *slice.Ask) {
	w.deploy("copy", ask, 1)
	f := w.functions["copy"]
	f.Expiry = time.Unix(w.clock+30, 0)
	w.functions["copy"] = f
}

func TestCopyTakesOnlyFreeRoomGivesWayAndExpires(t *testing.T) {
	w := newWorld(16)
	w.deployCopy(share(250))
	w.deploy("real", share(500), 1)
	w.run(t, 3)
	if !w.awake("copy") {
		t.Fatal(w.status("copy"))
	}
	f := w.functions["real"]
	f.Replicas, f.Extra = 2, 1
	w.functions["real"] = f
	if w.run(t, 10); w.status("real").Ready != 2 || w.status("copy").State != function.Waiting || w.starts != 3 || len(w.plan.Expired) > 0 {
		t.Errorf("after %d starts: %s; %s", w.starts, w.status("real").Message(), w.status("copy").Message())
	}
	if w.run(t, 20); len(w.plan.Expired) != 1 || !w.plan.DependsOnTime {
		t.Errorf("%v have expired", w.plan.Expired)
	}

	w = newWorld(4)
	w.deploy("idle", temporal(100, 3, time.Hour), 1)
	w.run(t, 3)
	w.deployCopy(temporal(100, 3, 0))
	w.call("copy", false)
	if w.run(t, 10); w.of("idle")[0].Parking.State != model.Awake || len(w.of("copy")) > 0 {
		t.Errorf("%s; %s", w.status("idle").Message(), w.status("copy").Message())
	}

	w = newWorld(8)
	for _, name := range []string{"x", "y"} {
		w.deploy(name, temporal(100, 3, time.Second), 1)
	}
	w.run(t, 10)
	w.deployCopy(temporal(100, 3, 0))
	if w.run(t, 3); !strings.Contains(w.status("copy").WhyWaiting, "parked replicas wake into") {
		t.Error(w.status("copy").Message())
	}
}
