package fleet

import (
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
)

// This file decides which drains may last as long as their calls do. Those are the drains of the replicas that the
// autoscaler has scaled away, for as long as nothing waits for the replica to go.

// routerLag is how long after a drain began a router whose cache is behind may still have given the replica a call.
const routerLag = 5 * time.Second

// roomWait is a replica that waits for room on its GPUs, which it needs in order to start, to wake or to grow.
type roomWait struct {
	// booked is what the Later ledger has for the replica, if anything, and needed is the booking that it waits for.
	booked, needed model.Booking
}

// markScaledDown marks those of a function's unwanted replicas that go only because the autoscaler wants fewer.
func markScaledDown(f *functionState) {
	for i := range f.replicas.Unwanted {
		replica := &f.replicas.Unwanted[i]
		serving := replica.Phase == model.Ready && replica.Parking.State == model.Awake
		replica.ScaledDown = f.spec.ScaledDown && serving && !replica.NeedsRelocation && !mustGo(f, replica)
	}
}

// mustGo tells whether a replica would have to stop whatever the autoscaler wanted: it is of an outdated version or of a
// deleted function, it has a fault, or a user has scaled its function to zero.
func mustGo(f *functionState, replica *model.Replica) bool {
	spec := f.spec
	standsInForFailedUpdate := f.update.FailedRevision != "" && replica.Revision == spec.ReadyRevision
	outdated := replica.Revision != spec.Revision && !standsInForFailedUpdate && spec.WhyInvalid == ""
	return outdated || replica.Displaced || replica.Lost || spec.Replicas == 0 && !spec.ScaledDown
}

// awaitedDrains is part of the report phase. It lists the draining replicas that were scaled down, and that something now
// waits for. The others are booked in the Later ledger again, since they may stay, so no phase may follow this one.
func awaitedDrains(functions, deleted []*functionState, room *room) (awaited []ReplicaRef) {
	for _, f := range slices.Concat(functions, deleted) {
		for i := range f.replicas.all {
			replica := &f.replicas.all[i]
			if !replica.ScaledDown || !replica.AwaitsDrain {
				continue
			}
			if isDrainAwaited(f, replica, functions, room) {
				awaited = append(awaited, ReplicaRef{Function: f.spec.Ref, Name: replica.Name})
			} else if replica.Booking != nil {
				room.Later.Book(*replica.Booking)
			}
		}
	}
	return awaited
}

func isDrainAwaited(f *functionState, replica *model.Replica, functions []*functionState, room *room) bool {
	// A router that does not answer never confirms a drain. The drain still needs no limit while a router that does answer
	// has a call which is old enough to be on this replica.
	onlySilentRouterLeft := f.demand.routerSilent && f.demand.callTime+routerLag < replica.DrainingFor
	// A function replaces none of its replicas in place while another of them is stopping.
	delaysReplacement := f.request.promised > 0 && len(f.replicas.Old) > 0
	if mustGo(f, replica) || onlySilentRouterLeft || delaysReplacement || hasUnboundPod(f, replica) || room.isAwaited(replica) {
		return true
	}
	return slices.ContainsFunc(functions, func(other *functionState) bool {
		return waitsForNode(other, replica) || waitsForHostMemory(other, replica, room.Now)
	})
}

// isAwaited tells whether a replica that waits for room could not have it if a stopping replica stayed.
func (r *room) isAwaited(stopping *model.Replica) bool {
	if stopping.Booking == nil || len(r.waits) == 0 {
		return false
	}
	held := *stopping.Booking
	r.Later.Book(held)
	defer r.Later.Release(held)
	return slices.ContainsFunc(r.waits, func(wait roomWait) bool {
		if !wait.needed.GPUs.Overlaps(held.GPUs) {
			// Replicas with the same affinity tag may not be on different GPUs.
			return held.Tags.Affinity != "" && held.Tags.Affinity == wait.needed.Tags.Affinity
		}
		return !mayShareGPU(&held, &wait.needed) || !r.Later.AllowsChange(wait.booked, wait.needed) || r.Later.Overbooked(held)
	})
}

// mayShareGPU tells whether the modes and tags of two bookings allow them on one GPU.
func mayShareGPU(a, b *model.Booking) bool {
	keptApart := a.Tags.AntiAffinity != "" && a.Tags.AntiAffinity == b.Tags.AntiAffinity
	return a.Mode == b.Mode && a.Tags.Exclusion == b.Tags.Exclusion && !keptApart
}

// hasUnboundPod tells whether Kubernetes' scheduler finds no node for a pod of a stopping pod's own function. That pod may
// lack only the CPU or memory that the stopping pod has.
func hasUnboundPod(f *functionState, stopping *model.Replica) bool {
	return stopping.Node != "" && slices.ContainsFunc(f.replicas.Current, func(replica model.Replica) bool {
		return replica.Node == "" && replica.Problem != ""
	})
}

// waitsForNode tells whether a function lacks a replica that may need what a stopping replica holds of its node: a
// volume, or the CPU and memory for lack of which Kubernetes' scheduler has refused the node.
func waitsForNode(f *functionState, stopping *model.Replica) bool {
	req := reportedRequest(f)
	if len(req.waiting) == 0 || req.version == nil {
		return false
	}
	isHeld := func(volume string) bool { return slices.Contains(stopping.SingleNodeVolumes, volume) }
	return req.version.SchedulerRefusals[stopping.Node] != "" || slices.ContainsFunc(req.version.SingleNodeVolumes, isHeld)
}

// waitsForHostMemory tells whether a function has a drained replica that cannot be parked yet, on the node on which a
// stopping replica keeps host memory.
func waitsForHostMemory(f *functionState, stopping *model.Replica, ledger *placement.Ledger) bool {
	if stopping.Booking == nil || !stopping.UsesHostMemory() {
		return false
	}
	return slices.ContainsFunc(f.replicas.all, func(replica model.Replica) bool {
		readyToPark := isActive(&replica) && replica.Parking.State == model.Draining && replica.Drained && replica.Booking.Parked
		return readyToPark && nodeOf(replica.Booking, ledger) == nodeOf(stopping.Booking, ledger)
	})
}
