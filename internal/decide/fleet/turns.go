package fleet

import (
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// overtakeFor is how long calls that came later may take room that a waiting function needs but cannot use yet. After that
// the room is kept for it, or else a large model might never find enough of the GPU free at once.
const overtakeFor = 10 * time.Second

// takeTurns is phase 4 of Step. It lets models that do not fit on a GPU together take turns on it. It wakes or starts a
// replica for each function that calls wait for, and unloads others to make the room.
//
// The phase reads the functions' calls. It changes bookings, parking states, requests, actions and both ledgers.
func takeTurns(functions []*functionState, room *room, unloader *unloader) {
	if !unloader.anyTakesTurns {
		return
	}
	t := turns{functions: functions, room: room, unloader: unloader}
	unloader.host.enforceBudgets()
	t.restorePinned()
	release := holdFreedSets(functions, room)
	defer release()
	t.serveWaitingCalls()
	t.wakeMore()
	t.prewarm()
	t.parkIdleReplicas()
	t.parkAhead()
	t.keepRoomOfModelsInUse()
}

// turns has what takeTurns works on.
type turns struct {
	functions []*functionState
	room      *room
	unloader  *unloader
}

// restorePinned gives a pinned function the room that it has lost with a replica, or freed for its own update, before any
// waiting call can take that room. A pinned function cannot take room back from a model that parks.
func (t turns) restorePinned() {
	for _, f := range t.functions {
		req := &f.request
		hasRunPinned := !f.givesWay() && f.spec.ReadyRevision != "" && !f.prewarmedAndUnused()
		if !hasRunPinned || !req.needsRoom() || req.version.Slice == nil {
			continue
		}
		lost := f.minimum - len(f.replicas.Current) - len(f.replicas.Old)
		// The previous version's extra replicas are no part of an update. They may just have been preempted.
		isExtraOfPrevious := req.version == f.spec.Previous && !f.belowMinimum()
		freedRoomForUpdate := f.spec.ReadyRevision != f.spec.Revision && rank(f) < rankInUse && !isExtraOfPrevious
		switch backoff := req.version.Backoff; {
		case backoff.Reason == "" && freedRoomForUpdate:
			t.grantFreeRoom(f, max(lost, 1))
		case backoff.Reason == "":
			t.grantFreeRoom(f, lost)
		case backoff.KeepsRoom && lost > 0:
			waitOutBackoff(f, t.room)
		}
	}
}

// grantFreeRoom starts up to count of a function's waiting replicas in free room, or promises them room that is being freed.
func (t turns) grantFreeRoom(f *functionState, count int) {
	req := &f.request
	for ; count > 0 && req.needsRoom(); count-- {
		started := req.promised == 0 && t.room.start(f, req, anyGPU)
		if !started && !t.room.promiseFreedRoom(f, anyGPU) {
			return
		}
	}
}

// serveWaitingCalls gives a turn to each function that calls wait for and that has no replica awake, in the order
// of sortForTurns. A parked replica that a call cannot do without gets a turn even beside awake ones.
func (t turns) serveWaitingCalls() {
	awaited := slices.DeleteFunc(slices.Clone(t.functions), func(f *functionState) bool {
		return !isAwaited(f) || f.isTemporaryCopy()
	})
	sortForTurns(awaited)
	for _, f := range awaited {
		replicas := classifyByParking(f)
		needed := t.neededAmong(f, replicas.parked)
		if len(needed) > 0 {
			replicas.parked = needed
		}
		switch {
		case replicas.awake > 0:
			t.wakeNeeded(f, needed)
		case len(replicas.parked) > 0:
			f.awaitsTurn = true
			t.wakeFirstReplica(f, replicas)
		case replicas.starting+replicas.leaving == 0 && mayStartOnGPU(f):
			f.awaitsTurn = true
			t.startFirstReplica(f)
		}
	}
}

// byParking sorts the replicas that a function keeps.
type byParking struct {
	parked []*model.Replica
	// awake includes the replicas that are waking, and leaving counts those that are draining or being saved.
	awake, starting, leaving int
	// failing is how many of the starting replicas have failed.
	failing int
}

func classifyByParking(f *functionState) (replicas byParking) {
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		switch state := replica.Parking.State; {
		case !isActive(replica) || replica.Lost || f.actions.stops(replica):
		case replica.Phase != model.Ready:
			replicas.starting++
			if whyFailing(replica) != "" {
				replicas.failing++
			}
		case state == model.Parked && replica.Booking.Parked:
			replicas.parked = append(replicas.parked, replica)
		case state == model.Draining || state == model.Saving:
			replicas.leaving++
		default:
			replicas.awake++
		}
	}
	return replicas
}

// mayStartOnGPU tells whether the function wants a replica with a slice, has been given none in this step, and may start one.
func mayStartOnGPU(f *functionState) bool {
	req := &f.request
	return req.needsRoom() && req.version.Slice != nil && req.version.Backoff.Reason == "" && req.promised+len(f.actions.start) == 0
}

// wakeFirstReplica gets a parked replica its room. Idle room on its own GPU comes first, then a move to another GPU if
// markToMove has found that quicker, and last the room of busy replicas.
func (t turns) wakeFirstReplica(f *functionState, replicas byParking) {
	wakeInIdleRoom := func() bool { return t.wakeOne(f, replicas.parked, takeIdle) }
	if t.room.withoutSlowDrains(wakeInIdleRoom) {
		return
	}
	first := replicas.parked[0]
	replacementLoads := replicas.starting > replicas.failing
	if first.Parking.Moving && (replacementLoads || mayStartOnGPU(f) && t.startInIdleRoom(f, first.Booking.GPUs)) {
		return
	}
	if wakeInIdleRoom() || t.wakeOne(f, replicas.parked, takeBusy) {
		return
	}
	for _, replica := range replicas.parked {
		if victims, enough := t.unloader.findVictimsOfChange(f, *replica.Booking, asAwake(replica.Booking), takeAll); enough {
			t.claim(f, site{booking: *replica.Booking, victims: victims})
			return
		}
	}
	// Room that is promised to others will be theirs for one turn. But no waiting frees the room of pinned replicas, or of
	// other programs, so the replica is then stopped and a new one is placed afresh.
	if t.room.Now.Smallest(first.Booking.GPUs).UUID != "" && !t.unloader.fitsBesidePinned(first.Booking) {
		t.room.stop(f, *first)
	}
}

// wakeOne wakes the one of a function's parked replicas whose room costs the least. If that room is not free yet, it is
// booked in the Later ledger, and a later step wakes the replica. The result is false if no replica can have room.
func (t turns) wakeOne(f *functionState, parked []*model.Replica, how reach) bool {
	var (
		best        *model.Replica
		bestVictims []victim
	)
	for _, replica := range parked {
		if t.room.Now.GPU(replica.Booking.GPUs.First()).NoAgent {
			continue
		}
		victims, enough := t.unloader.findVictimsOfChange(f, *replica.Booking, asAwake(replica.Booking), how)
		if enough && (best == nil || compareHarm(victims, bestVictims) < 0) {
			best, bestVictims = replica, victims
		}
	}
	if best == nil {
		return false
	}
	from, to := *best.Booking, asAwake(best.Booking)
	t.room.rebookLater(f, best, to)
	t.unloader.unload(f, bestVictims)
	if t.room.Now.AllowsChange(from, to) {
		t.room.Now.Swap(from, to)
		best.Parking = best.Parking.To(model.Waking, f.now)
	} else {
		t.room.waits = append(t.room.waits, roomWait{booked: to, needed: to})
	}
	return true
}

// startFirstReplica finds room for a function that has no replica. If only preemption or moves could, it leaves that
// to their phase.
func (t turns) startFirstReplica(f *functionState) {
	if t.startInIdleRoom(f, anyGPU) || t.room.promiseFreedRoom(f, anyGPU) || f.awaitsMoves() {
		return
	}
	if t.unloader.makeRoomForNewReplica(f, anyGPU, takeBusy) {
		return
	}
	best, found := t.unloader.bestSite(f, f.request.version, anyGPU, takeAll)
	if found {
		t.claim(f, best)
	}
	if found || t.unloader.couldMakeRoom(f) {
		f.request.closed = true
		f.request.promised++
		f.request.whyWaiting = function.WaitsForTurn
		return
	}
	// The new version fits nowhere, but the previous one may.
	if f.spec.Previous != nil && f.request.version.Revision == f.spec.Revision {
		t.unloader.namePinned(f)
		requestPreviousInstead(f)
		if f.unplacedUpdate != nil && mayStartOnGPU(f) {
			t.startFirstReplica(f)
		}
	}
}

// startInIdleRoom starts the next replica of a request in free room, or promises it room that is free in a moment.
func (t turns) startInIdleRoom(f *functionState, avoid model.GPUList) bool {
	if t.room.start(f, &f.request, avoid) {
		return true
	}
	return t.room.withoutSlowDrains(func() bool {
		return t.room.promiseFreedRoom(f, avoid) || t.unloader.makeRoomForNewReplica(f, avoid, takeIdle)
	})
}

// claim keeps a site for a function that has waited long, or that goes before calls of a lower priority. Later calls may
// then take neither its victims nor its free room.
// While one of the victims is in a load that began before the claim was due, the site stays open, as that can take minutes.
func (t turns) claim(f *functionState, s site) {
	t.room.waits = append(t.room.waits, roomWait{needed: asAwake(&s.booking)})
	overdue := waitedFor(f)
	if !f.outranksWaiters {
		overdue -= overtakeFor
	}
	inEarlierLoad := func(v victim) bool { return v.Phase != model.Ready && f.now.Sub(v.StartingSince) > overdue }
	if overdue < 0 || slices.ContainsFunc(s.victims, inEarlierLoad) {
		return
	}
	needed := s.booking.Size
	for _, v := range s.victims {
		v.claimed = true
		if !v.Booking.Parked {
			needed.Compute -= v.Booking.Compute
			needed.Memory -= v.Booking.Memory
		}
	}
	// A replica that may not share a GPU with these victims may not share it with more of their kind either.
	needsAll := s.booking.OnSeveralGPUs() || slices.ContainsFunc(s.victims, func(v victim) bool {
		return v.Booking.Mode != s.booking.Mode || v.Booking.Tags.Exclusion != s.booking.Tags.Exclusion
	})
	for _, uuid := range s.booking.GPUs {
		if needsAll {
			needed = slice.Size{Compute: slice.Whole, Memory: t.room.Now.GPU(uuid).Memory}
		}
		t.room.Later.SetAside(uuid, needed)
	}
}

// wakeMore wakes one more replica of each function that has more calls than its awake replicas take at once.
func (t turns) wakeMore() {
	for _, f := range t.functions {
		if !f.demand.hasCalls() || f.awaitsTurn {
			continue
		}
		replicas := classifyByParking(f)
		if replicas.awake > 0 && f.demand.waiting+f.demand.inflight > replicas.awake*max(f.demand.slots, 1) {
			t.wakeOne(f, replicas.parked, takeUnused)
		}
	}
}

// prewarm wakes one replica of each parked function that is about to be called, because a function that depends on it
// has a call.
func (t turns) prewarm() {
	for _, f := range t.functions {
		if !f.member.expectsCall {
			continue
		}
		replicas := classifyByParking(f)
		if replicas.awake > 0 {
			continue
		}
		how := takeUnused
		// A function that got no call after its last wake unloads no other. Otherwise it would go on taking turns for as
		// long as its caller is busy.
		if slices.ContainsFunc(replicas.parked, func(replica *model.Replica) bool { return replica.Parking.Unused }) {
			how = takeNone
		}
		t.wakeOne(f, replicas.parked, how)
	}
}

// keepRoomOfModelsInUse keeps loads that no call waits for out of the room into which a parked function that is in use
// will soon wake. It books that room in the Later ledger alone.
func (t turns) keepRoomOfModelsInUse() {
	for _, f := range t.functions {
		if !f.inUse || f.awaitsTurn || !f.parks() || f.demand.quiet >= inUseAfterCalls {
			continue
		}
		replicas := classifyByParking(f)
		if replicas.awake > 0 || len(replicas.parked) == 0 {
			continue
		}
		replica := replicas.parked[0]
		// The function's own new version may have the room.
		if awake := asAwake(replica.Booking); !f.request.needsRoom() && t.room.Later.AllowsChange(*replica.Booking, awake) {
			t.room.rebookLater(f, replica, awake)
		}
	}
}
