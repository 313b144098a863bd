package fleet

import (
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// demand is a function's calls at all routers together.
type demand struct {
	waiting, inflight, slots int
	oldestWait               time.Duration
	// unheard says that a router does not answer, so no replica can be known to be idle, or be drained.
	unheard bool
}

func (s *step) sumLoads() {
	d := &s.demand
	for _, load := range s.Loads {
		d.waiting, d.inflight, d.slots = d.waiting+load.Waiting, d.inflight+load.Inflight, max(d.slots, load.Slots)
		d.oldestWait, d.unheard = max(d.oldestWait, load.OldestWait), d.unheard || load.Unheard
		for i, r := range s.seen {
			// The list is long, and matters only for a replica that is off its GPU.
			s.seen[i].Served = r.Served || r.Applied.OffGPU && slices.Contains(load.Answering, r.ID)
			s.seen[i].Flagged = r.Flagged || slices.Contains(load.Flagged, r.ID)
		}
	}
}

// called tells whether it has a call now.
func (s *step) called() bool { return s.demand.waiting+s.demand.inflight > 0 }

// awakeFor is how long a replica has been able to take calls.
func (s *step) awakeFor(r *model.Replica) time.Duration {
	return min(s.now.Sub(r.ReadySince), s.now.Sub(r.Parking.Since))
}

// idleFor is how long it has had none, while none has waited for it.
func (s *step) idleFor(r *model.Replica) time.Duration {
	if s.demand.waiting > 0 || s.demand.unheard {
		return 0
	}
	idle := s.awakeFor(r)
	for _, load := range s.Loads {
		if since, used := load.Idle[r.ID]; used {
			idle = min(idle, since)
		}
	}
	return idle
}
