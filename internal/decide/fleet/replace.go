package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
)

// markForReplacement begins phase 3 of Step, compare. It marks as NeedsRelocation the replicas that run but should be
// replaced. Such a replica keeps serving until its replacement is ready.
//
// It reads the ledgers and the unloader, and changes only the replicas' NeedsRelocation and Parking.Moving.
func markForReplacement(functions []*functionState, room *room, unloader *unloader) {
	for uuid, onGPU := range unloader.byGPU {
		for _, replica := range onGPU {
			if replica.firstGPU() == uuid {
				markToMove(replica, room, unloader)
			}
		}
	}
	for _, f := range functions {
		if f.parks() && f.spec.Slice.ParksByCheckpoint() {
			markStartedWithoutParking(f, room.Now)
		}
	}
}

// markToMove marks a parked replica to be replaced on another GPU, if calls wait for the replica, it cannot simply be
// woken, and another GPU has room to spare or would answer them sooner. The mark is stored, so the move goes on while the
// replica takes its turns.
func markToMove(r *occupant, room *room, unloader *unloader) {
	f := r.owner
	if f.spec.Slice == nil || r.Revision != f.spec.Revision || r.Phase != model.Ready {
		return
	}
	if r.Parking.Moving {
		// A surplus replica is the replacement, which has been started already.
		r.Parking.Moving = hasSurplusReplica(f) || hasRoomElsewhere(r, room) ||
			isAwaitedWhileParked(r) && hasIdleRoomElsewhere(r, unloader)
	} else if isAwaitedWhileParked(r) && isWakeBlocked(r, unloader) && !hasSurplusReplica(f) {
		r.Parking.Moving = hasRoomElsewhere(r, room) || isLoadSooner(r, unloader) && hasIdleRoomElsewhere(r, unloader)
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

func isAwaitedWhileParked(r *occupant) bool {
	return r.Parking.State == model.Parked && r.owner.demand.waiting > 0
}

// isWakeBlocked tells whether unloading idle replicas would not be enough to wake a parked replica.
func isWakeBlocked(r *occupant, u *unloader) bool {
	return u.room.Now.GPU(r.firstGPU()).NoAgent || !u.room.withoutSlowDrains(func() bool {
		_, enough := u.findVictimsOfChange(r.owner, *r.Booking, asAwake(r.Booking), takeIdle)
		return enough
	})
}

// isLoadSooner tells whether a function with no awake replica would be served sooner by a new replica than by waiting to
// wake a parked one. The longer its calls have waited in vain, the longer they are expected to go on waiting.
func isLoadSooner(r *occupant, u *unloader) bool {
	f := r.owner
	if classifyByParking(f).awake > 0 {
		return false
	}
	victims, _ := u.findVictimsOfChange(f, *r.Booking, asAwake(r.Booking), takeAll)
	wait := waitedFor(f)
	for _, v := range victims {
		wait = max(wait, v.expectedWait(f))
	}
	return r.loadTime() < wait+r.wakeTime()
}

// hasIdleRoomElsewhere tells whether a replacement would fit on another GPU, once idle replicas there were unloaded.
func hasIdleRoomElsewhere(r *occupant, u *unloader) bool {
	f := r.owner
	if _, found := u.room.Later.Find(u.room.want(f, &f.spec.Version, r.gpus)); found {
		return true
	}
	_, found := u.bestSite(f, &f.spec.Version, r.gpus, takeIdle)
	return found
}

// hasRoomElsewhere tells whether another GPU has room in which a replacement would not have to take turns.
// If the replica's own node has no agent to wake it, any room elsewhere is better.
func hasRoomElsewhere(r *occupant, room *room) bool {
	booking, found := room.Now.Find(room.want(r.owner, &r.owner.spec.Version, r.gpus))
	return found && (!room.Now.MustTakeTurns(booking) || room.Now.GPU(r.firstGPU()).NoAgent)
}

// markStartedWithoutParking marks the replicas that should park, but were started before their GPU became able to park
// them. Such a replica's memory limit leaves no room for parking, and cannot be raised later.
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
