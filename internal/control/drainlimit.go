package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
)

// This file ends the drains of stopping replicas. A drain lasts at most the replica's call timeout. For a replica that was
// scaled down, that time counts only from when something began to wait for the replica to go. Such a drain needs no limit
// until then, since the proxy ends any call on which the replica falls silent.

// recheckDrainEvery is how often a pass looks at whether something waits for a replica that was scaled down.
const recheckDrainEvery = 5 * time.Second

// DrainClock is a new DrainAwaitedSince for a draining replica that was scaled down. The zero time resets it.
type DrainClock struct {
	fleet.ReplicaRef
	AwaitedSince time.Time
}

// endDrains adds to a decision the stopping replicas that may now be ended, and the changes to their drains' clocks.
func (l *Loop) endDrains(d *Decision) {
	l.drains.mu.Lock()
	defer l.drains.mu.Unlock()
	for ref, replicas := range d.Replicas {
		for i := range replicas {
			r := &replicas[i]
			if !r.AwaitsDrain {
				continue
			}
			drain, _ := drainOf(ref, r) // A replica that awaits its drain is always draining.
			progress := l.drains.progress[drain]
			if progress.done {
				d.Drained = append(d.Drained, drain)
				continue
			}

			deadline := deadlineOf(r, progress.began)
			if r.ScaledDown {
				deadline = l.runDrainClock(d, drain, r)
			}
			switch {
			case deadline.IsZero():
			case d.Now.Before(deadline):
				l.PassAgainIn(deadline.Sub(d.Now))
			default:
				d.Drained = append(d.Drained, drain)
			}
		}
	}
}

// deadlineOf gives the end of a drain that has had a limit since it began.
func deadlineOf(r *model.Replica, began time.Time) time.Time {
	deadline := cmp.Or(r.DrainDeadline, began.Add(r.CallTimeout))
	// The calls of a replica that gives way have had their time since it began to do so.
	sinceGivingWay := r.Parking.Since.Add(r.CallTimeout)
	if r.Parking.State == model.Draining && sinceGivingWay.Before(deadline) {
		return sinceGivingWay
	}
	return deadline
}

// runDrainClock starts or resets the clock of a replica that was scaled down. It gives the drain's deadline, which is zero
// while nothing waits for the drain. It is called with the drains' lock held.
func (l *Loop) runDrainClock(d *Decision, drain Drain, r *model.Replica) (deadline time.Time) {
	// No event announces that a router has stopped answering, or that a waiting caller has left.
	l.PassAgainIn(recheckDrainEvery)

	name := fleet.ReplicaRef{Function: drain.Function, Name: drain.Name}
	progress := l.drains.progress[drain]
	if !slices.Contains(d.AwaitedDrains, name) {
		// The clock runs on through a pause, so that a caller who gives up and tries again gets the room in the end.
		resetAfter := max(r.CallTimeout, recheckDrainEvery)
		if !r.DrainAwaitedSince.IsZero() && d.Now.Sub(progress.lastAwaited) >= resetAfter {
			d.DrainClocks = append(d.DrainClocks, DrainClock{ReplicaRef: name})
		}
		return time.Time{}
	}

	progress.lastAwaited = d.Now
	l.drains.progress[drain] = progress
	if r.DrainAwaitedSince.IsZero() {
		d.DrainClocks = append(d.DrainClocks, DrainClock{ReplicaRef: name, AwaitedSince: d.Now})
	}
	return cmp.Or(r.DrainAwaitedSince, d.Now).Add(r.CallTimeout)
}
