package fleet

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
)

// moveAside clears a GPU for this function's minimum where other functions' last replicas are in the way. They first get
// replicas elsewhere, in the room of extra ones. Those on this GPU are then extra themselves, and are evicted.
func (s *step) moveAside() bool {
	if !s.entitled() || !s.mayEvict() || s.onSpec() {
		return false
	}
	for _, onGPU := range s.room.listExtras() {
		uuid := onGPU[0].Booking.GPUs.First()
		if moving := s.couldClear(uuid); len(moving) > 0 {
			for _, other := range slices.Compact(moving) {
				other.startOff(uuid)
			}
			c := &s.claim
			c.promised, c.closed, c.why = c.promised+1, true, "other replicas are being moved to make room"
			return true
		}
	}
	return false
}

// couldClear lists a function for each replica that must move off a GPU, or nothing where not all would then fit.
func (s *step) couldClear(uuid string) (moving []*step) {
	later := s.room.Later
	var (
		released, booked []model.Booking
		homeless         []placement.Want
	)
	defer func() {
		for _, b := range booked {
			later.Release(b)
		}
		for _, b := range released {
			later.Book(b)
		}
	}()
	for _, other := range s.room.steps {
		if other == s || other.Extra == 0 || other.Slice == nil || other.Backoff.Reason+other.Failure+other.Invalid != "" || len(other.next.Old) > 0 {
			continue
		}
		here, elsewhere, least := 0, 0, other.Replicas-other.Extra
		for _, r := range other.next.Current {
			if r.Booking == nil || other.stops(r) {
				continue
			}
			if r.Booking.GPUs.First() == uuid {
				here++
			} else if elsewhere++; elsewhere <= least {
				continue
			}
			later.Release(*r.Booking)
			released = append(released, *r.Booking)
		}
		for i := range max(min(least-other.readyOff(uuid), here), 0) {
			// One that is starting elsewhere has its room.
			if moving = append(moving, other); other.readyOff(uuid)+i >= elsewhere {
				homeless = append(homeless, other.want())
			}
		}
	}
	for _, want := range homeless {
		want.Not = uuid
		booking, found := later.Find(want)
		if !found {
			return nil
		}
		later.Book(booking)
		booked = append(booked, booking)
	}
	if !later.Fits(uuid, s.want()) {
		return nil
	}
	return moving
}

func (s *step) readyOff(uuid string) int {
	return rollout.CountReady(slices.DeleteFunc(slices.Clone(s.next.Current), func(r model.Replica) bool {
		return r.Booking == nil || r.Booking.GPUs.First() == uuid || s.stops(r)
	}))
}

// startOff gets the function one more replica on another GPU, as if it were of its minimum, unless one is on its way.
func (s *step) startOff(uuid string) {
	c := &s.claim
	onItsWay := func(r model.Replica) bool {
		return r.Phase == model.Starting && r.Booking != nil && r.Booking.GPUs.First() != uuid
	}
	if len(s.start) > 0 || c.promised > 0 || slices.ContainsFunc(s.next.Current, onItsWay) {
		return
	}
	if len(c.waiting) == 0 {
		// It is at its count, so an extra replica gives up its place.
		if extras := s.extras(); len(extras) > 0 {
			s.dismiss(extras[len(extras)-1])
		}
		return
	}
	c.off = uuid
	_ = s.startOne() || s.awaitRoom() || s.evict()
	c.off = ""
}
