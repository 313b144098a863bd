package fleet

import (
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// resize brings the bookings of temporal replicas to their function's request and limit. Their memory stays as it
// began, since their processes have sized themselves by it. Shrinking goes first, so that two can trade shares.
func (r *room) resize() {
	shrinking := map[string]bool{}
	r.eachMisfit(func(s *step, replica *model.Replica, to model.Booking) {
		switch {
		case to.Compute > replica.Booking.Compute:
		case replica.Applied.Request <= to.Compute:
			// Others get the room once this is stored. A parked one has none to give.
			if to.Parked {
				r.Now.Swap(*replica.Booking, to)
			}
			shrinking[to.GPUs.First()] = shrinking[to.GPUs.First()] || to.Compute < replica.Booking.Compute
			s.rebookLater(replica, to)
		default:
			shrinking[to.GPUs.First()] = true
		}
	})
	r.eachMisfit(func(s *step, replica *model.Replica, to model.Booking) {
		from := *replica.Booking
		if to.Compute <= from.Compute {
			return
		}
		going, enough := s.inTheWay(to.GPUs.First(), ifIdle, func() bool { return r.Later.Allows(from, to) })
		if vacate(going...); enough && r.Now.Allows(from, to) {
			r.Now.Swap(from, to)
			s.rebookLater(replica, to)
		} else {
			replica.Outgrown = !enough && !shrinking[to.GPUs.First()]
		}
	})
}

// eachMisfit visits the replicas whose booking should be another. One that is being parked is left until it is.
func (r *room) eachMisfit(visit func(s *step, replica *model.Replica, to model.Booking)) {
	for _, s := range r.steps {
		if s.Slice == nil || s.Slice.Mode != slice.Temporal {
			continue
		}
		for i := range s.seen {
			replica := &s.seen[i]
			if replica.Booking == nil || replica.Revision != s.Revision || replica.Phase > model.Ready || replica.Lost ||
				replica.Booking.Parked != (replica.Parking.State == model.Parked) {
				continue
			}
			to, card := *replica.Booking, r.Now.GPU(replica.Booking.GPUs.First())
			if to.Compute, to.Limit = s.Slice.On(card.Memory).Compute, s.Slice.Limit; !to.Equal(*replica.Booking) && card.UUID != "" {
				visit(s, replica, to)
			}
		}
	}
}
