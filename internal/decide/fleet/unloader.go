package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// unloader frees room on a GPU by unloading replicas: it parks them in host memory, or stops them. Several phases use it.
// Unloading a replica changes its booking and parking state, its function's actions, share and residency, and the Later ledger.
//
// A drain is not binding. Each step chooses its victims afresh, and calls off the drains of those that it has not chosen.
type unloader struct {
	room      *room
	functions []*functionState
	allGPUs   []model.GPU
	// anyTakesTurns says that some function gives way. Without one, the unloader has nothing to do.
	anyTakesTurns bool
	// byGPU lists each GPU's occupants in the order in which they should be unloaded. A replica with several GPUs
	// is listed under each.
	byGPU map[string][]*occupant
	// gpus are the keys of byGPU, in order.
	gpus []string
	host hostMemory
	// pinned and pinnedLedger are built on first use, by pinnedByGPU and onlyPinned.
	pinned       []pinnedOnGPU
	pinnedLedger *placement.Ledger
}

func newUnloader(s Snapshot, functions []*functionState, room *room) *unloader {
	u := &unloader{room: room, functions: functions, allGPUs: s.GPUs, byGPU: map[string][]*occupant{}}
	u.anyTakesTurns = slices.ContainsFunc(functions, takesTurns)
	if !u.anyTakesTurns {
		return u
	}
	for _, f := range functions {
		for _, o := range occupantsOf(f, room) {
			for _, uuid := range o.gpus {
				u.byGPU[uuid] = append(u.byGPU[uuid], o)
			}
		}
	}
	u.gpus = slices.Sorted(maps.Keys(u.byGPU))
	for _, uuid := range u.gpus {
		sortAsVictims(u.byGPU[uuid], room.Now.GPU(uuid).Memory)
	}
	u.host = newHostMemory(s, u)
	return u
}

// takesTurns tells whether a function gives way, or still has a replica of a version that parks.
func takesTurns(f *functionState) bool {
	return f.givesWay() || slices.ContainsFunc(f.replicas.all, func(r model.Replica) bool {
		return r.Booking != nil && r.Booking.Parkable
	})
}

// occupantsOf lists a function's replicas that could be made to give up their room.
func occupantsOf(f *functionState, room *room) (occupants []*occupant) {
	var serving []*occupant
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if replica.Booking == nil || !isActive(replica) || replica.Lost {
			continue
		}
		o := &occupant{Replica: replica, owner: f, gpus: replica.Booking.GPUs}
		o.extra = f.isTemporaryCopy() || f.prewarmedAndUnused() && !f.givesWay()
		occupants = append(occupants, o)
		if replica.Phase == model.Ready && !replica.Booking.Parked {
			serving = append(serving, o)
		}
	}
	// Any replica may count as the extra one, so those on reserved GPUs do first.
	unreserved := func(o *occupant) int {
		if room.isReserved(o.gpus) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(serving, func(a, b *occupant) int {
		return cmp.Or(
			cmp.Compare(unreserved(a), unreserved(b)), cmp.Compare(b.Parking.State, a.Parking.State),
			cmp.Compare(b.idleFor(), a.idleFor()),
		)
	})
	if f.spec.Extra > 0 {
		for _, o := range serving[:max(len(serving)-max(f.minimum, 1), 0)] {
			o.extra = true
		}
	}
	occupants = slices.DeleteFunc(occupants, func(o *occupant) bool { return !o.Booking.GivesWay && !o.extra })
	for _, o := range occupants {
		o.rank()
	}
	return occupants
}

// makeRoomForNewReplica unloads other replicas, and promises their room to the next replica of f's request.
// It returns false if that frees enough room nowhere, apart from the GPUs to avoid.
func (u *unloader) makeRoomForNewReplica(f *functionState, avoid model.GPUList, how reach) bool {
	best, found := u.bestSite(f, f.request.version, avoid, how)
	if !found {
		return false
	}
	u.unload(f, best.victims)
	whyWaiting := function.WaitsForDrain
	if slices.ContainsFunc(best.victims, func(v victim) bool { return v.Booking.Parked }) {
		whyWaiting = function.WaitsForParking
	}
	u.room.promise(f, best.booking, whyWaiting)
	return true
}

// unload frees the victims' room in the Later ledger, for function f. A victim that finds no host memory is stopped.
func (u *unloader) unload(f *functionState, victims []victim) {
	for _, v := range victims {
		o := v.occupant
		overdue := o.isDraining() && !o.Drained && f.now.Sub(o.Parking.Since) > o.owner.spec.DrainLimit
		switch {
		case o.isGone():
			// It was stopped for the host memory of an earlier victim.
		case whyFailing(o.Replica) != "":
			u.stop(o, function.StoppedWhileFailing(f.spec.Name, whyFailing(o.Replica)))
			o.owner.actions.stoppedFor = Failure{Revision: o.Revision, Problem: whyFailing(o.Replica)}
			o.owner.update.Residency.Crashed = o.owner.update.Residency.Unloaded
		case v.fate == parks && !overdue && u.host.makeRoom(o):
			u.park(o)
		case overdue || o.hasNoCall() || !o.Booking.GivesWay:
			u.stop(o, function.StoppedFor(f.spec.Name)+v.whyNotParked(overdue))
		default:
			u.room.rebookLater(o.owner, o.Replica, asGone(o.Booking))
			o.beginDrain()
		}
	}
}

// whyNotParked gives the words that say why a victim is stopped although it can park, or "".
func (v victim) whyNotParked(drainIsOverdue bool) string {
	switch {
	case !v.canPark() || drainIsOverdue:
		return ""
	case v.fate == parks:
		return function.NotParkedForHostMemory
	case v.Parking.Residual > 0:
		return function.NotParkedForResidual
	}
	return function.NotParkedForSharing
}

// hasNoCall tells whether the replica's room can be freed at once.
func (o *occupant) hasNoCall() bool {
	return o.activity <= idle || o.isDraining() && o.Drained || o.Parking.IsSavingOrParked()
}

func (o *occupant) beginDrain() {
	if o.isDraining() {
		return
	}
	o.Parking.Unused = o.Parking.WakeTook > 0 && o.idleFor() == o.awakeFor()
	o.Parking = o.Parking.To(model.Draining, o.owner.now)
	o.Parking.Restarts = o.Restarts
}

// park drains a replica, and has it saved once its calls are over and the host memory for it is free.
func (u *unloader) park(o *occupant) {
	u.room.rebookLater(o.owner, o.Replica, asParked(o.Booking))
	switch {
	case !o.isDraining():
		o.beginDrain()
	case o.Drained && u.host.take(o):
		o.Parking = o.Parking.To(model.Saving, o.owner.now)
	}
}

// stop stops a replica, and keeps its function from replacing it unasked. The reason is for the function's status.
// A new version that has not had the chance to prove itself is still started again.
func (u *unloader) stop(o *occupant, why string) {
	f := o.owner
	u.room.stop(f, *o.Replica)
	proven := f.spec.ReadyRevision == f.spec.Revision || f.spec.FailedRevision == f.spec.Revision
	tried := o.Revision == f.spec.Revision && (o.Phase == model.Ready || whyFailing(o.Replica) != "")
	switch {
	case !f.givesWay():
	case proven || tried:
		f.update.Residency.Unloaded, f.update.Residency.Why = true, why
		f.update.justUnloaded = true
	case o.Revision != f.spec.Revision:
		f.update.Residency.PreviousUnloaded = true
		f.update.justUnloaded = true
	}
}
