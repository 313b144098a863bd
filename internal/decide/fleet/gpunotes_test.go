package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func (w *world) expectStatus(t *testing.T, name string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := w.status(name).Message(); !strings.Contains(got, part) {
			t.Errorf("the status of %s lacks %q: %s", name, part, got)
		}
	}
}

func TestReplicaOffItsGPUIsFlaggedOnlyOnceItHasServed(t *testing.T) {
	for name, c := range map[string]struct {
		off, served bool
		state       model.ParkState
		flagged     bool
	}{
		"off and served": {off: true, served: true, flagged: true},
		"never called":   {off: true},
		"on its GPU":     {served: true},
		"parked":         {off: true, served: true, state: model.Parked},
	} {
		w := newWorld(4)
		w.deploy("a", temporal(100, 1, 0), 1)
		w.run(t, 3)
		r, f := &w.of("a")[0], w.functions["a"]
		r.ID, r.Applied.OffGPU, r.Parking.State = "id", c.off, c.state
		if f.Loads = nil; c.served {
			f.Loads = []model.Load{{Epoch: 1, Answering: []string{"id"}}}
		}
		w.plan = fleet.Step(fleet.Snapshot{Now: time.Unix(w.clock, 0), Functions: []fleet.Function{f}, Replicas: w.replicas, GPUs: w.gpus})
		if got := w.status("a").Message(); strings.Contains(got, "no process on the GPU") != c.flagged || c.off && !c.served && !w.plan.DependsOnTime {
			t.Errorf("%s: %s, and Timed is %t", name, got, w.plan.DependsOnTime)
		}
	}
}

func TestNothingStartsOrWakesInMemoryThatOthersHold(t *testing.T) {
	w := newWorld(8)
	w.deploy("parks", temporal(100, 3, 2*time.Second), 1)
	w.deploy("stays", temporal(100, 2, 0), 1)
	w.run(t, 10)
	w.gpus[0].UsedByOthers = 7 * slice.GiB
	w.call("parks", true)
	w.run(t, 10)
	if w.awake("parks") || !w.awake("stays") {
		t.Fatalf("the replicas are %+v", w.replicas)
	}
	w.expectStatus(t, "parks", "other programs hold 7Gi")
	w.expectStatus(t, "stays", "1 of 1 replicas ready", "other programs hold 7Gi of a replica's GPU")

	w.gpus[0].UsedByOthers = 3 * slice.GiB
	w.run(t, 10)
	if got := w.status("stays").Message(); !w.awake("parks") || got != "1 of 1 replicas ready" {
		t.Errorf("with room for both, the replicas are %+v, and one's status is %s", w.replicas, got)
	}
}

func TestReplicaParksOnceItsCardHasTheGate(t *testing.T) {
	w := newWorld(4)
	w.gpus[0].NoGate, w.gpus[0].WhyNoGate = true, "cuInit gave error 802"
	w.deploy("a", temporal(100, 3, 2*time.Second), 1)
	w.run(t, 10)
	w.expectStatus(t, "a", "1 of 1 replicas ready", "nothing is parked, as cuInit gave error 802")
	w.gpus[0].NoGate, w.gpus[0].WhyNoGate = false, ""
	w.run(t, 20)
	if w.expectStatus(t, "a", "1 of 1 replicas ready, 1 parked"); w.starts != 2 {
		t.Errorf("%d replicas were started", w.starts)
	}
}

func TestNothingIsParkedInUnifiedMemory(t *testing.T) {
	w := newWorld(4)
	w.gpus[0].Unified = true
	w.deploy("a", temporal(100, 3, 2*time.Second), 1)
	w.run(t, 20)
	if w.expectStatus(t, "a", "whose memory is the host's"); !w.awake("a") || w.starts != 1 {
		t.Errorf("after %d starts the replicas are %+v", w.starts, w.of("a"))
	}
}

func TestUnsoundReplicaTakesNoCallUntilItIsRestarted(t *testing.T) {
	now := time.Now()
	r := model.Replica{Phase: model.Ready, Parking: model.Parking{}.To(model.Saving, now)}
	r.Applied = model.Applied{Acknowledged: r.Parking.Token(), Refusal: "the checkpoint failed", NeedsRestart: true}
	for range 3 {
		r.Parking = r.Advance(now)
		if r.Applied.Acknowledged = r.Parking.Token(); r.Parking.State != model.Waking {
			t.Fatalf("before its restart it is %+v", r.Parking)
		}
	}
	r.Restarts++
	if got := r.Advance(now); got.State != model.Awake || got.Refusal != "the checkpoint failed" {
		t.Errorf("after its restart it is %+v", got)
	}
}
