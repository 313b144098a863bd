package fleet

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// spread has a parked replica replaced where calls wait for it, it cannot simply be woken, and another GPU has room
// to spare. It takes its turns until the new one is ready.
func (r *room) spread() {
	for _, onGPU := range r.residents {
		for _, resident := range onGPU {
			s := resident.of
			if s.Slice == nil || resident.Revision != s.Revision || resident.Phase != model.Ready {
				continue
			}
			if resident.Parking.Moving {
				resident.Parking.Moving = s.hasSurplus() || s.roomElsewhere(resident.Replica)
			} else {
				resident.Parking.Moving = s.cannotWake(resident.Replica) && !s.hasSurplus() && s.roomElsewhere(resident.Replica)
			}
			resident.Outgrown = resident.Outgrown || resident.Parking.Moving
		}
	}
}

func (s *step) hasSurplus() bool {
	return len(slices.DeleteFunc(slices.Clone(s.seen), func(r model.Replica) bool { return r.Phase > model.Ready })) > s.Replicas
}

func (s *step) cannotWake(r *model.Replica) bool {
	if r.Parking.State != model.Parked || s.demand.waiting == 0 {
		return false
	}
	_, enough := s.inTheWay(r.Booking.GPUs.First(), ifIdle, s.wakes(r))
	return !enough || s.room.Now.GPU(r.Booking.GPUs.First()).NoAgent
}

func (s *step) roomElsewhere(r *model.Replica) bool {
	s.claim = claim{Version: s.Version, off: r.Booking.GPUs.First()}
	booking, found := s.room.Now.Find(s.want())
	s.claim = claim{}
	return found && (!s.room.Now.Shared(booking) || s.room.Now.GPU(r.Booking.GPUs.First()).NoAgent)
}

// replaceUnparkable has the replicas replaced that should park, but were started before their card gained the gate.
// No host memory is set aside for them, and a pod's cannot be added later.
func (r *room) replaceUnparkable() {
	for _, s := range r.steps {
		if !s.parks() {
			continue
		}
		for i, replica := range s.seen {
			if replica.Booking == nil || replica.Booking.Parks || replica.Revision != s.Revision {
				continue
			}
			if card := r.Now.GPU(replica.Booking.GPUs.First()); card.UUID != "" && card.CanPark() {
				s.seen[i].Outgrown = true
			}
		}
	}
}
