package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

const (
	// A replica is not idle between two calls of one caller.
	idleAfter = 200 * time.Millisecond
	// A busy replica keeps its room for this many times what its wake took, so that most of the GPU's time goes to calls:
	// parking takes twice as long as waking. Its first turn is as long as its start, up to a limit.
	turnWakes, shortestTurn, longestFirstTurn = 8, time.Second, time.Minute
)

// resident is a replica that parks.
type resident struct {
	*model.Replica
	of *step
}

// pressure is how much is asked of residents.
type pressure int

const (
	// nobody takes only room that is free.
	nobody pressure = iota
	// ifIdle takes the room of idle ones.
	ifIdle
	// inTurn also takes that of busy ones which have had their turn, and of those that fail to start.
	inTurn
	// everybody tells whether waiting could ever help.
	everybody
)

// listResidents lists each GPU's, the least recently used first.
func (r *room) listResidents() {
	r.residents, r.spokenFor = map[string][]resident{}, map[string]bool{}
	for _, s := range r.steps {
		for i := range s.seen {
			if replica := &s.seen[i]; replica.Booking != nil && replica.Booking.Parks && replica.Phase <= model.Ready && !replica.Lost {
				r.residents[replica.Booking.GPUs.First()] = append(r.residents[replica.Booking.GPUs.First()], resident{Replica: replica, of: s})
			}
		}
	}
	for _, onGPU := range r.residents {
		slices.SortStableFunc(onGPU, func(a, b resident) int {
			return cmp.Or(cmp.Compare(b.of.idleFor(b.Replica), a.of.idleFor(a.Replica)), cmp.Compare(b.of.awakeFor(b.Replica), a.of.awakeFor(a.Replica)))
		})
	}
}

func (r resident) yields(p pressure) bool {
	switch {
	case p == nobody || r.Booking.Parked || r.of.stops(*r.Replica):
		return false
	case p == everybody:
		return true
	case r.Phase != model.Ready:
		return p == inTurn && r.Problem != ""
	case r.Parking.State != model.Awake || r.of.demand.unheard || r.of.room.Now.GPU(r.Booking.GPUs.First()).NoAgent,
		r.whyUnparkable() != "" && p != inTurn:
		return false
	}
	// Its turn also lasts until the calls that waited for it have all been served.
	awake, turn := r.of.awakeFor(r.Replica), cmp.Or(turnWakes*r.Parking.WakeTook, min(r.StartTook, longestFirstTurn))
	return r.of.idleFor(r.Replica) >= idleAfter ||
		p == inTurn && awake >= max(turn, shortestTurn) && r.of.demand.oldestWait < awake
}

// whyUnparkable gives "" for a resident that can be parked. Any other is stopped once calls wait for its room.
func (r resident) whyUnparkable() string { return cmp.Or(r.Applied.Unenforced, r.Parking.Refusal) }

func parked(b model.Booking) model.Booking {
	b.Parked = true
	return b
}

// inTheWay gives the fewest of a GPU's residents that must go for a function, and whether it then fits there later.
func (s *step) inTheWay(uuid string, p pressure, fits func() bool) (going []resident, enough bool) {
	later := s.room.Later
	for _, r := range s.room.residents[uuid] {
		if !fits() && r.yields(p) && (r.of != s || r.Phase != model.Ready) && !s.spares(r.of) {
			later.Swap(*r.Booking, parked(*r.Booking))
			going = append(going, r)
		}
	}
	enough = fits()
	// One that was taken early may be in nobody's way once a larger one has gone.
	going = slices.DeleteFunc(going, func(r resident) bool {
		if later.Swap(parked(*r.Booking), *r.Booking); !enough || fits() {
			return true
		}
		later.Swap(*r.Booking, parked(*r.Booking))
		return false
	})
	for _, r := range going {
		later.Swap(parked(*r.Booking), *r.Booking)
	}
	return going, enough
}

// vacate parks residents, and stops those that fail or cannot be parked. Their room is free later.
func vacate(going ...resident) {
	for _, r := range going {
		if r.Phase != model.Ready || r.whyUnparkable() != "" {
			r.of.dismiss(*r.Replica)
			r.of.madeWay = cmp.Or(r.Problem, "it had to make way, and could not be parked: "+r.whyUnparkable())
			continue
		}
		r.of.rebookLater(r.Replica, parked(*r.Booking))
		r.Parking.Unused = r.Parking.WakeTook > 0 && r.of.idleFor(r.Replica) == r.of.awakeFor(r.Replica)
		r.Parking = r.Parking.To(model.Draining, r.of.now)
		r.Parking.Restarts = r.Restarts
	}
}

// rebookLater changes a replica's booking in place, so that every copy of the replica has it.
func (s *step) rebookLater(r *model.Replica, to model.Booking) {
	s.room.Later.Swap(*r.Booking, to)
	s.share += s.room.weight(to) - s.room.weight(*r.Booking)
	*r.Booking = to
}
