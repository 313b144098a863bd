package fleet

import (
	"cmp"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// This file keeps a function's residency, which says whether it wants its missing replicas without being asked.

// retryParkingAfter is how long a function whose park or wake path has failed is not parked. The failure may have been a
// passing one, but each try can cost a waiting call the path's whole time limit.
const retryParkingAfter = 10 * time.Minute

// observeResidency is part of the observe phase. It drops what no longer applies, and marks a replica whose park or wake
// path has failed to be stopped.
func observeResidency(f *functionState) {
	r := &f.update.Residency
	switch {
	case f.spec.WhyInvalid != "":
	case !f.givesWay():
		*r = function.Residency{}
	case r.Revision != f.spec.Revision:
		*r = function.Residency{Revision: f.spec.Revision, ScaledAt: r.ScaledAt, InUse: r.InUse, LoadTook: r.LoadTook}
	case f.now.Sub(r.ParkFailedAt) > retryParkingAfter:
		r.ParkError, r.ParkFailedAt = "", time.Time{}
	}
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		pathError := replica.PathError()
		if pathError == "" || !isActive(replica) {
			continue
		}
		replica.Displaced = true
		if replica.Revision == r.Revision {
			r.ParkError, r.ParkFailedAt = pathError, f.now.UTC()
			r.Unloaded, r.Why = true, function.StoppedAsPathFailed
			f.update.justUnloaded = true
		}
	}
}

// wasScaledByHand tells whether somebody has asked for a replica by scaling the function, and has had none yet.
func wasScaledByHand(f *functionState) bool {
	scaledAt := f.spec.ScaledAt
	return !scaledAt.IsZero() && !scaledAt.Equal(f.update.Residency.ScaledAt) && rollout.CountReady(f.replicas.all) == 0
}

// isAwaited tells whether a call waits for the function: in a router's queue, or in a gateway that has scaled it up.
func isAwaited(f *functionState) bool { return f.demand.waiting > 0 || wasScaledByHand(f) }

// waitedFor gives how long the function has been awaited.
func waitedFor(f *functionState) time.Duration {
	if wasScaledByHand(f) {
		return max(f.demand.oldestWait, f.now.Sub(f.spec.ScaledAt))
	}
	return f.demand.oldestWait
}

// staysUnloaded tells whether a function does without its missing replicas, as they gave way and nobody needs them now.
// The previous version of a model has nothing to prove, so it too is loaded only when needed while an update is prepared.
func staysUnloaded(f *functionState) bool {
	return (f.update.Residency.Unloaded || f.givesWay() && isUpdateBeingPrepared(f)) && !isNeeded(f)
}

// isNeeded tells whether a function has calls, is about to get one, or has just been scaled by hand.
func isNeeded(f *functionState) bool {
	r := &f.update.Residency
	scaledAnew := !f.spec.ScaledAt.IsZero() && !f.spec.ScaledAt.Equal(r.ScaledAt)
	prewarmed := !r.Crashed && (f.member.expectsCall || f.spec.Prewarmed && r.Why == "")
	return f.demand.hasCalls() || scaledAnew || prewarmed
}

// updateResidency is part of the report phase. It records what the step has seen and done.
func updateResidency(f *functionState, s *replicaSummary) {
	if !f.givesWay() {
		return
	}
	r := &f.update.Residency
	r.InUse = f.inUse
	r.LoadTook = cmp.Or(roughly(s.quickestStart), r.LoadTook)
	r.WakeTook = cmp.Or(roughly(s.wakeTook), r.WakeTook)
	scaledAnew := s.counts.Ready > 0 && !f.spec.ScaledAt.IsZero() && !f.spec.ScaledAt.Equal(r.ScaledAt)
	if scaledAnew {
		r.ScaledAt = f.spec.ScaledAt.UTC()
	}
	switch {
	case f.spec.Replicas == 0:
		r.Unloaded, r.Why, r.Crashed = f.spec.WokenByCalls, "", false
	case f.update.justUnloaded:
	case scaledAnew, len(f.request.waiting)+f.request.dormant == 0:
		r.Unloaded, r.PreviousUnloaded, r.Why, r.Crashed = false, false, "", false
	}
}

// roughly rounds a time to what a status shows of it.
func roughly(d time.Duration) time.Duration {
	switch {
	case d <= 0:
		return 0
	case d < time.Second:
		return max(d.Round(10*time.Millisecond), 10*time.Millisecond)
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

// addTimers asks for the steps that no event would announce: when a replica falls idle, ends its turn, or comes into use.
func addTimers(plan *Plan, functions []*functionState) {
	const whileCallsWait, whileLoaded = 50 * time.Millisecond, 5 * time.Second
	anyAwaited := false
	for _, f := range functions {
		anyAwaited = anyAwaited || f.awaitsTurn
		plan.DependsOnTime = plan.DependsOnTime || f.request.deferred
		for i := range f.replicas.all {
			replica := &f.replicas.all[i]
			if replica.Booking == nil || !replica.Booking.GivesWay || !isActive(replica) {
				continue
			}
			if replica.Parking.State != model.Parked || f.inUse {
				plan.StepAgainIn = whileLoaded
				plan.DependsOnTime = plan.DependsOnTime || replica.Booking.Parkable
			}
		}
	}
	if anyAwaited {
		plan.StepAgainIn = whileCallsWait
	}
}
