package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// allocator is phase 5 of Step. It finds room for one missing replica without preempting another function's
// extra replicas.
//
// It changes the function's request and actions, and both ledgers. It may also unload the replicas of functions that are
// not in use, and stop the replicas of temporary copies.
type allocator struct {
	room      *room
	unloader  *unloader
	preemptor *preemptor
}

// allocate deals with the next waiting replica of a function: it starts the replica, promises it room, or closes the
// request. It returns false if only preemption could still find room.
func (a allocator) allocate(f *functionState) bool {
	req := &f.request
	if req.version.Backoff.Reason != "" {
		waitOutBackoff(f, a.room)
		return true
	}
	// Once one replica of a request has had to wait, there is no free room for the next one either.
	if req.whyWaiting == "" {
		if a.room.start(f, req, anyGPU) {
			return true
		}
	}
	if f.isTemporaryCopy() {
		req.closed = true // A copy takes only room that is free now.
		return true
	}
	// The ways are ordered from the least to the most disruptive.
	for _, try := range []func(*functionState) bool{
		a.waitForFreedRoom, a.preemptor.preemptTemporaryCopies, a.unloadUnusedReplicas, a.replaceOwnReplica,
	} {
		if try(f) {
			return true
		}
	}
	return false
}

// waitOutBackoff closes a request whose replicas may not start yet, and keeps other functions from taking their room.
// It reserves room for all of them if they replace replicas that ran. During an update it reserves room for one, since
// the update may have stopped an old replica to free that room.
func waitOutBackoff(f *functionState, room *room) {
	version := f.request.version
	f.request.whyWaiting, f.request.closed = version.Backoff.Reason, true
	if version.Slice == nil || version.Backoff.Preparing {
		return
	}
	count := 0
	switch {
	case version.Backoff.KeepsRoom:
		count = len(f.request.waiting)
	case f.spec.Previous != nil:
		count = 1
	}
	for range count {
		booking, found := room.Now.Find(room.want(f, version, anyGPU))
		if !found {
			return
		}
		room.Later.Book(booking)
	}
}

func (a allocator) waitForFreedRoom(f *functionState) bool { return a.room.promiseFreedRoom(f, anyGPU) }

func (a allocator) unloadUnusedReplicas(f *functionState) bool {
	return a.unloader.makeRoomForNewReplica(f, anyGPU, takeUnused)
}

// replaceOwnReplica stops one of the function's replicas of another version, so that a waiting replica can have its
// room. It does so only if the waiting replica would fit once all such replicas were gone, if need be together with
// the replicas of functions that are not in use. An update replaces one replica at a time, so success closes the request.
func (a allocator) replaceOwnReplica(f *functionState) bool {
	req := &f.request
	candidates := replaceableNow(f)
	if len(candidates) == 0 {
		return false
	}
	for _, replica := range candidates {
		a.room.Later.Release(*replica.Booking)
	}
	booking, found := a.room.findInPlaceOf(candidates, a.room.wantAfterStops(f, candidates, anyGPU))
	if !found {
		var withOthers site
		withOthers, found = a.unloader.bestSite(f, req.version, anyGPU, takeUnused)
		booking = withOthers.booking
		a.unloader.unload(f, withOthers.victims)
	}
	for _, replica := range candidates {
		a.room.Later.Book(*replica.Booking)
	}
	if !found {
		return false
	}
	if req.mayReplace && req.promised == 0 {
		// Among equally near candidates, the one that is least worth keeping goes. That is the last in the list.
		slices.Reverse(candidates)
		nearest := slices.MinFunc(candidates, func(x, y model.Replica) int {
			return cmp.Compare(a.distance(x.Booking, &booking), a.distance(y.Booking, &booking))
		})
		a.room.stop(f, nearest)
	}
	a.room.promise(f, booking, function.WaitsForDrain)
	req.closed = true
	return true
}

// replaceableNow lists the replicas of other versions whose room a function's waiting replica can count on. There are
// none while an earlier replacement is starting.
func replaceableNow(f *functionState) []model.Replica {
	if !f.request.mayReplace && !isStoppingReplicas(f) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.request.replaceable), func(replica model.Replica) bool {
		return replica.Booking == nil || replica.Lost || f.actions.stops(&replica)
	})
}

// distance is 0 for two bookings that share a GPU, 1 for two that share only a node, and otherwise 2.
// Even a replica on another node can be in a new replica's way, through its affinity tag.
func (a allocator) distance(from, to *model.Booking) int {
	switch {
	case from.GPUs.Overlaps(to.GPUs):
		return 0
	case nodeOf(from, a.room.Now) == nodeOf(to, a.room.Now):
		return 1
	}
	return 2
}

// isStoppingReplicas tells whether the function stops a replica in this step, or has one stopping on a node that answers.
func isStoppingReplicas(f *functionState) bool {
	return len(f.actions.stop) > 0 || slices.ContainsFunc(f.replicas.all, func(replica model.Replica) bool {
		return replica.Phase == model.Stopping && !replica.Lost
	})
}
