package fleet

import (
	"cmp"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// takeTurns is phase 4 of Step. It lets replicas that do not fit on a GPU together take turns on it, by parking some and
// waking others. It returns true if the mere passing of time may change its decisions.
//
// The phase reads the functions' calls. It changes bookings, parking states, both ledgers and the parker's reserved GPUs.
// It may also start a function's first replica, and stop a replica that can be neither parked nor woken.
func takeTurns(functions []*functionState, room *room, parker *parker) (timed bool) {
	if len(parker.byGPU) == 0 && !slices.ContainsFunc(functions, (*functionState).parks) {
		return false
	}
	t := turns{functions: functions, room: room, parker: parker}
	t.wakeForCalls()
	t.prewarm()
	t.parkIdleReplicas()
	return t.dependOnTime()
}

// turns has what takeTurns works on.
type turns struct {
	functions []*functionState
	room      *room
	parker    *parker
}

// wakeForCalls gives a turn to each function that has calls, beginning with the one whose calls have waited longest.
func (t turns) wakeForCalls() {
	called := slices.DeleteFunc(slices.Clone(t.functions), func(f *functionState) bool {
		return !f.demand.hasCalls() || f.isTemporaryCopy()
	})
	slices.SortStableFunc(called, func(a, b *functionState) int {
		return cmp.Compare(b.demand.oldestWait, a.demand.oldestWait)
	})
	for _, f := range called {
		t.giveTurn(f)
	}
}

// giveTurn gets a function one more awake replica, if its calls need one. Another function's busy replica is parked
// only for a function that has no awake replica at all.
func (t turns) giveTurn(f *functionState) {
	parked, awake, inTransition := classifyByParking(f)
	if awake > 0 {
		if f.demand.waiting+f.demand.inflight > awake*max(f.demand.slots, 1) {
			t.wakeOne(f, parked, parkIdle)
		}
		return
	}
	if f.demand.waiting == 0 {
		return
	}
	if len(parked) > 0 {
		for _, policy := range []parkPolicy{parkIdle, parkAfterTurn} {
			if t.wakeOne(f, parked, policy) {
				return
			}
		}
		t.waitForTurn(f, parked[0])
		return
	}
	req := &f.request
	if inTransition == 0 && req.needsRoom() && req.version.Slice != nil && req.version.Backoff.Reason == "" {
		t.startFirstReplica(f)
	}
}

// classifyByParking sorts the replicas that a function keeps. It lists the parked ones, counts those that are awake or
// waking, and counts as inTransition those that are starting or being parked.
func classifyByParking(f *functionState) (parked []*model.Replica, awake, inTransition int) {
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if !isActive(replica) || replica.Lost || f.actions.stops(replica) {
			continue
		}
		ready, state := replica.Phase == model.Ready, replica.Parking.State
		switch {
		case ready && state == model.Parked:
			parked = append(parked, replica)
		case ready && (state == model.Awake || state == model.Waking):
			awake++
		default:
			inTransition++
		}
	}
	return parked, awake, inTransition
}

// wakeOne wakes one of a function's parked replicas, and prefers one for which no other replica has to be parked.
// If the room is not free yet, it is booked in the Later ledger, and a later step wakes the replica.
// The result is false if the policy frees enough room for none of the replicas.
func (t turns) wakeOne(f *functionState, parked []*model.Replica, policy parkPolicy) bool {
	for _, mayParkOthers := range []bool{false, true} {
		for _, replica := range parked {
			if t.parker.reserved[temporalGPU(replica.Booking)] || t.parker.lacksAgent(replica.Booking) {
				continue
			}
			blockers, enough := t.parker.findBlockersOfWake(f, replica, policy)
			if !enough || len(blockers) > 0 && !mayParkOthers {
				continue
			}
			from, to := *replica.Booking, asAwake(replica.Booking)
			t.parker.vacate(blockers...)
			t.room.rebookLater(f, replica, to)
			if t.room.Now.AllowsChange(from, to) {
				t.room.Now.Swap(from, to)
				replica.Parking = replica.Parking.To(model.Waking, f.now)
			}
			return true
		}
	}
	return false
}

// waitForTurn reserves the GPU of a parked replica that cannot be woken yet. If no amount of waiting would free enough
// room there, it stops the replica, so that a new one can be placed afresh.
func (t turns) waitForTurn(f *functionState, replica *model.Replica) {
	uuid := temporalGPU(replica.Booking)
	blockers, enough := t.parker.findBlockersOfWake(f, replica, parkAll)
	switch {
	case enough:
		t.reserveNextTurn(uuid, blockers)
	case !t.parker.reserved[uuid] && t.room.Now.GPU(uuid).UUID != "":
		t.room.stop(f, *replica)
	}
}

// reserveNextTurn keeps functions whose calls have waited less from taking turns on a GPU. Otherwise a large model would
// never find enough of the GPU free at once. While one of the blockers is still starting, the waiting function cannot
// have its turn anyway, so the GPU stays open to the others.
func (t turns) reserveNextTurn(uuid string, blockers []parkable) {
	if !slices.ContainsFunc(blockers, parkable.isStarting) {
		t.parker.reserved[uuid] = true
	}
}

// startFirstReplica finds room for a function that has waiting calls and no replica, and parks other replicas if it must.
func (t turns) startFirstReplica(f *functionState) {
	if booking, found := t.room.Now.Find(t.room.want(f, f.request.version, anyGPU)); found {
		// The replica starts here, ahead of the allocate phase's order, only if it has to do with turns: either the GPU has
		// replicas that park, or the function parks and no other function has the first claim on free room.
		uuid := booking.GPUs.First()
		if len(t.parker.byGPU[uuid]) > 0 || f.parks() && !slices.ContainsFunc(t.functions, reclaimsOwnRoom) {
			started := t.room.start(f, &f.request, anyGPU)
			t.parker.reserved[uuid] = started
		}
		return
	}
	if uuid, found := t.parker.parkForNewReplica(f, parkAfterTurn); found {
		t.parker.reserved[uuid] = true
		f.request.closed = true
		return
	}
	if uuid, blockers := t.parker.findGPUWithFewestBlockers(f, parkAll); uuid != "" {
		t.reserveNextTurn(uuid, blockers)
		f.request.closed = true
		f.request.promised++
		f.request.whyWaiting = function.WaitsForTurn
	}
}

// reclaimsOwnRoom tells whether a function that does not take turns needs room that it has just freed itself, as in an
// update. Such a function has the first claim on free room.
func reclaimsOwnRoom(f *functionState) bool {
	return !f.parks() && f.request.needsRoom() && !f.prewarmedAndUnused() && rank(f) < rankOrdinary
}

// prewarm wakes one replica of each parked function that is about to be called, because a function that depends on it
// has a call. It uses only room that is free or idle.
func (t turns) prewarm() {
	for _, f := range t.functions {
		if !f.member.expectsCall {
			continue
		}
		parked, awake, _ := classifyByParking(f)
		if awake > 0 {
			continue
		}
		policy := parkIdle
		// A function that got no call after its last wake parks no other replica. Otherwise it would go on taking turns
		// for as long as its caller is busy.
		if slices.ContainsFunc(parked, func(replica *model.Replica) bool { return replica.Parking.Unused }) {
			policy = parkNone
		}
		t.wakeOne(f, parked, policy)
	}
}

// parkIdleReplicas parks each replica that has been idle for its function's park-after time, unless a function that
// depends on it has had a call in that time.
func (t turns) parkIdleReplicas() {
	for _, onGPU := range t.parker.byGPU {
		for _, replica := range onGPU {
			f := replica.owner
			if !f.parks() || !t.parker.mayVacate(replica, parkIdle) {
				continue
			}
			parkAfter := f.spec.Slice.ParkAfter
			if replica.idleFor() >= parkAfter && f.member.callerQuietFor >= max(parkAfter, group.RecentCallWindow) {
				t.parker.vacate(replica)
			}
		}
	}
}

// dependOnTime tells whether any replica may become idle or reach the end of its turn merely because time passes.
func (t turns) dependOnTime() bool {
	for _, onGPU := range t.parker.byGPU {
		for _, replica := range onGPU {
			if replica.Parking.State != model.Parked || replica.owner.demand.hasCalls() {
				return true
			}
		}
	}
	return false
}
