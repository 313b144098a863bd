package fleet

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// defragment is the last resort of phase 6 of Step, preempt. It clears a GPU for a function's minimum when the replicas
// in the way are other functions' last ones, which cannot simply be preempted. Those functions first get replicas on
// other GPUs, in the room of extra replicas. Once these are ready, the replicas on this GPU have become extra
// themselves, and a later step preempts them.
func (p *preemptor) defragment(f *functionState) bool {
	if !f.belowMinimum() || f.prewarmedAndUnused() {
		return false
	}
	for _, uuid := range p.gpusToDefragment() {
		movers := p.functionsToMove(f, uuid)
		if len(movers) == 0 {
			continue
		}
		for _, mover := range movers {
			p.startElsewhere(mover, model.GPUList{uuid})
		}
		f.request.promised++
		f.request.closed = true
		f.request.whyWaiting = function.WaitsForRelocation
		return true
	}
	return false
}

// gpusToDefragment lists the GPUs that have a replica which might be preempted, or might become so by a move. A function
// whose only extra replica was stopped for a move has none that could be preempted, and its move must still go on.
func (p *preemptor) gpusToDefragment() (uuids []string) {
	if p.defragmentable != nil {
		return p.defragmentable
	}
	uuids = []string{}
	for _, onGPU := range p.candidatesByGPU() {
		uuids = append(uuids, onGPU.uuid)
	}
	for _, f := range p.functions {
		if !canMove(f) || f.givesWay() || len(f.replicas.Current) != f.minimum {
			continue
		}
		for i := range f.replicas.Current {
			if replica := &f.replicas.Current[i]; staysOnGPU(replica) {
				uuids = append(uuids, replica.Booking.GPUs...)
			}
		}
	}
	slices.Sort(uuids)
	p.defragmentable = slices.Compact(uuids)
	return p.defragmentable
}

// functionsToMove lists the functions that must move a replica off a GPU for f's next replica to fit there. It lists
// none if that replica would still not fit, or if the moved replicas would not fit elsewhere.
// It tries the moves in the Later ledger, and leaves that as it was.
func (p *preemptor) functionsToMove(f *functionState, uuid string) (movers []*functionState) {
	later := p.room.Later
	var (
		released, booked []model.Booking
		toRelocate       []placement.Want
	)
	defer func() {
		for _, booking := range booked {
			later.Release(booking)
		}
		for _, booking := range released {
			later.Book(booking)
		}
	}()

	for _, other := range p.functions {
		if other == f || !canMove(other) || p.readyOnSetClearedBefore(f, other) > 0 {
			continue
		}
		// Take away the function's replicas on this GPU, and its replicas elsewhere that exceed its minimum.
		here, elsewhere, readyElsewhere := 0, 0, 0
		for i := range other.replicas.Current {
			replica := &other.replicas.Current[i]
			if replica.Booking == nil || other.actions.stops(replica) {
				continue
			}
			if replica.Booking.GPUs.Has(uuid) {
				here++
			} else {
				elsewhere++
				if replica.Phase == model.Ready {
					readyElsewhere++
				}
				if elsewhere <= other.minimum {
					continue
				}
			}
			later.Release(*replica.Booking)
			released = append(released, *replica.Booking)
		}
		mustMove := min(other.minimum-readyElsewhere, here)
		if mustMove <= 0 {
			continue
		}
		movers = append(movers, other)
		// A replica that is already starting on another GPU has its room, and needs no more.
		startingElsewhere := elsewhere - readyElsewhere
		for range mustMove - startingElsewhere {
			toRelocate = append(toRelocate, p.room.want(other, other.request.version, model.GPUList{uuid}))
		}
	}

	for _, want := range toRelocate {
		booking, found := later.Find(want)
		if !found {
			return nil
		}
		later.Book(booking)
		booked = append(booked, booking)
	}
	if !later.Fits(uuid, p.room.want(f, f.request.version, anyGPU)) {
		return nil
	}
	return movers
}

// canMove tells whether a function's replicas may be moved to other GPUs. The function must want extra replicas, be able
// to start new ones, and not be in an update.
func canMove(f *functionState) bool {
	spec := f.spec
	return f.minimum != spec.Replicas && spec.Slice != nil && len(f.replicas.Old) == 0 &&
		spec.Backoff.Reason == "" && spec.WhyInvalid == "" && f.update.Failure == ""
}

// startElsewhere gets a function one more replica on GPUs other than those to avoid, unless one is already on its way.
// That replica may preempt as if it were part of the function's minimum.
func (p *preemptor) startElsewhere(f *functionState, avoid model.GPUList) {
	isStartingElsewhere := func(replica model.Replica) bool {
		return replica.Phase == model.Starting && replica.Booking != nil && !replica.Booking.GPUs.Overlaps(avoid)
	}
	if len(f.actions.start) > 0 || f.request.promised > 0 || slices.ContainsFunc(f.replicas.Current, isStartingElsewhere) {
		return
	}
	if len(f.request.waiting) == 0 {
		// The function has all the replicas that it wants. An extra one is stopped, so that a later step can start one.
		// One that is in the way goes first, since another may be the very replica that an earlier step has moved.
		for _, replica := range slices.Backward(f.replicas.Current) {
			inTheWay := staysOnGPU(&replica) && replica.Booking.GPUs.Overlaps(avoid) && !f.actions.stops(&replica)
			if inTheWay && keepsMinimumWithout(f, &replica, 0) {
				p.room.stop(f, replica)
				return
			}
		}
		if extras := extraReplicas(f); len(extras) > 0 {
			p.room.stop(f, extras[len(extras)-1])
		}
		return
	}
	if p.room.start(f, &f.request, avoid) {
		return
	}
	if p.room.promiseFreedRoom(f, avoid) {
		return
	}
	if mayPreempt(f) {
		p.preempt(&preemption{requester: f, want: p.room.want(f, f.request.version, avoid), forMinimum: true})
	}
}
