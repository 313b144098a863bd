package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// room is the GPUs that all functions contend for.
type room struct {
	placement.Room
	steps []*step
	// extras are the replicas of functions that have more than their minimum, by GPU. They are listed when first needed.
	extras            [][]extra
	listed, hasCopies bool
	// residents are by GPU. One that is spokenFor gives nobody else a turn in this step.
	residents map[string][]resident
	spokenFor map[string]bool
	awaited   group.Awaited
	// timed says that one of them may come to be idle or to have had its turn, or a start to be slow.
	timed bool
	// attached is by volume, and counts the replicas of this step too.
	attached map[string]holders
}

type extra struct {
	model.Replica
	of *step
}

// weight is the part of its GPU that a booking takes: of its compute or of its memory, whichever is more.
func (r *room) weight(b model.Booking) slice.Share {
	if b.Parked {
		return 0
	}
	card := max(r.Now.GPU(b.GPUs.First()).Memory, b.Memory, 1)
	return max(b.Compute, slice.Share(b.Memory*slice.Bytes(slice.Whole)/card))
}

// shareOut gives every function its minimum, in the steps' order, and then each further replica to the one that holds least.
func (r *room) shareOut() {
	for _, s := range r.steps {
		for s.wants() && s.entitled() {
			s.take()
		}
	}
	byShare := func(a, b *step) int {
		return cmp.Or(cmp.Compare(a.share, b.share), byClaimToRoom(a, b))
	}
	line := slices.DeleteFunc(slices.Clone(r.steps), func(s *step) bool { return !s.wants() })
	slices.SortFunc(line, byShare)
	for len(line) > 0 {
		s := line[0]
		s.take()
		if line = line[1:]; s.wants() {
			place, _ := slices.BinarySearchFunc(line, s, byShare)
			line = slices.Insert(line, place, s)
		}
	}
}

func (r *room) listExtras() [][]extra {
	if r.listed {
		return r.extras
	}
	r.listed = true
	index := map[string]int{}
	for _, s := range r.steps {
		// Any ready replica may be the extra one, as long as enough others stay.
		candidates := s.extras()
		if (len(candidates) > 0 || s.onSpec()) && len(s.next.Old) == 0 && s.Failure == "" {
			candidates = s.next.Current
		}
		for _, replica := range slices.Backward(candidates) {
			if replica.Booking == nil || replica.Lost {
				continue
			}
			if _, known := index[replica.Booking.GPUs.First()]; !known {
				index[replica.Booking.GPUs.First()], r.extras = len(r.extras), append(r.extras, nil)
			}
			i := index[replica.Booking.GPUs.First()]
			r.extras[i] = append(r.extras[i], extra{Replica: replica, of: s})
		}
	}
	slices.SortFunc(r.extras, func(a, b []extra) int { return cmp.Compare(a[0].Booking.GPUs.First(), b[0].Booking.GPUs.First()) })
	return r.extras
}

// mayLose tells whether its minimum can do without a replica, once so many more ready ones have gone.
func (s *step) mayLose(r model.Replica, going int) bool {
	if r.Phase != model.Ready {
		return slices.ContainsFunc(s.extras(), func(extra model.Replica) bool { return extra.Name == r.Name })
	}
	staying := slices.DeleteFunc(slices.Concat(s.next.Current, s.next.Old), s.stops)
	return rollout.CountReady(staying)-going > s.Replicas-s.Extra
}

// mayEvict is false for an update that is under way, which has its old replicas' room, and for a version that
// the scheduler refuses, which would clear node after node.
func (s *step) mayEvict() bool {
	c := &s.claim
	updating := c.has > 0 && slices.ContainsFunc(c.spare, func(r model.Replica) bool { return !r.Lost })
	return !updating && len(c.Unbound) == 0
}

// extras are the replicas that the function's minimum can do without, the most useful first.
func (s *step) extras() []model.Replica {
	current, old, least := s.next.Current, s.next.Old, s.Replicas-s.Extra
	if s.Failure != "" && !s.justGivenUp {
		return slices.Concat(old[min(least, len(old)):], current)
	}
	kept := current[:min(least, len(current))]
	return slices.Concat(old[min(least-rollout.CountReady(kept), len(old)):], current[len(kept):])
}

// evict drains other functions' extra replicas for one of this function's: always for its minimum, and for an extra one
// only where each loser is left with no less than this function then holds. So no two ever take turns at it.
func (s *step) evict() bool { return s.mayEvict() && s.evictAmong(func(*step) bool { return true }) }

// evictCopies comes before anything that a real replica would notice.
func (s *step) evictCopies() bool { return s.room.hasCopies && s.evictAmong((*step).isCopy) }

func (s *step) evictAmong(losers func(*step) bool) bool {
	var (
		want    = s.want()
		fewest  []extra
		booking model.Booking
	)
	for _, onGPU := range s.room.listExtras() {
		victims, b := s.victims(onGPU, want, losers)
		if len(victims) > 0 && (fewest == nil || cmp.Or(cmp.Compare(len(victims), len(fewest)), cmp.Compare(fewest[0].of.share, victims[0].of.share)) < 0) {
			fewest, booking = victims, b
		}
	}
	for _, v := range fewest {
		v.of.dismiss(v.Replica)
	}
	if fewest != nil {
		s.promise(booking)
	}
	return fewest != nil
}

// victims gives the extras of one GPU that would have to go, or none where that would not do.
func (s *step) victims(onGPU []extra, want placement.Want, losers func(*step) bool) (victims []extra, booking model.Booking) {
	later, uuid := s.room.Later, onGPU[0].Booking.GPUs.First()
	booking = want.Booking(later.GPU(uuid))
	mayTake := func(e extra) bool {
		switch {
		case e.of == s || !losers(e.of) || e.of.stops(e.Replica), s.onSpec() && s.inGroupWith(e.of):
			return false
		case e.of.isCopy():
			return true
		case e.of.onSpec():
			return s.entitled() && !s.onSpec()
		}
		left, going := e.of.share-s.room.weight(*e.Booking), 0
		for _, v := range victims {
			if v.of == e.of {
				left, going = left-s.room.weight(*v.Booking), going+rollout.CountReady([]model.Replica{v.Replica})
			}
		}
		loading := e.Phase == model.Starting && e.Problem == ""
		return (s.entitled() || !loading && left >= s.share+s.room.weight(booking)) && e.of.mayLose(e.Replica, going)
	}
	if !slices.ContainsFunc(onGPU, mayTake) {
		return nil, booking
	}

	fits := false
	slices.SortStableFunc(onGPU, func(a, b extra) int { return cmp.Compare(b.of.share, a.of.share) })
	for _, e := range onGPU {
		if !fits && mayTake(e) {
			later.Release(*e.Booking)
			victims, fits = append(victims, e), later.Fits(uuid, want)
		}
	}
	// One that was taken early may be in nobody's way once a larger one has gone.
	victims = slices.DeleteFunc(victims, func(v extra) bool {
		if later.Book(*v.Booking); !fits || later.Fits(uuid, want) {
			return true
		}
		later.Release(*v.Booking)
		return false
	})
	for _, v := range victims {
		later.Book(*v.Booking)
	}
	return victims, booking
}
