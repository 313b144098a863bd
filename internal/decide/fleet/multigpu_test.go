package fleet_test

import (
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// worldWithWideReplica has three GPUs, and a function "wide" whose one replica has booked the first two.
func worldWithWideReplica(t *testing.T) *world {
	w := newWorld(16, 16, 16)
	w.deploy("wide", wholeGPUs(2), 1)
	w.run(t, 2)
	return w
}

func TestRoomOfAReplicaWithTwoGPUsIsRespectedOnBoth(t *testing.T) {
	w := worldWithWideReplica(t)
	w.deploy("other", share(1000), 2)
	w.run(t, 3)
	if other := w.of("other"); len(other) != 1 || other[0].Booking.GPUs.String() != "GPU-2" || !w.awake("wide") ||
		!strings.Contains(w.status("other").WhyWaiting, "3 have too little compute") {
		t.Fatalf("%+v", w.plan.Statuses)
	}
	delete(w.functions, "wide")
	w.deploy("third", share(1000), 1)
	w.run(t, 4)
	if w.status("other").Ready != 2 || w.status("third").Ready != 1 {
		t.Errorf("once both GPUs are free: %+v", w.plan.Statuses)
	}
}

func TestTroubleOnAReplicasSecondGPUCounts(t *testing.T) {
	w := worldWithWideReplica(t)
	w.gpus[1].UsedByOthers = 2 * slice.GiB
	w.step()
	w.expectStatus(t, "wide", "other programs hold 2Gi")
	w.gpus[1].Fault = "Xid 79"
	w.step()
	if len(w.plan.Stop) != 1 {
		t.Errorf("%+v", w.plan)
	}
}

func TestExtraReplicaIsPreemptedForItsSecondGPU(t *testing.T) {
	for _, forMinimum := range []bool{true, false} {
		w := worldWithWideReplica(t)
		wide := w.functions["wide"]
		wide.Extra = 1
		w.functions["wide"] = wide
		ask := share(1000)
		ask.UUID = "GPU-1"
		w.deploy("pinned", ask, 1)
		if !forMinimum {
			// Preemption would leave wide with a smaller share than pinned, so an extra replica may not do it.
			pinned := w.functions["pinned"]
			pinned.Extra = 1
			w.functions["pinned"] = pinned
		}
		w.run(t, 4)
		if w.awake("pinned") != forMinimum {
			t.Errorf("where forMinimum is %t: %+v", forMinimum, w.plan.Statuses)
		}
	}
}

func TestShareOfAReplicaAddsUpOverItsGPUs(t *testing.T) {
	w := onNodes(8)
	w.deploy("wide", wholeGPUs(2), 1)
	w.deploy("narrow", share(1000), 1)
	w.scale("narrow", 20)
	w.run(t, 2)
	w.scale("wide", 20)
	if w.settle(t, func() { w.checkBookings(t) }); w.status("wide").Ready != 2 || w.status("narrow").Ready != 4 {
		t.Errorf("%+v", w.plan.Statuses)
	}
}
