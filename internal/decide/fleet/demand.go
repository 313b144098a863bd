package fleet

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// demand is a function's calls at all routers together.
type demand struct {
	// waiting counts the calls in the routers' queues, and inflight the calls that replicas are serving.
	waiting, inflight int
	// slots is how many calls one replica takes at once. It is 0 if no limit is known.
	slots int
	// oldestWait is how long the oldest queued call has waited.
	oldestWait time.Duration
	// routerSilent says that a router does not answer, so no replica can be known to be idle or to have drained.
	routerSilent bool
}

func sumLoads(loads []model.Load) demand {
	var sum demand
	for i := range loads {
		load := &loads[i]
		sum.waiting += load.Waiting
		sum.inflight += load.Inflight
		sum.slots = max(sum.slots, load.Slots)
		sum.oldestWait = max(sum.oldestWait, load.OldestWait)
		sum.routerSilent = sum.routerSilent || load.RouterUnreachable
	}
	return sum
}

// hasCalls tells whether any call is queued or in flight.
func (d *demand) hasCalls() bool { return d.waiting+d.inflight > 0 }

// awakeFor gives how long one of the function's replicas has been able to take calls, since its start or its last wake.
func (in *input) awakeFor(replica *model.Replica) time.Duration {
	return min(in.now.Sub(replica.ReadySince), in.now.Sub(replica.Parking.Since))
}

// idleFor gives how long one of the function's replicas has been awake without a call.
// No replica counts as idle while calls wait for the function, or while a router does not answer.
func (in *input) idleFor(replica *model.Replica) time.Duration {
	if in.demand.waiting > 0 || in.demand.routerSilent {
		return 0
	}
	idle := in.awakeFor(replica)
	for i := range in.spec.Loads {
		if sinceLastCall, used := in.spec.Loads[i].Idle[replica.ID]; used {
			idle = min(idle, sinceLastCall)
		}
	}
	return idle
}
