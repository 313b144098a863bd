package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
)

// markForReplacement begins phase 3 of Step, compare. It marks as NeedsRelocation the replicas that run but should be
// replaced. Such a replica keeps serving until its replacement is ready.
//
// It reads the ledgers and the parker, and changes only the replicas' NeedsRelocation and Parking.Moving.
func markForReplacement(functions []*functionState, room *room, parker *parker) {
	for _, onGPU := range parker.byGPU {
		for _, replica := range onGPU {
			markToMove(replica, room, parker)
		}
	}
	for _, f := range functions {
		if f.parks() {
			markStartedWithoutParking(f, room.Now)
		}
	}
}

// markToMove marks a parked replica to be replaced on another GPU, if calls wait for the replica, it cannot simply be
// woken, and another GPU has room to spare. The mark is stored, so the move goes on while the replica takes its turns.
func markToMove(r parkable, room *room, parker *parker) {
	f := r.owner
	if f.spec.Slice == nil || r.Revision != f.spec.Revision || r.Phase != model.Ready {
		return
	}
	if r.Parking.Moving {
		// A surplus replica is the replacement, which has been started already.
		r.Parking.Moving = hasSurplusReplica(f) || hasRoomElsewhere(r, room)
	} else {
		r.Parking.Moving = isWakeBlocked(r, parker) && !hasSurplusReplica(f) && hasRoomElsewhere(r, room)
	}
	r.NeedsRelocation = r.NeedsRelocation || r.Parking.Moving
}

// hasSurplusReplica tells whether a function has more starting and ready replicas than it wants.
func hasSurplusReplica(f *functionState) bool {
	active := 0
	for i := range f.replicas.all {
		if isActive(&f.replicas.all[i]) {
			active++
		}
	}
	return active > f.spec.Replicas
}

// isWakeBlocked tells whether calls wait for a parked replica that parking idle replicas would not be enough to wake.
func isWakeBlocked(r parkable, parker *parker) bool {
	if r.Parking.State != model.Parked || r.owner.demand.waiting == 0 {
		return false
	}
	_, enough := parker.findBlockersOfWake(r.owner, r.Replica, parkIdle)
	return !enough || parker.lacksAgent(r.Booking)
}

// hasRoomElsewhere tells whether another GPU has room in which a replacement would not have to take turns.
// If the replica's own node has no agent to wake it, any room elsewhere is better.
func hasRoomElsewhere(r parkable, room *room) bool {
	uuid := temporalGPU(r.Booking)
	booking, found := room.Now.Find(room.want(r.owner, &r.owner.spec.Version, uuid))
	return found && (!room.Now.MustTakeTurns(booking) || room.Now.GPU(uuid).NoAgent)
}

// markStartedWithoutParking marks the replicas that should park, but were started before their GPU became able to park
// them. No host memory is set aside for such a replica, and a pod's memory cannot be raised later.
func markStartedWithoutParking(f *functionState, ledger *placement.Ledger) {
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if replica.Booking == nil || replica.Booking.Parkable || replica.Revision != f.spec.Revision {
			continue
		}
		if gpu := ledger.GPU(temporalGPU(replica.Booking)); gpu.UUID != "" && gpu.CanPark() {
			replica.NeedsRelocation = true
		}
	}
}
