package fleet

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// This file moves pinned replicas off a reserved set of GPUs. A replica serves until its replacement is ready elsewhere.

// blocker is a function with replicas on a set of GPUs that do not simply give way to the replica that needs the set.
type blocker struct {
	owner *functionState
	here  []*model.Replica
	// toLeave is how many of those replicas the function needs for its minimum. The others can be preempted.
	toLeave int
	// toStart is how many replicas the function must still start elsewhere to have its minimum there.
	toStart int
	// replaced is how many of the replicas here have a replacement already, as the function has more than it wants.
	replaced int
}

// blockers lists the functions that are in the way of f's next replica on some GPUs.
func (p *setPlanner) blockers(f *functionState, gpus model.GPUList) (blockers []blocker) {
	for _, c := range p.replicasOn(gpus) {
		if yieldsTo(f, c) {
			continue
		}
		i := slices.IndexFunc(blockers, func(b blocker) bool { return b.owner == c.owner })
		if i < 0 {
			i = len(blockers)
			blockers = append(blockers, blocker{owner: c.owner})
		}
		blockers[i].here = append(blockers[i].here, c.Replica)
	}
	for i := range blockers {
		b := &blockers[i]
		elsewhere, readyElsewhere := 0, 0
		for j := range b.owner.replicas.all {
			if replica := &b.owner.replicas.all[j]; staysOnGPU(replica) && !replica.Booking.GPUs.Overlaps(gpus) {
				elsewhere++
				if replica.Phase == model.Ready {
					readyElsewhere++
				}
			}
		}
		b.toLeave = min(max(b.owner.minimum-readyElsewhere, 0), len(b.here))
		b.toStart = max(b.owner.minimum-elsewhere, 0)
		b.replaced = min(max(elsewhere+len(b.here)-b.owner.spec.Replicas, 0), len(b.here))
	}
	return blockers
}

// yieldsTo tells whether the other phases can free a replica's room for function f, whatever its function's minimum.
func yieldsTo(f *functionState, c candidate) bool {
	switch {
	case !staysOnGPU(c.Replica):
		return true
	case c.owner == f:
		return c.Revision != versionToRun(f).Revision
	case c.owner.isTemporaryCopy(), c.owner.prewarmedAndUnused():
		return true
	}
	// A pinned function may not take the room into which a parked replica wakes.
	return c.Booking.GivesWay && (f.givesWay() || !c.Booking.Parkable)
}

// canMoveFor tells whether a function's replicas may be moved for a replica on several GPUs. They must take fewer GPUs
// than that, so that no two functions move each other in a loop.
func canMoveFor(f *functionState, want *placement.Want) bool {
	spec := f.spec
	if spec.Slice == nil || spec.Slice.GPUs() >= want.Count || spec.Slice.UUID != "" || spec.Slice.Tags.Affinity != "" {
		return false
	}
	updating := spec.Previous != nil || slices.ContainsFunc(f.replicas.all, func(replica model.Replica) bool {
		return replica.Revision != spec.Revision && isActive(&replica)
	})
	return !f.givesWay() && !updating && spec.Backoff.Reason == "" && spec.WhyInvalid == ""
}

// couldFree tells whether the wanted replica would fit on a set once its blockers had moved, and whether they all would
// fit elsewhere, if need be in the room of extra replicas. It leaves the ledger as it was.
func (p *setPlanner) couldFree(gpus model.GPUList, blockers []blocker, want placement.Want) bool {
	if !slices.ContainsFunc(blockers, func(b blocker) bool { return b.toStart > 0 }) {
		return p.fitsOnceEmpty(gpus, want)
	}
	for _, booking := range p.extrasOutside(gpus) {
		p.ledger.Release(booking)
		defer p.ledger.Book(booking)
	}
	avoid := slices.AppendSeq(slices.Clone(gpus), maps.Keys(p.room.reserved))
	for _, b := range blockers {
		for range b.toStart {
			booking, found := p.ledger.Find(p.room.want(b.owner, &b.owner.spec.Version, avoid))
			if !found {
				return false
			}
			p.ledger.Book(booking)
			defer p.ledger.Release(booking)
		}
	}
	return p.fitsOnceEmpty(gpus, want)
}

// extrasOutside lists the bookings that pinned functions could spare and still have their minimum ready outside a set.
func (p *setPlanner) extrasOutside(gpus model.GPUList) (extras []model.Booking) {
	for _, f := range p.withExtras {
		ready := 0
		for i := range f.replicas.all {
			replica := &f.replicas.all[i]
			if !staysOnGPU(replica) || replica.Phase != model.Ready || replica.Booking.GPUs.Overlaps(gpus) {
				continue
			}
			if ready++; ready > f.minimum {
				extras = append(extras, *replica.Booking)
			}
		}
	}
	return extras
}

// markToRelocate marks the blockers' replicas that are to be replaced, and lists the functions whose replacements are
// not ready yet. A replica whose replacement is ready is marked too, or else the replacement would be the one to stop.
func markToRelocate(blockers []blocker) (movers []*functionState) {
	for _, b := range blockers {
		for _, replica := range b.here[:max(b.toLeave, b.replaced)] {
			replica.NeedsRelocation = true
		}
		if b.toLeave > 0 {
			b.owner.isMoving = true
			movers = append(movers, b.owner)
		}
	}
	return movers
}

// awaitsMoves tells whether other functions' replicas are being moved for the function's next replica.
func (f *functionState) awaitsMoves() bool {
	return f.reservation != nil && len(f.reservation.movers) > 0 && !f.reservation.granted
}

// relocate is part of the preempt phase. It starts the replacements of the replicas that are moved for a function.
func (p *preemptor) relocate(f *functionState) {
	for _, mover := range f.reservation.movers {
		p.startElsewhere(mover, f.reservation.gpus)
	}
	f.request.promised++
	f.request.closed = true
	f.request.whyWaiting = function.WaitsForRelocation
}
