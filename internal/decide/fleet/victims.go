package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file chooses whom to unload. Its searches try their candidates in the Later ledger, and leave that as it was.

// fate is what becomes of an occupant.
type fate int

const (
	stays fate = iota
	parks
	stops
)

// victim is an occupant that is to be parked or stopped.
type victim struct {
	*occupant
	fate fate
}

// booking gives what the victim has booked once it has met its fate.
func (v victim) booking() model.Booking {
	switch v.fate {
	case parks:
		return asParked(v.Booking)
	case stops:
		return asGone(v.Booking)
	}
	return *v.Booking
}

// search is one attempt to free room on one GPU, or on each of several.
type search struct {
	requester *functionState
	gpus      model.GPUList
	how       reach
	// size is the least room that must be free on each GPU. The function fits, which consults the Later ledger, has the
	// last word.
	size slice.Size
	fits func() bool
}

// findVictims gives the replicas that must be unloaded for the search to succeed, and tells whether it can.
func (u *unloader) findVictims(s search) (victims []victim, enough bool) {
	if s.fits() {
		return nil, true
	}
	awake, parked := u.candidates(s)
	if !u.couldBeEnough(s, awake, parked) {
		return nil, false
	}
	try := func(v *victim, to fate) {
		from := v.booking()
		v.fate = to
		u.room.Later.Swap(from, v.booking())
	}

	// Unload the awake replicas as gently as each allows. A parked replica can still be in the way, by its mode, its tags
	// or its residual memory, so then stop the parked ones, and last those that were only to be parked.
	for _, o := range slices.Concat(awake, parked) {
		if enough {
			break
		}
		victims = append(victims, victim{occupant: o})
		try(&victims[len(victims)-1], o.gentlestFate())
		enough = s.fits()
	}
	for i := 0; i < len(victims) && !enough && s.requester.givesWay(); i++ {
		try(&victims[i], stops)
		enough = s.fits()
	}

	// A replica that was picked early may no longer be in the way once a larger one has been picked.
	for i := len(victims) - 1; i >= 0 && enough; i-- {
		v := &victims[i]
		for _, to := range []fate{stays, v.gentlestFate(), v.fate} {
			try(v, to)
			if s.fits() {
				break
			}
		}
	}
	for _, v := range victims {
		try(&v, stays)
	}
	if !enough {
		return nil, false
	}
	return slices.DeleteFunc(victims, func(v victim) bool { return v.fate == stays }), true
}

func (o *occupant) gentlestFate() fate {
	if o.canPark() && !o.Booking.Parked {
		return parks
	}
	return stops
}

// candidates lists the occupants that a search may unload, each list in the order in which they should go.
func (u *unloader) candidates(s search) (awake, parked []*occupant) {
	f := s.requester
	if s.how == takeNone || s.how != takeAll && u.room.Now.GPU(s.gpus.First()).NoAgent {
		return nil, nil
	}
	for _, o := range u.occupantsOn(s.gpus) {
		switch {
		case o.owner == f && o.activity != useless, o.isGone(), o.claimed && s.how != takeAll, protectedByGroup(f, o.owner):
		case !o.Booking.GivesWay && len(o.owner.actions.stop) > 0:
			// With the stops that are decided already, the replica may no longer be extra.
		case !o.Booking.Parked && o.mayLoseRoom(f, s.how):
			awake = append(awake, o)
		case o.Booking.Parked && mayStopParked(o, f, s.how):
			parked = append(parked, o)
		}
	}
	return awake, parked
}

// mayStopParked tells whether a parked replica may be stopped for function f. A pinned function may not do so, since
// the parked replica's function could then never be loaded again.
func mayStopParked(o *occupant, f *functionState, how reach) bool {
	switch {
	case !f.givesWay():
		return false
	case how == takeUnused:
		return !o.owner.inUse
	}
	return how >= takeBusy || !isAwaited(o.owner)
}

// protectedByGroup tells whether function f must leave the replicas of another function alone. A function that has no
// call may not unload a member of its own group, or of any group that is in use. Its very first start is exempt, or
// else a chain of functions that is larger than its GPU could never be loaded.
func protectedByGroup(f, other *functionState) bool {
	if other == f || !other.member.inGroup() || f.demand.hasCalls() || isAwaited(f) || f.spec.ReadyRevision == "" {
		return false
	}
	return f.member.inSameGroup(&other.member) || other.member.expectsCall ||
		f.member.expectsCall && other.demand.quiet < group.RecentCallWindow
}

// couldBeEnough spares most hopeless searches the work of trying their candidates in the ledger.
func (u *unloader) couldBeEnough(s search, awake, parked []*occupant) bool {
	if len(s.gpus) > 1 {
		return len(awake)+len(parked) > 0
	}
	free := u.room.Later.Free(s.gpus.First())
	for _, o := range awake {
		free.Compute += o.Booking.Compute
		free.Memory += o.Booking.Memory
	}
	for _, o := range parked {
		free.Memory += o.Booking.Residual
	}
	return len(awake)+len(parked) > 0 && free.Compute >= s.size.Compute && free.Memory >= s.size.Memory
}

// occupantsOn lists the occupants of some GPUs, each once.
func (u *unloader) occupantsOn(gpus model.GPUList) (occupants []*occupant) {
	if len(gpus) == 1 {
		return u.byGPU[gpus[0]]
	}
	for i, uuid := range gpus {
		for _, o := range u.byGPU[uuid] {
			if !o.gpus.Overlaps(gpus[:i]) {
				occupants = append(occupants, o)
			}
		}
	}
	return occupants
}

// findVictimsOfChange is findVictims for one of f's bookings to wake or to grow.
func (u *unloader) findVictimsOfChange(f *functionState, from, to model.Booking, how reach) (victims []victim, enough bool) {
	size := slice.Size{Compute: to.Compute - from.Compute}
	switch {
	case to.Parked:
		size = slice.Size{}
	case from.Parked:
		size = slice.Size{Compute: to.Compute, Memory: to.Memory - from.Residual}
	}
	fits := func() bool { return u.room.Later.AllowsChange(from, to) }
	return u.findVictims(search{requester: f, gpus: to.GPUs, how: how, size: size, fits: fits})
}

// site is a GPU, or a set of them, on which a new replica would fit once the victims were unloaded.
type site struct {
	booking model.Booking
	victims []victim
}

// sites yields each GPU, other than those to avoid, on which unloading frees enough room for one more replica of a
// version. For a replica on several GPUs it yields only the best set.
func (u *unloader) sites(f *functionState, version *Version, avoid model.GPUList, how reach) iter.Seq[site] {
	return func(yield func(site) bool) {
		if len(u.gpus) == 0 {
			return
		}
		want := u.room.want(f, version, avoid)
		if want.Count > 1 {
			if s, found := u.bestSet(f, want, how); found {
				yield(s)
			}
			return
		}
		for _, uuid := range u.gpus {
			booking := want.Booking(u.room.Now.GPU(uuid))
			fits := func() bool { return u.room.Later.Fits(uuid, want) }
			victims, enough := u.findVictims(search{requester: f, gpus: booking.GPUs, how: how, size: booking.Size, fits: fits})
			if enough && !yield(site{booking: booking, victims: victims}) {
				return
			}
		}
	}
}

// bestSite gives the site where unloading does the least harm.
func (u *unloader) bestSite(f *functionState, version *Version, avoid model.GPUList, how reach) (best site, found bool) {
	for s := range u.sites(f, version, avoid, how) {
		if !found || compareHarm(s.victims, best.victims) < 0 {
			best, found = s, true
		}
	}
	return best, found
}

// compareHarm puts first the victims that are less busy, and then those whose functions lose less. Victims that an earlier
// step began to drain win over others that are as busy.
func compareHarm(a, b []victim) int {
	sum := func(victims []victim) (worst occupant, undisturbed int, loss float64) {
		for _, v := range victims {
			loss += v.loss
			if !v.isDraining() {
				undisturbed++
			}
			if worst.Replica == nil || compareActivity(v.occupant, &worst) > 0 {
				worst = *v.occupant
			}
		}
		return worst, undisturbed, loss
	}
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	worstA, undisturbedA, lossA := sum(a)
	worstB, undisturbedB, lossB := sum(b)
	return cmp.Or(
		compareActivity(&worstA, &worstB), cmp.Compare(min(undisturbedA, 1), min(undisturbedB, 1)),
		cmp.Compare(lossA, lossB), cmp.Compare(len(a), len(b)),
	)
}

// compareActivity puts first the occupant whose room is free sooner.
func compareActivity(a, b *occupant) int {
	if a.activity == busy && b.activity == busy {
		return cmp.Compare(a.drainTime(), b.drainTime())
	}
	return cmp.Compare(a.activity, b.activity)
}

// sortAsVictims puts the occupants of one GPU in the order in which they should be unloaded. Where the routers' figures
// tell no difference, that is the least recently used first.
func sortAsVictims(occupants []*occupant, gpuMemory slice.Bytes) {
	undisturbed := func(o *occupant) int {
		if o.isDraining() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(occupants, func(a, b *occupant) int {
		return cmp.Or(
			compareActivity(a, b), cmp.Compare(undisturbed(a), undisturbed(b)),
			cmp.Compare(a.lossForSize(gpuMemory), b.lossForSize(gpuMemory)),
			cmp.Compare(b.idleFor(), a.idleFor()), cmp.Compare(b.awakeFor(), a.awakeFor()),
		)
	})
}
