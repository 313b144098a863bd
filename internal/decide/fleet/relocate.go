package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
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
	// replacing says that the function is replacing replicas for a reason of its own, such as an update. A move would undo that.
	replacing bool
	// destination is set for the blocker whose replacement is the first to start, and has that replacement's GPUs.
	destination model.GPUList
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
		blockers[i].count(gpus)
	}
	return blockers
}

// count works out what the function must do to leave the GPUs.
func (b *blocker) count(gpus model.GPUList) {
	f := b.owner
	var newest *model.Replica
	elsewhere, readyElsewhere, updating := 0, 0, f.spec.Previous != nil
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if !staysOnGPU(replica) {
			continue
		}
		updating = updating || replica.Revision != f.spec.Revision
		if newest == nil || rollout.CompareAge(newest, replica) < 0 {
			newest = replica
		}
		if replica.Booking.GPUs.Overlaps(gpus) {
			continue
		}
		elsewhere++
		if replica.Phase == model.Ready {
			readyElsewhere++
		}
	}
	surplus := max(elsewhere+len(b.here)-f.spec.Replicas, 0)
	if updating || surplus > 0 && newest.Booking.GPUs.Overlaps(gpus) {
		b.toLeave, b.replacing = len(b.here), true
		return
	}
	b.toLeave = min(max(f.minimum-readyElsewhere, 0), len(b.here))
	b.toStart = max(f.minimum-elsewhere, 0)
	b.replaced = min(surplus, len(b.here))
}

// yieldsTo tells whether the other phases can free a replica's room for function f, whatever its function's minimum.
func yieldsTo(f *functionState, c candidate) bool {
	switch {
	case !staysOnGPU(c.Replica):
		return true
	case c.owner == f && versionToRun(f) == f.spec.Previous:
		return c.Revision == f.spec.Revision // The previous version replaces only the failed one.
	case c.owner == f:
		return c.Revision != f.spec.Revision
	case c.owner.isTemporaryCopy(), c.owner.prewarmedAndUnused():
		return true
	}
	// A pinned function may not take the room into which a parked replica wakes.
	return c.Booking.GivesWay && (f.givesWay() || !c.Booking.Parkable)
}

// canMoveFor tells whether the replicas may be moved for a replica on several GPUs. They must take fewer GPUs than that,
// so that no two functions move each other in a loop.
func (b *blocker) canMoveFor(want *placement.Want) bool {
	spec := b.owner.spec
	if spec.Slice == nil || spec.Slice.GPUs() >= want.Count || spec.Slice.UUID != "" || spec.Slice.Tags.Affinity != "" {
		return false
	}
	return !b.replacing && !staysUnloaded(b.owner) && spec.Backoff.Reason == "" && spec.WhyInvalid == ""
}

// couldFree tells whether the wanted replica would fit on a set once its blockers had moved, and whether they all would
// fit elsewhere: in free room, or else in that of extra replicas. It sorts the blockers, the largest first, and records
// where the first replacement goes. The ledger is left as it was.
func (p *setPlanner) couldFree(gpus model.GPUList, blockers []blocker, want placement.Want) bool {
	slices.SortStableFunc(blockers, func(a, b blocker) int {
		return cmp.Or(cmp.Compare(p.room.weight(b.here[0].Booking), p.room.weight(a.here[0].Booking)), byAge(a.owner, b.owner))
	})
	avoid := slices.AppendSeq(slices.Clone(gpus), maps.Keys(p.room.reserved))
	if p.fitElsewhere(blockers, avoid) {
		return p.fitsOnceEmpty(gpus, want)
	}
	extras := p.extrasOutside(gpus)
	for _, booking := range extras {
		p.ledger.Release(booking)
		defer p.ledger.Book(booking)
	}
	return len(extras) > 0 && p.fitElsewhere(blockers, avoid) && p.fitsOnceEmpty(gpus, want)
}

func (p *setPlanner) fitElsewhere(blockers []blocker, avoid model.GPUList) bool {
	placed := 0
	for i := range blockers {
		b := &blockers[i]
		for range b.toStart {
			booking, found := p.ledger.Find(p.room.want(b.owner, &b.owner.spec.Version, avoid))
			if !found {
				return false
			}
			if placed == 0 {
				b.destination = booking.GPUs
			}
			placed++
			p.ledger.Book(booking)
			defer p.ledger.Release(booking)
		}
	}
	return true
}

// extrasOutside lists the bookings that pinned functions could spare and still have their minimum ready outside a set.
func (p *setPlanner) extrasOutside(gpus model.GPUList) (extras []model.Booking) {
	for _, f := range p.withExtras {
		kept := 0
		for _, phase := range []model.Phase{model.Ready, model.Starting} {
			for i := range f.replicas.all {
				replica := &f.replicas.all[i]
				switch {
				case replica.Phase != phase || !staysOnGPU(replica) || replica.Booking.GPUs.Overlaps(gpus):
				case kept < f.minimum:
					kept++
				default:
					extras = append(extras, *replica.Booking)
				}
			}
		}
	}
	return extras
}

// move is a function's part in freeing a set of GPUs for another function.
//
// Each step starts only the first of the replacements that are still needed, and exactly where the planner has put it.
// In any other order a small one might take the only room for a large one, and the moves would be called off halfway.
type move struct {
	// destination has the GPUs of the replacement that starts in this step, if that is one of this function's.
	destination model.GPUList
	// lacksReplacement says that the function has yet to start a replacement.
	lacksReplacement bool
}

// markToRelocate marks the blockers' replicas that are to be replaced, and lists the functions whose replacements are
// not ready yet. A replica whose replacement is ready is marked too, or else the replacement would be the one to stop.
func markToRelocate(blockers []blocker) (movers []*functionState) {
	for _, b := range blockers {
		if b.owner.move != nil {
			continue // Its surplus replica replaces one on the set of an older function.
		}
		for _, replica := range b.here[:max(b.toLeave, b.replaced)] {
			replica.NeedsRelocation = true
		}
		if b.toLeave > 0 {
			b.owner.move = &move{destination: b.destination, lacksReplacement: b.toStart > 0}
			movers = append(movers, b.owner)
		}
	}
	return movers
}

// limit is part of the compare phase. It keeps the request of a function that is being moved to its part in the moves.
func (m *move) limit(req *request) {
	req.replaceable = nil // A replica that is moved for another function's sake serves until its replacement is ready.
	switch {
	case m.destination != nil:
		req.waiting = req.waiting[:min(len(req.waiting), 1)]
	case m.lacksReplacement:
		req.waiting = nil
	}
}

// awaitsMoves tells whether other functions' replicas are being moved for the function's next replica.
func (f *functionState) awaitsMoves() bool {
	return f.reservation != nil && len(f.reservation.movers) > 0 && !f.reservation.granted
}

// relocate is part of the preempt phase. It starts the next replacement of a replica that is moved for a function.
func (p *preemptor) relocate(f *functionState) {
	for _, mover := range f.reservation.movers {
		if mover.move.destination != nil && len(mover.request.waiting) > 0 {
			p.startElsewhere(mover, f.reservation.gpus)
		}
	}
	f.request.promised++
	f.request.closed = true
	f.request.whyWaiting = function.WaitsForRelocation
}
