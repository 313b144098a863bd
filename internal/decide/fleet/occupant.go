package fleet

import (
	"cmp"
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file says what one replica is worth on its GPU, and when it may be unloaded.

const (
	// idleAfter is how long a replica must be without a call to count as idle. It is longer than the gap between two
	// consecutive calls of one caller.
	idleAfter = 100 * time.Millisecond
	// noticeReadyWithin is how long a new replica is kept for whoever polls for its readiness, as a gateway and faas-cli do.
	noticeReadyWithin = 2 * time.Second
	// A busy replica keeps its room for one turn before it is drained for another. A turn lasts wakesPerTurn times as
	// long as the replica's last wake took, so that most of the GPU's time goes to calls although parking takes twice
	// as long as waking.
	wakesPerTurn = 8
	shortestTurn = time.Second
	// longestFirstTurn limits the turn of a replica that has never been woken, which lasts as long as its start took.
	longestFirstTurn = time.Minute
	// longestPatience is the longest that calls wait for a busy replica to fall idle by itself, before it is drained.
	longestPatience = 30 * time.Second
)

// occupant is a replica that could be made to give up its room: one that gives way, or a pinned one above its function's
// minimum. It may be starting, awake or parked.
type occupant struct {
	*model.Replica
	owner *functionState
	// gpus are the replica's GPUs. They stay here when its booking gives them up.
	gpus model.GPUList
	// extra says that the replica's function has its minimum without it.
	extra bool
	// activity and loss rank the replica as a victim. The loss is in proportion to the waiting that its function's
	// calls are expected to do if the replica is unloaded.
	activity activity
	loss     float64
	// claimed says that the replica's room is kept for a function that cannot have its turn yet.
	claimed bool
}

// activity is what an occupant is doing, from what is the least harmful to interrupt.
type activity int

const (
	// useless occupants are failing, or belong to a temporary copy.
	useless activity = iota
	// idle occupants have no call. They include starting ones that no call waits for.
	idle
	// busyExtra occupants have calls, but their function has other replicas.
	busyExtra
	busy
)

// reach says which occupants may be unloaded to free room. Each allows more than the one before.
type reach int

const (
	// takeNone unloads nothing, so only free room can be used.
	takeNone reach = iota
	// takeUnused unloads the replicas of functions that are not in use. A load that no call waits for goes no further.
	takeUnused
	// takeIdle unloads any replica that has no call.
	takeIdle
	// takeBusy also drains busy replicas that have had their turn.
	takeBusy
	// takeAll is never carried out. It serves to ask whether waiting could ever free enough room.
	takeAll
)

func (o *occupant) idleFor() time.Duration  { return o.owner.idleFor(o.Replica) }
func (o *occupant) awakeFor() time.Duration { return o.owner.awakeFor(o.Replica) }
func (o *occupant) isDraining() bool        { return o.Parking.State == model.Draining }

// firstGPU stands for the replica's node, which all its GPUs are on.
func (o *occupant) firstGPU() string { return o.gpus.First() }

// isGone tells whether the step has decided to stop the replica.
func (o *occupant) isGone() bool { return len(o.Booking.GPUs) == 0 || o.owner.actions.stops(o.Replica) }

// whyFailing gives the problem of a replica that is not ready, or that of its last start if it has never been ready.
func whyFailing(replica *model.Replica) string {
	switch {
	case replica.Phase == model.Ready:
		return ""
	case replica.Problem == "" && replica.ReadySince.IsZero():
		return replica.LastFailure.Text
	}
	return replica.Problem
}

// canPark tells whether the replica can be parked, given the host memory. Any other is stopped when it has to give way.
func (o *occupant) canPark() bool {
	reachable := o.Booking.ParksByPath || o.Applied.Unenforced == ""
	refused := o.Parking.Refusal != "" || o.owner.update.Residency.ParkError != ""
	return o.Booking.Parkable && o.Phase == model.Ready && reachable && !refused
}

// loadTime estimates how long a new replica would take to start.
func (o *occupant) loadTime() time.Duration {
	const untilMeasured = 10 * time.Second
	return cmp.Or(o.StartTook, o.owner.update.Residency.LoadTook, untilMeasured)
}

// wakeTime estimates how long the replica would take to wake.
func (o *occupant) wakeTime() time.Duration {
	return cmp.Or(expectedWake(o.Parking), o.owner.update.Residency.WakeTook, o.loadTime()/wakesPerTurn)
}

// expectedWake gives the time of a replica's last wake, or half that of its parking if it has not woken yet.
func expectedWake(p model.Parking) time.Duration { return cmp.Or(p.WakeTook, p.ParkTook/2) }

// rank works out the occupant's activity and loss.
func (o *occupant) rank() {
	f := o.owner
	rate, comeBack := f.demand.callRate(), o.loadTime()
	if o.canPark() {
		comeBack = o.wakeTime()
	}
	if o.Phase != model.Ready || f.inUse {
		// A load that is under way, or a function that was in use before a restart, is worth more than one never called.
		rate = max(rate, model.Popularity{}.WithCall().Long)
	}
	if !o.extra {
		o.loss = rate * comeBack.Seconds()
	}
	switch {
	case whyFailing(o.Replica) != "" || f.isTemporaryCopy():
		o.activity = useless
	case o.isIdle():
		o.activity = idle
	case o.extra:
		o.activity = busyExtra
	default:
		o.activity = busy
	}
}

func (o *occupant) isIdle() bool {
	f := o.owner
	switch {
	case !o.Booking.GivesWay:
		return false // The routers do not say which of a pinned function's replicas have calls.
	case o.Phase != model.Ready:
		// A caller whose timeout is shorter than the load may be about to try again.
		return !isAwaited(f) && !f.demand.hasCalls() && f.demand.quiet >= time.Second
	case !f.spec.ScaledAt.IsZero() && f.now.Sub(o.ReadySince) < noticeReadyWithin:
		return false
	}
	return o.idleFor() >= idleAfter
}

// lossForSize weighs the loss against the room that unloading the replica frees. Size counts by its square root, since a
// large replica often frees more than is needed, and the rest lies idle.
func (o *occupant) lossForSize(gpuMemory slice.Bytes) float64 {
	return o.loss / math.Sqrt(float64(max(dominantShare(o.Booking.Size, gpuMemory), 1)))
}

// turn gives how long a busy replica keeps its room, however long others have waited and whatever their priority.
func (o *occupant) turn() time.Duration {
	return max(cmp.Or(wakesPerTurn*o.Parking.WakeTook, min(o.StartTook, longestFirstTurn)), shortestTurn)
}

func (o *occupant) turnLeft() time.Duration { return o.turn() - o.awakeFor() }

// patience gives how long f's calls wait for a busy replica to fall idle, before the replica is drained. A drain holds the
// replica's new calls back for about as long as its open calls take, and those new calls must then wait for room in turn.
// So a drain pays only once the waiting call has lost about twice that time, or if that call has the higher priority.
func (o *occupant) patience(f *functionState) time.Duration {
	if isAwaited(f) && turnPriority(f) > o.owner.demand.priority {
		return 0
	}
	return min(2*o.owner.demand.callTime, longestPatience)
}

// drainTime estimates how long a busy replica takes to finish its calls. A drain that has begun counts for less, so that
// another replica is drained in its place only if that is far quicker.
func (o *occupant) drainTime() time.Duration {
	const headStart = 4
	if o.isDraining() {
		return o.owner.demand.callTime / headStart
	}
	return o.owner.demand.callTime
}

// mayLoseRoom tells whether a replica that is not parked may be unloaded for function f now.
func (o *occupant) mayLoseRoom(f *functionState, how reach) bool {
	switch {
	case how == takeAll:
		return true
	case o.activity == useless:
		return how > takeUnused || o.owner != f && (o.owner.givesWay() && !o.owner.inUse || o.owner.isTemporaryCopy())
	case o.owner.demand.routerSilent, o.Parking.State != model.Awake && !o.isDraining():
		return false
	case o.activity == idle && how == takeUnused:
		wasNoticed := o.canPark() || o.awakeFor() >= noticeReadyWithin
		return o.Phase == model.Ready && !o.owner.inUse && wasNoticed
	case o.protectionLeft(f) > 0:
		return false
	case o.activity == idle:
		return true
	case how < takeBusy || o.Phase != model.Ready:
		return false
	case o.activity == busyExtra || o.isDraining():
		return true
	}
	// A turn also lasts until all the calls that were waiting when the replica woke have been served, apart from
	// those of a lower priority than f's.
	return o.turnLeft() <= 0 && o.owner.demand.oldestWaitFrom(turnPriority(f)) < o.awakeFor() && waitedFor(f) >= o.patience(f)
}

// expectedWait estimates how long function f will wait for a replica's room.
func (o *occupant) expectedWait(f *functionState) time.Duration {
	switch {
	case o.activity <= idle:
		return o.protectionLeft(f)
	case o.Phase != model.Ready:
		return o.loadTime() // This stands for the rest of the load and the first calls.
	}
	return max(o.turnLeft(), o.patience(f)-waitedFor(f), o.protectionLeft(f)) + o.owner.demand.callTime
}
