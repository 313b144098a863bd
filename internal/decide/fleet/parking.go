package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
)

// takeTurns gives room to the functions that calls wait for, the longest wait first, and parks what has been idle long enough.
func (r *room) takeTurns() {
	if len(r.residents) == 0 && !slices.ContainsFunc(r.steps, (*step).parks) {
		return
	}
	line := slices.DeleteFunc(slices.Clone(r.steps), func(s *step) bool { return !s.called() || s.isCopy() })
	slices.SortStableFunc(line, func(a, b *step) int { return cmp.Compare(b.demand.oldestWait, a.demand.oldestWait) })
	for _, s := range line {
		s.takeTurn()
	}
	r.wakeAhead()
	for _, onGPU := range r.residents {
		for _, resident := range onGPU {
			s := resident.of
			if s.parks() && resident.yields(ifIdle) && s.idleFor(resident.Replica) >= s.Slice.ParkAfter && !r.awaited.Within(s.Ref, max(s.Slice.ParkAfter, group.Lately)) {
				vacate(resident)
			}
			r.timed = r.timed || resident.Parking.State != model.Parked || s.called()
		}
	}
}

func (s *step) parks() bool { return s.Slice != nil && s.Slice.ParkAfter > 0 }

// callOffDrains gives a replica back to the calls that wait for it where nobody wants its room any more.
func (r *room) callOffDrains() {
	for uuid, onGPU := range r.residents {
		for _, resident := range onGPU {
			s, awake := resident.of, *resident.Booking
			awake.Parked = false
			if resident.Parking.State == model.Draining && s.demand.waiting > 0 && resident.Parking.Since.Before(s.now) &&
				!r.spokenFor[uuid] && !s.stops(*resident.Replica) && r.Later.Allows(*resident.Booking, awake) {
				s.rebookLater(resident.Replica, awake)
				resident.Parking = resident.Parking.To(model.Awake, s.now)
			}
		}
	}
}

// sleepers lists a function's parked replicas, and counts those that are awake or waking, and the others that stay.
func (s *step) sleepers() (asleep []*model.Replica, awake, other int) {
	for i := range s.seen {
		switch r := &s.seen[i]; {
		case r.Phase > model.Ready || r.Lost || s.stops(*r):
		case r.Phase == model.Ready && r.Parking.State == model.Parked:
			asleep = append(asleep, r)
		case r.Phase == model.Ready && (r.Parking.State == model.Awake || r.Parking.State == model.Waking):
			awake++
		default:
			other++
		}
	}
	return asleep, awake, other
}

// takeTurn gets a function one more replica that is awake. Only for its first does a busy replica make way.
func (s *step) takeTurn() {
	asleep, awake, other := s.sleepers()
	switch d := s.demand; {
	case awake > 0 && d.waiting+d.inflight > awake*max(d.slots, 1):
		s.wakeOne(asleep, ifIdle)
	case awake > 0 || d.waiting == 0:
	case len(asleep) > 0:
		if !s.wakeOne(asleep, ifIdle) && !s.wakeOne(asleep, inTurn) {
			s.awaitTurn(asleep[0])
		}
	case other == 0 && s.wants() && s.claim.Slice != nil && s.claim.Backoff.Reason == "":
		s.startInTurn()
	}
}

// wakeOne wakes one of the replicas, or has room promised to it.
func (s *step) wakeOne(asleep []*model.Replica, p pressure) bool {
	for _, parking := range []bool{false, true} {
		for _, r := range asleep {
			from, to := *r.Booking, *r.Booking
			to.Parked = false
			going, enough := s.inTheWay(to.GPUs.First(), p, s.wakes(r))
			if !enough || s.room.spokenFor[to.GPUs.First()] || s.room.Now.GPU(to.GPUs.First()).NoAgent || len(going) > 0 && !parking {
				continue
			}
			vacate(going...)
			if s.rebookLater(r, to); s.room.Now.Allows(from, to) {
				s.room.Now.Swap(from, to)
				r.Parking = r.Parking.To(model.Waking, s.now)
			}
			return true
		}
	}
	return false
}

// wakes gives the test of whether a parked replica would fit.
func (s *step) wakes(r *model.Replica) func() bool {
	from, to := *r.Booking, *r.Booking
	to.Parked = false
	return func() bool { return s.room.Later.Allows(from, to) }
}

// awaitTurn keeps those that have waited less from taking turns on the replica's GPU, or a large model would never have one.
// While a replica that is still loading is in its way, they may as well. Where no wait would help, it starts afresh.
func (s *step) awaitTurn(r *model.Replica) {
	uuid := r.Booking.GPUs.First()
	if going, possible := s.inTheWay(uuid, everybody, s.wakes(r)); possible {
		s.room.spokenFor[uuid] = s.room.spokenFor[uuid] || !slices.ContainsFunc(going, resident.loading)
	} else if !s.room.spokenFor[uuid] && s.room.Now.GPU(uuid).UUID != "" {
		s.dismiss(*r)
	}
}

func (r resident) loading() bool { return r.Phase == model.Starting }

// startInTurn does as much for a function that has no replica.
func (s *step) startInTurn() {
	c := &s.claim
	if booking, found := s.room.Now.Find(s.want()); found {
		// A function that does not take turns keeps its first claim on the room that it has freed.
		owed := slices.ContainsFunc(s.room.steps, func(other *step) bool {
			return !other.parks() && other.wants() && !other.onSpec() && other.urgency() < math.MaxInt
		})
		if len(s.room.residents[booking.GPUs.First()]) > 0 || s.parks() && !owed {
			s.room.spokenFor[booking.GPUs.First()] = s.startOne()
		}
	} else if uuid := s.parkOthers(inTurn); uuid != "" {
		s.room.spokenFor[uuid], c.closed = true, true
	} else if uuid, going := s.easiestGPU(everybody); uuid != "" {
		s.room.spokenFor[uuid], c.closed = s.room.spokenFor[uuid] || !slices.ContainsFunc(going, resident.loading), true
		c.promised, c.why = c.promised+1, "other replicas have their turn on the GPU"
	}
}

// easiestGPU gives the GPU on which the fewest residents must go for a new replica, and those.
func (s *step) easiestGPU(p pressure) (easiest string, fewest []resident) {
	want := s.want()
	for _, uuid := range slices.Sorted(maps.Keys(s.room.residents)) {
		if s.room.spokenFor[uuid] && p != everybody {
			continue
		}
		going, enough := s.inTheWay(uuid, p, func() bool { return s.room.Later.Fits(uuid, want) })
		if enough && (easiest == "" || len(going) < len(fewest)) {
			easiest, fewest = uuid, going
		}
	}
	return easiest, fewest
}

// parkOthers has room promised to a new replica, and gives the GPU, or "".
func (s *step) parkOthers(p pressure) string {
	uuid, going := s.easiestGPU(p)
	if uuid != "" {
		vacate(going...)
		s.promise(new(s.want()).Booking(s.room.Now.GPU(uuid)))
		s.claim.why = "another replica is being parked to make room"
	}
	return uuid
}
