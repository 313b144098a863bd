package fleet

import (
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// A function is in use for inUseAfterCall after any call, and for inUseAfterCalls if that call was one of several.
const inUseAfterCall, inUseAfterCalls = 5 * time.Second, 15 * time.Second

// demand is a function's calls at all routers together.
type demand struct {
	// waiting counts the calls in the routers' queues, and inflight the calls that replicas are serving.
	waiting, inflight int
	// silent counts the open connections that carry no messages. They are not among inflight.
	silent int
	// slots is how many calls one replica takes at once. It is 0 if no limit is known.
	slots int
	// oldestWait is how long the oldest queued call has waited.
	oldestWait time.Duration
	// waits has the oldest wait of each priority in each router's queue.
	waits []model.PriorityWait
	// priority is the highest priority among the calls that wait, are in flight or have just ended. It is 0 if there are none.
	priority int
	// sinceServed is the time since a call last ended on a replica. It is the longest possible duration if none has.
	sinceServed time.Duration
	// callTime estimates how much longer the calls in flight will take. It is the age of the oldest of them, since a call
	// that has run long tends to run on, or the function's mean call time if that is more.
	callTime time.Duration
	// quiet is the time since the last call. It is the longest possible duration if no router has had one.
	quiet      time.Duration
	popularity model.Popularity
	// routerSilent says that a router does not answer, so no replica can be known to be idle or to have drained.
	routerSilent bool
}

func sumLoads(loads []model.Load) demand {
	sum := demand{quiet: model.QuietFor(loads)}
	sum.addPriorities(loads)
	for i := range loads {
		load := &loads[i]
		sum.waiting += load.Waiting
		sum.inflight += load.Inflight - load.Silent
		sum.silent += load.Silent
		sum.slots = max(sum.slots, load.Slots)
		sum.oldestWait = max(sum.oldestWait, load.OldestWait)
		sum.popularity.Long += load.Popularity.Long
		sum.popularity.Short += load.Popularity.Short
		sum.routerSilent = sum.routerSilent || load.RouterUnreachable
		if load.Inflight > load.Silent {
			mean := time.Duration(load.InflightSeconds / (load.Served + 1) * float64(time.Second))
			sum.callTime = max(sum.callTime, load.LongestCall, mean)
		}
	}
	return sum
}

// hasCalls tells whether any call is queued or in flight.
func (d *demand) hasCalls() bool { return d.waiting+d.inflight > 0 }

// callRate says how much a function is called, for comparing it with others. It adds the two windows' rates, so that both
// a model that is always popular and one that is in a session rank high.
func (d *demand) callRate() float64 { return d.popularity.Long + d.popularity.Short }

// isInUse tells whether a function is being called, as far as the routers can tell. They forget all when they restart. A
// function that was in use then keeps that standing until it has been loaded for a while without a call.
func isInUse(f *functionState) bool {
	d := &f.demand
	severalCalls := d.popularity.Short > model.Popularity{}.WithCall().Short
	switch {
	case d.hasCalls(), d.quiet < inUseAfterCall, d.quiet < inUseAfterCalls && severalCalls:
		return true
	case d.quiet != math.MaxInt64 || !f.spec.Residency.InUse:
		return false
	}
	for i := range f.replicas.all {
		if replica := &f.replicas.all[i]; replica.Phase == model.Ready {
			return f.now.Sub(replica.ReadySince) < inUseAfterCalls
		}
	}
	return !f.spec.Residency.Unloaded
}

// awakeFor gives how long one of the function's replicas has been able to take calls, since its start or its last wake.
func (in *input) awakeFor(replica *model.Replica) time.Duration {
	return min(in.now.Sub(replica.ReadySince), in.now.Sub(replica.Parking.Woke))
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
