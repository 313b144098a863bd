package fleet

import (
	"iter"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// resize is phase 2 of Step. It brings the bookings of temporal replicas to their function's current request and limit,
// without a restart. A booking's memory stays as it began, since the replica's process has sized itself by it.
// Bookings shrink before any grows, so that two functions can trade shares.
//
// The phase reads each function's slice. It changes bookings and both ledgers, may unload unused replicas, and marks a
// replica as NeedsRelocation if its GPU lacks the room for it to grow.
func resize(functions []*functionState, room *room, unloader *unloader) {
	// shrinking marks the GPUs on which room is about to be freed.
	shrinking := map[string]bool{}
	for change := range pendingResizes(functions, room.Now) {
		from, to := *change.replica.Booking, change.to
		if to.Compute > from.Compute {
			continue
		}
		// The booking stays as it is until the replica's node confirms that it enforces the smaller share.
		confirmed := change.replica.Applied.Request <= to.Compute
		if to.Compute < from.Compute || !confirmed {
			shrinking[temporalGPU(&to)] = true
		}
		if !confirmed {
			continue
		}
		// Other replicas get the freed room only once the change is stored, so the Now ledger keeps the old booking.
		// A parked replica frees no room, and so changes at once.
		if to.Parked {
			room.Now.Swap(from, to)
		}
		room.rebookLater(change.owner, change.replica, to)
	}

	for change := range pendingResizes(functions, room.Now) {
		from, to := *change.replica.Booking, change.to
		if to.Compute <= from.Compute {
			continue
		}
		uuid := temporalGPU(&to)
		victims, enough := unloader.findVictimsOfChange(change.owner, from, to, takeUnused)
		unloader.unload(change.owner, victims)
		switch {
		case !enough:
			change.replica.NeedsRelocation = !shrinking[uuid]
		case room.Now.AllowsChange(from, to):
			room.Now.Swap(from, to)
			room.rebookLater(change.owner, change.replica, to)
		default:
			change.replica.NeedsRelocation = false
			room.waits = append(room.waits, roomWait{booked: from, needed: to})
		}
	}
}

// pendingResize is a replica whose booking differs from what its function now asks for.
type pendingResize struct {
	owner   *functionState
	replica *model.Replica
	// to is the booking that the replica should have.
	to model.Booking
}

// pendingResizes yields the replicas to resize. A replica that is being unloaded is skipped until it is parked.
func pendingResizes(functions []*functionState, ledger *placement.Ledger) iter.Seq[pendingResize] {
	return func(yield func(pendingResize) bool) {
		for _, f := range functions {
			ask := f.spec.Slice
			if ask == nil || ask.Mode != slice.Temporal || ask.Count > 1 {
				continue
			}
			for i := range f.replicas.all {
				replica := &f.replicas.all[i]
				if replica.Booking == nil || replica.Revision != f.spec.Revision || !isActive(replica) || replica.Lost {
					continue
				}
				state := replica.Parking.State
				beingUnloaded := state == model.Draining || state == model.Saving
				gpu := ledger.GPU(temporalGPU(replica.Booking))
				to := *replica.Booking
				to.Compute = ask.On(gpu.Memory).Compute
				to.Limit = ask.Limit
				if beingUnloaded || gpu.UUID == "" || to.Equal(*replica.Booking) {
					continue
				}
				if !yield(pendingResize{owner: f, replica: replica, to: to}) {
					return
				}
			}
		}
	}
}
