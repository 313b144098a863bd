package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file keeps a replica on several GPUs from starving. Such a replica needs all its GPUs free at the same moment,
// which pinned replicas that come and go might never allow. So a set of GPUs is reserved for it, and the pinned replicas
// there are moved away or waited for. No reservation is stored. Each step chooses the set that is cheapest to free, which
// is the same set as before, because a reserved set takes no newcomer and each move makes it cheaper.

// reservation is a set of GPUs that takes no replica which its owner could not get rid of again. Replicas that give way
// may still use the GPUs meanwhile.
type reservation struct {
	owner *functionState
	gpus  model.GPUList
	// movers are the functions that must get a replica ready elsewhere before the GPUs can be freed.
	movers []*functionState
	// precedesMoves says that any replicas which are being moved are moved for a younger function than the owner.
	precedesMoves bool
	// granted says that the owner has been given room in this step, and so needs the reservation no longer.
	granted bool
}

// keepsOut tells whether the next replica of a function must stay off the reserved GPUs.
func (r *reservation) keepsOut(f *functionState) bool {
	switch {
	case f.move != nil:
		// The planner has kept the destination off the sets of older functions, and it may be on a younger one's.
		return f.move.destination == nil
	case f == r.owner, r.granted, f.isTemporaryCopy():
		return false
	case f.givesWay() && (r.owner.givesWay() || !f.parks()):
		return false
	case r.owner.givesWay() && isAwaited(f) && !hasTurnBefore(r.owner, f):
		return false // Otherwise the owner would be unloaded for these calls, and then keep them out of the room.
	case !f.belowMinimum():
		// An extra replica can be preempted, but it would be as soon as it had started.
		return len(r.movers) > 0 || isAwaited(r.owner)
	}
	// A function that has run may replace its replicas, as in an update or after the loss of a node.
	replaces := f.spec.ReadyRevision != "" && (f.spec.ScaledAt.IsZero() || f.spec.ReadyRevision != f.spec.Revision)
	return byAge(r.owner, f) < 0 && !replaces
}

// endReservation is called when a function is given room. A smaller booking, of its previous version, ends nothing.
func (f *functionState) endReservation(given *model.Booking) {
	if f.reservation != nil && len(given.GPUs) == len(f.reservation.gpus) {
		f.reservation.granted = true
	}
}

// isReserved tells whether one of the GPUs is reserved for a replica on several GPUs.
func (r *room) isReserved(gpus model.GPUList) bool {
	return slices.ContainsFunc(gpus, func(uuid string) bool { return r.reserved[uuid] != nil })
}

// isClearedBefore tells whether one of the GPUs is in a reserved set whose owner goes before function f. The set was
// chosen on the assumption that its replicas can be preempted, so f must not count on those staying.
func (r *room) isClearedBefore(f *functionState, gpus model.GPUList) bool {
	precedesMoves := f.reservation != nil && f.reservation.precedesMoves
	return slices.ContainsFunc(gpus, func(uuid string) bool {
		reserved := r.reserved[uuid]
		return reserved != nil && (reserved.keepsOut(f) || len(reserved.movers) > 0 && !precedesMoves)
	})
}

// keptFor gives the name of the function whose reservation keeps a function off a GPU, or "".
func (r *room) keptFor(uuid string, f *functionState) string {
	if reserved := r.reserved[uuid]; reserved != nil && reserved.keepsOut(f) {
		return reserved.owner.nameFor(f)
	}
	return ""
}

// reserveSets is the end of phase 1 of Step. It reserves a set of GPUs for each function that lacks a replica on several
// GPUs for its minimum, the oldest function first. A function gets a whole set or nothing, and no two sets overlap.
//
// It changes the room's reservations, and marks the replicas that are to move as NeedsRelocation.
func reserveSets(functions []*functionState, room *room, gpus []model.GPU) {
	var planner *setPlanner
	for _, f := range functions {
		version := versionThatLacksASet(f)
		if version == nil {
			continue
		}
		if planner == nil {
			planner = newSetPlanner(functions, room, gpus)
			room.reserved = map[string]*reservation{}
		}
		planner.reserve(f, version)
	}
}

// versionToRun gives the wanted version, or the previous one if the wanted one has been given up or is being prepared.
func versionToRun(f *functionState) *Version {
	if f.spec.Previous != nil && f.update.FailedRevision == f.spec.Revision || isUpdateBeingPrepared(f) {
		return f.spec.Previous
	}
	return &f.spec.Version
}

// versionThatLacksASet gives the version of a function that is short of its minimum and takes several GPUs, or nil.
func versionThatLacksASet(f *functionState) *Version {
	version := versionToRun(f)
	if version.Slice == nil || version.Slice.Count < 2 || version.Backoff.Reason != "" || f.spec.WhyInvalid != "" || staysUnloaded(f) {
		return nil
	}
	existing := 0
	for i := range f.replicas.all {
		if replica := &f.replicas.all[i]; replica.Revision == version.Revision && staysOnGPU(replica) {
			existing++
		}
	}
	if existing >= f.minimum {
		return nil
	}
	return version
}

// staysOnGPU tells whether a replica has a booking, and nothing but a decision would end it.
func staysOnGPU(replica *model.Replica) bool {
	return replica.Booking != nil && isActive(replica) && !replica.Lost && !replica.Displaced
}

// setPlanner finds the sets of GPUs that could be freed.
type setPlanner struct {
	room *room
	// ledger has the bookings of the replicas that are not stopping. Moves are tried out in it.
	ledger *placement.Ledger
	// byGPU lists the replicas on each GPU.
	byGPU map[string][]candidate
	// withExtras are the pinned functions that want more replicas than their minimum.
	withExtras []*functionState
	// anyMoves says that replicas are being moved for some function. Those for the next one would count on the same room.
	anyMoves bool
}

func newSetPlanner(functions []*functionState, room *room, gpus []model.GPU) *setPlanner {
	p := &setPlanner{room: room, ledger: placement.NewLedger(gpus), byGPU: map[string][]candidate{}}
	for _, f := range functions {
		if f.spec.Extra > 0 && !f.givesWay() {
			p.withExtras = append(p.withExtras, f)
		}
		for i := range f.replicas.all {
			if replica := &f.replicas.all[i]; replica.Booking != nil && isActive(replica) && !f.actions.stops(replica) {
				p.ledger.Book(*replica.Booking)
				for _, uuid := range replica.Booking.GPUs {
					p.byGPU[uuid] = append(p.byGPU[uuid], candidate{Replica: replica, owner: f})
				}
			}
		}
	}
	return p
}

// reserve reserves the set that takes the fewest moves to free. If no set can be freed now, it reserves one on which only
// younger functions are in the way, since those have overtaken f. While older ones are in the way of every set, a
// reservation would only leave GPUs idle, so there is none.
func (p *setPlanner) reserve(f *functionState, version *Version) {
	want := p.room.want(f, version, anyGPU)
	if gpus, blockers := p.cheapestToFree(f, want); gpus != nil {
		p.add(&reservation{owner: f, gpus: gpus, movers: markToRelocate(blockers)})
		return
	}
	isYounger := func(b blocker) bool { return byAge(f, b.owner) < 0 }
	for gpus, blockers := range p.sets(f, want, isYounger, compareWaits) {
		if p.fitsOnceEmpty(gpus, want) {
			// A move for a younger function may be what has made this set eligible. It must end, or it would begin again.
			markToRelocate(slices.DeleteFunc(blockers, func(b blocker) bool { return b.toLeave > 0 }))
			p.add(&reservation{owner: f, gpus: gpus})
			return
		}
	}
}

// cheapestToFree gives the set that takes the fewest moves to free now, with its blockers, or nil if there is none.
func (p *setPlanner) cheapestToFree(f *functionState, want placement.Want) (model.GPUList, []blocker) {
	mayMove := func(b blocker) bool { return !p.anyMoves && !f.prewarmedAndUnused() && b.canMoveFor(&want) }
	for gpus, blockers := range p.sets(f, want, mayMove, compareMoves) {
		if p.couldFree(gpus, blockers, want) {
			return gpus, blockers
		}
	}
	return nil, nil
}

func (p *setPlanner) add(r *reservation) {
	r.owner.reservation = r
	p.anyMoves = p.anyMoves || len(r.movers) > 0
	r.precedesMoves = !p.anyMoves
	for _, uuid := range r.gpus {
		p.room.reserved[uuid] = r
	}
}

// setCost is what is in the way on a set of GPUs.
type setCost struct {
	// toStart, toLeave and leavingShare add up those of the set's blockers.
	toStart, toLeave int
	leavingShare     slice.Share
	// youngest is the youngest function that has a replica which must leave, or nil.
	youngest *functionState
	// replicas counts all the replicas on the set, other than those that have been replaced already.
	replicas int
}

// compareMoves puts first the set that takes the fewest and smallest moves. A move that is under way costs no start.
func compareMoves(a, b setCost) int {
	return cmp.Or(
		cmp.Compare(a.toStart, b.toStart), cmp.Compare(a.toLeave, b.toLeave),
		cmp.Compare(a.leavingShare, b.leavingShare), cmp.Compare(a.replicas, b.replicas),
	)
}

// compareWaits puts first the set on which the fewest replicas must end, and then the one that has taken no newcomer for longest.
func compareWaits(a, b setCost) int {
	if a.toLeave != b.toLeave || a.toLeave == 0 {
		return cmp.Compare(a.toLeave, b.toLeave)
	}
	return byAge(a.youngest, b.youngest)
}

// sets yields the unreserved sets that would suit f's replica, each with its blockers, the cheapest first. It leaves out
// the sets from which a function's replica would have to leave, unless mayLeave allows that function.
func (p *setPlanner) sets(
	f *functionState, want placement.Want, mayLeave func(blocker) bool, compare func(a, b setCost) int,
) iter.Seq2[model.GPUList, []blocker] {
	allowed := func(blockers []blocker) bool {
		return !slices.ContainsFunc(blockers, func(b blocker) bool { return b.toLeave > 0 && (b.owner == f || !mayLeave(b)) })
	}
	search := placement.SetSearch[setCost]{
		Want: want,
		Usable: func(uuid string) bool {
			return p.room.reserved[uuid] == nil && p.ledger.FitsAlone(uuid, want) && allowed(p.blockers(f, model.GPUList{uuid}))
		},
		Cost:    func(gpus model.GPUList) setCost { return p.costOf(f, gpus) },
		Compare: compare,
	}
	return func(yield func(model.GPUList, []blocker) bool) {
		for booking := range search.Ranked(p.ledger) {
			if blockers := p.blockers(f, booking.GPUs); allowed(blockers) && !yield(booking.GPUs, blockers) {
				return
			}
		}
	}
}

func (p *setPlanner) costOf(f *functionState, gpus model.GPUList) setCost {
	cost := setCost{replicas: len(p.replicasOn(gpus))}
	for _, b := range p.blockers(f, gpus) {
		cost.replicas -= b.replaced
		if b.toLeave == 0 {
			continue
		}
		cost.toStart += b.toStart
		cost.toLeave += b.toLeave
		cost.leavingShare += slice.Share(b.toLeave) * p.room.weight(b.here[0].Booking)
		if cost.youngest == nil || byAge(cost.youngest, b.owner) < 0 {
			cost.youngest = b.owner
		}
	}
	return cost
}

func (p *setPlanner) replicasOn(gpus model.GPUList) []candidate {
	return union(gpus, p.byGPU, func(c candidate) *model.Replica { return c.Replica })
}

// fitsOnceEmpty tells whether the GPUs would accept the replica if all their replicas were gone.
func (p *setPlanner) fitsOnceEmpty(gpus model.GPUList, want placement.Want) bool {
	for _, c := range p.replicasOn(gpus) {
		p.ledger.Release(*c.Booking)
		defer p.ledger.Book(*c.Booking)
	}
	return p.ledger.FitsAll(gpus, want)
}

// holdFreedSets books, in the Later ledger, the sets that are free or being freed for pinned functions. Calls for other
// models would otherwise take those GPUs one by one, before the allocate phase gets to the function. The result undoes it.
func holdFreedSets(functions []*functionState, room *room) (release func()) {
	var held []model.Booking
	for _, f := range functions {
		if f.reservation == nil || f.givesWay() || f.prewarmedAndUnused() || isAwaited(f) || !mayStartOnGPU(f) {
			continue
		}
		if booking, found := room.Later.Find(room.wantAfterStops(f, nil, anyGPU)); found {
			room.Later.Book(booking)
			held = append(held, booking)
		}
	}
	return func() {
		for _, booking := range held {
			room.Later.Release(booking)
		}
	}
}
