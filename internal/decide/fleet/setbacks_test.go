package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These tests let something go wrong while models take turns.

func TestPinnedFunctionGetsItsRoomBackAfterARestart(t *testing.T) {
	w := newWorld(16, 16)
	w.deploy("pinned", temporal(100, 10, 0), 1)
	w.run(t, 5)
	w.deployModels(t, true, 10, "a b")
	for _, name := range []string{"a", "b", "a", "b"} {
		w.serve(t, name)
	}
	clear(w.replicas)
	w.amnesia = true
	if w.run(t, 100); !w.awake("pinned") {
		t.Error(w.status("pinned").Message())
	}
}

func TestPinnedFunctionGetsTheRoomOfItsLostReplica(t *testing.T) {
	for _, backoff := range []fleet.StartBackoff{{}, {Reason: "evicted", KeepsRoom: true}} {
		for _, replicas := range []int{1, 2} {
			w := newWorld(16, 16)
			w.gpus = w.gpus[:replicas]
			w.deploy("pinned", temporal(100, 10, 0), replicas)
			w.run(t, 5)
			w.deployModels(t, true, 10, "a")
			w.call("a", false)
			w.run(t, 2)
			w.of("pinned")[0].Phase = model.Stopping
			w.edit("pinned", func(f *fleet.Function) { f.Backoff = backoff })
			w.run(t, 10)
			w.edit("pinned", func(f *fleet.Function) { f.Backoff = fleet.StartBackoff{} })
			if w.run(t, 10); w.status("pinned").Ready != replicas {
				t.Errorf("with %+v: %s", backoff, w.status("pinned").Message())
			}
		}
	}
}

func TestTheVersionThatFailedIsTheOneToBackOff(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "a b")
	previous := w.functions["a"].Revision
	w.deployToStop("a", temporal(100, 3, 0))
	w.broken[w.functions["a"].Revision] = true
	w.run(t, 60)
	w.serve(t, "b")
	w.broken[previous] = true
	w.edit("a", func(f *fleet.Function) { f.Backoff.Reason = "it crashed" })
	w.call("a", false)
	w.run(t, 10)
	w.call("b", false)
	if w.run(t, 1); w.plan.Failing[function.Ref{Name: "a"}].Revision != previous {
		t.Errorf("%+v, and the previous revision is %s", w.plan.Failing, previous)
	}
}

func TestParkedReplicaWakesAtHomeIfItsReplacementFails(t *testing.T) {
	w := newWorld(4, 4)
	w.deployModels(t, true, 3, "c idle a")
	w.serve(t, "idle")
	w.call("a", true)
	w.run(t, 2)
	w.broken[w.functions["c"].Revision] = true
	starts := w.starts
	if w.serve(t, "c"); w.starts == starts {
		t.Error("no replacement was tried")
	}
}

func TestFailedWakePathStopsTheReplicaOfAnInvalidFunction(t *testing.T) {
	w := newWorld(8)
	ask := temporal(100, 6, 3*time.Second)
	ask.ParkPath, ask.WakePath = "/sleep", "/wake_up"
	w.deploy("f", ask, 1)
	w.run(t, 20)
	w.edit("f", func(f *fleet.Function) { f.WhyInvalid, f.Slice = "a typo", nil })
	w.call("f", false)
	w.step()
	r := &w.of("f")[0]
	r.Applied.Acknowledged, r.Applied.Refusal = r.Parking.Token(), "it answered 500"
	if w.run(t, 5); len(w.of("f")) > 0 {
		t.Errorf("%+v", w.of("f"))
	}
}

func TestInvalidFunctionLosesOnlyTheReplicaWhoseGPUHasAFault(t *testing.T) {
	w := newWorld(8, 8)
	w.deploy("f", share(1000), 2)
	w.run(t, 5)
	w.edit("f", func(f *fleet.Function) { f.WhyInvalid, f.Slice = "a typo", nil })
	w.gpus[0].Fault = "Xid 79"
	if w.run(t, 5); len(w.of("f")) != 1 || !w.of("f")[0].Booking.GPUs.Has(w.gpus[1].UUID) {
		t.Errorf("%+v", w.of("f"))
	}
}

func TestPinnedFunctionThatHasNeverRunKeepsNobodyOffTheGPUByCrashing(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "sound")
	w.deploy("pinned", temporal(100, 3, 0), 1)
	w.broken[w.functions["pinned"].Revision] = true
	if w.run(t, 10); len(w.of("sound")) > 0 {
		t.Fatal("the pinned function never had the room")
	}
	if seconds := w.serve(t, "sound"); seconds > 3 {
		t.Errorf("the call waited %d steps", seconds)
	}
	clear(w.broken)
	if w.run(t, 60); !w.awake("pinned") {
		t.Error(w.status("pinned").Message())
	}
}

func TestPinnedFunctionIsToldHowToShareWithAModelThatParks(t *testing.T) {
	w := newWorld(16)
	w.deployModels(t, true, 10, "parks")
	w.deploy("pinned", temporal(100, 10, 0), 1)
	w.run(t, 30)
	w.expectStatus(t, "pinned", "too little memory", "to take turns with them, set the annotation faas-slice/park-after")

	w.deploy("parks", temporal(100, 10, time.Second), 1)
	w.run(t, 30)
	if message := w.status("pinned").Message(); w.awake("parks") || strings.Count(message, "to take turns with them") != 1 {
		t.Errorf("beside a parked model: %s", message)
	}
}

func TestSecondReplicaBlamesOtherModelsOnlyIfTheyAreInItsWay(t *testing.T) {
	for gpuMemory, reason := range map[slice.Bytes]string{16: "too little memory", 24: "in use by other models"} {
		w := newWorld(gpuMemory)
		w.deployModels(t, false, 5, "busy")
		w.call("busy", true)
		w.run(t, 5)
		w.deploy("two", temporal(100, 10, time.Hour), 2)
		w.run(t, 10)
		w.expectStatus(t, "two", "1 of 2 replicas ready", reason)
	}
}

func TestNextCallOfAParkedModelLoadsItsWaitingUpdate(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, true, 3, "a busy")
	w.call("busy", true)
	w.run(t, 5)
	w.deploy("a", temporal(100, 3, time.Hour), 1)
	w.run(t, 5)
	w.expectStatus(t, "a", "1 parked", "its next call loads it")
}

func TestNextCallHasNoCostWhereItWouldBeRefused(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "a")
	w.deploy("pinned", temporal(100, 3, 0), 1)
	w.run(t, 10)
	if w.expectStatus(t, "a", "pinned is pinned there"); w.status("a").NextCallWaits != 0 {
		t.Errorf("%+v", w.status("a"))
	}
}
