package fleet

import (
	"cmp"
	"slices"
	"sync"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// This file says why a function's minimum has found no room: because of models in use, or because of pinned ones.

// explainWait is called for a request that has found no room. It marks the request as deferred if a call would get it room.
// Otherwise it adds to the reason what is in the way: pinned functions, or the room that parking ones keep.
func explainWait(f *functionState, u *unloader) {
	req := &f.request
	if !f.belowMinimum() || req.version.Slice == nil {
		return
	}
	if u.couldMakeRoom(f) {
		req.deferred = true
		if !u.isInItsOwnWay(f) {
			req.whyWaiting = function.WaitsForUnusedRoom
		}
		return
	}
	if !f.givesWay() && u.anyTakesTurns && slices.ContainsFunc(u.functions, (*functionState).parks) {
		if _, fits := u.onlyPinned().Find(u.room.want(f, req.version, anyGPU)); fits {
			if !req.keptForWake {
				req.whyWaiting = function.BlockedByParking(req.whyWaiting)
			}
			return
		}
	}
	u.namePinned(f)
}

// explainDormantWaits finds the unloaded functions whose next call would be refused, so that their status says so now.
func explainDormantWaits(functions []*functionState, u *unloader) {
	planner := sync.OnceValue(func() *setPlanner { return newSetPlanner(functions, u.room, u.allGPUs) })
	for _, f := range functions {
		req := &f.request
		if req.dormant == 0 || req.granted > 0 || req.version.Slice == nil || u.couldMakeRoom(f) {
			continue
		}
		want := u.room.want(f, req.version, anyGPU)
		if want.Count > 1 {
			if gpus, _ := planner().cheapestToFree(f, want); gpus != nil {
				continue // A call would have others moved or preempted.
			}
		}
		if _, err := u.room.Later.Place(want); err != nil {
			req.waiting, req.whyWaiting = f.replicas.Missing, err.Error()
			u.namePinned(f)
		}
	}
}

// couldMakeRoom tells whether the next replica of f's request would fit once others had given way.
func (u *unloader) couldMakeRoom(f *functionState) bool {
	if f.givesWay() {
		if _, fits := u.onlyPinned().Find(u.room.want(f, f.request.version, anyGPU)); fits {
			return true
		}
	}
	// This search also takes pinned functions' extra replicas, and keeps a pinned function out of parked replicas' room.
	for s := range u.sites(f, f.request.version, anyGPU, takeAll) {
		if f.givesWay() || slices.ContainsFunc(s.victims, func(v victim) bool { return v.Booking.GivesWay }) {
			return true
		}
	}
	return false
}

// isInItsOwnWay tells whether a function that gives way could not have one more replica awake beside its own awake
// replicas, even if all other models gave way.
func (u *unloader) isInItsOwnWay(f *functionState) bool {
	if !f.givesWay() || f.request.granted == 0 {
		return false
	}
	ledger := u.onlyPinned()
	var own []*model.Booking
	for i := range f.replicas.Current {
		own = append(own, f.replicas.Current[i].Booking)
	}
	for i := range f.actions.start {
		own = append(own, f.actions.start[i].Booking)
	}
	for _, booking := range own {
		if booking != nil && !booking.Parked {
			ledger.Book(*booking)
			defer ledger.Release(*booking)
		}
	}
	_, fits := ledger.Find(u.room.want(f, f.request.version, anyGPU))
	return !fits
}

// namePinned adds to the reason for a wait the pinned functions on the first GPU that would otherwise take the replica.
// For a replica on several GPUs, it names those on the set that has the fewest.
func (u *unloader) namePinned(f *functionState) {
	want := u.room.want(f, f.request.version, anyGPU)
	var names []string
	if want.Count > 1 {
		names = u.pinnedOnBestSet(f, want)
	} else {
		names = u.pinnedOnFirstGPU(f, want)
	}
	if len(names) > 0 {
		f.request.whyWaiting = function.BlockedByPinned(f.request.whyWaiting, names)
	}
}

func (u *unloader) pinnedOnFirstGPU(f *functionState, want placement.Want) []string {
	for _, onGPU := range u.pinnedByGPU() {
		if u.room.Now.FitsAlone(onGPU.uuid, want) {
			if names := namesOfOthers(f, onGPU.functions); len(names) > 0 {
				return names
			}
		}
	}
	return nil
}

func (u *unloader) pinnedOnBestSet(f *functionState, want placement.Want) []string {
	byGPU := map[string][]*functionState{}
	for _, onGPU := range u.pinnedByGPU() {
		byGPU[onGPU.uuid] = onGPU.functions
	}
	pinnedOn := func(gpus model.GPUList) (pinned []*functionState) {
		for _, uuid := range gpus {
			for _, other := range byGPU[uuid] {
				if !slices.Contains(pinned, other) {
					pinned = append(pinned, other)
				}
			}
		}
		return pinned
	}
	search := placement.SetSearch[int]{
		Want: want,
		Usable: func(uuid string) bool {
			return u.room.Now.FitsAlone(uuid, want) && (f.request.granted == 0 || !slices.Contains(byGPU[uuid], f))
		},
		Cost:    func(gpus model.GPUList) int { return len(pinnedOn(gpus)) },
		Compare: cmp.Compare[int],
	}
	for best := range search.Ranked(u.room.Now) {
		return namesOfOthers(f, pinnedOn(best.GPUs))
	}
	return nil
}

// namesOfOthers names some functions for the status of function f, and leaves f itself out.
func namesOfOthers(f *functionState, functions []*functionState) (names []string) {
	for _, other := range functions {
		if other != f {
			names = append(names, other.nameFor(f))
		}
	}
	return names
}

// pinnedOnGPU lists the pinned functions that have a replica on one GPU.
type pinnedOnGPU struct {
	uuid      string
	functions []*functionState
}

// pinnedByGPU lists the pinned functions of each GPU that has any, in the ledger's order and by name.
func (u *unloader) pinnedByGPU() []pinnedOnGPU {
	if u.pinned != nil {
		return u.pinned
	}
	byGPU := map[string][]*functionState{}
	for f, booking := range u.pinnedBookings {
		for _, uuid := range booking.GPUs {
			if !slices.Contains(byGPU[uuid], f) {
				byGPU[uuid] = append(byGPU[uuid], f)
			}
		}
	}
	u.pinned = make([]pinnedOnGPU, 0, len(byGPU))
	for _, gpu := range u.room.Now.Usage() {
		if functions := byGPU[gpu.UUID]; len(functions) > 0 {
			slices.SortFunc(functions, func(a, b *functionState) int { return a.spec.Compare(b.spec.Ref) })
			u.pinned = append(u.pinned, pinnedOnGPU{uuid: gpu.UUID, functions: functions})
		}
	}
	return u.pinned
}

// onlyPinned gives a ledger with nothing but the pinned bookings, which shows what could fit if all others gave way.
func (u *unloader) onlyPinned() *placement.Ledger {
	if u.pinnedLedger == nil {
		u.pinnedLedger = placement.NewLedger(u.allGPUs)
		for _, booking := range u.pinnedBookings {
			u.pinnedLedger.Book(booking)
		}
	}
	return u.pinnedLedger
}

// fitsBesidePinned tells whether a parked replica could wake if all others on its GPUs gave way.
func (u *unloader) fitsBesidePinned(parked *model.Booking) bool {
	return u.onlyPinned().HasRoomFor(*parked)
}

// pinnedBookings yields the booking of each pinned replica that stays or starts, with its function.
func (u *unloader) pinnedBookings(yield func(*functionState, model.Booking) bool) {
	for _, f := range u.functions {
		if f.givesWay() || f.isTemporaryCopy() {
			continue
		}
		for i := range f.replicas.all {
			r := &f.replicas.all[i]
			if r.Booking != nil && !r.Booking.GivesWay && isActive(r) && !f.actions.stops(r) && !yield(f, *r.Booking) {
				return
			}
		}
		for _, start := range f.actions.start {
			if start.Booking != nil && !yield(f, *start.Booking) {
				return
			}
		}
	}
}
