// Package fleet decides what happens to every replica of every function: which ones start and on which GPU, and which
// ones stop, park, wake or change their size. Step makes these decisions from a Snapshot and returns them as a Plan.
// The package is pure and knows no back end, so one machine, a cluster and the plan command all decide alike.
//
// Start reading at Step, which lists the phases in order. Each phase has a file of its own.
package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Step decides which replicas to start, stop, park, wake and resize, and gives each function's status.
// It does not change the snapshot. The room of a stopping replica is not free until the replica is gone, so a replica
// that needs that room is promised it in this step and starts in a later one.
func Step(s Snapshot) Plan {
	// 1. Observe: book the existing replicas on their GPUs, and build each function's working state (observe.go).
	// Then reserve GPUs for the replicas that wait for several (reserve.go).
	room := observeRoom(s)
	functions, deleted := observeFunctions(s, room)
	groups := joinGroups(functions, s.Groups, s.IgnoreGroupOrder)
	sortByAge(functions)
	reserveSets(functions, room, s.GPUs)
	unloader := newUnloader(s, functions, room)

	// 2. Resize: change the bookings of temporal replicas whose function asks for another share (resize.go).
	resize(functions, room, unloader)

	// 3. Compare: stop the replicas that are not wanted, and request room for the missing ones (compare.go).
	markForReplacement(functions, room, unloader)
	compare(functions, room)
	compare(deleted, room)
	sortByPriority(functions)

	// 4. Take turns: wake or start the replicas that calls wait for, and unload others for them (turns.go).
	takeTurns(functions, room, unloader)

	// Phases 5 and 6 alternate, one missing replica at a time. A function's minimum must have had its chance to
	// preempt before a function of lower priority is given any room.
	preemptor := newPreemptor(functions, room, unloader)
	allocator := allocator{room: room, unloader: unloader, preemptor: preemptor}
	for f := range allocationOrder(functions) {
		// 5. Allocate: find room that is free, or can be freed without preempting (allocate.go).
		if allocator.allocate(f) {
			continue
		}
		// 6. Preempt: take the room of other functions' extra replicas (preempt.go).
		if preemptor.makeRoom(f) {
			continue
		}
		// Nothing makes room for the replica, so it waits. An update that has no replica at all falls back.
		f.request.closed = true
		explainWait(f, unloader)
		if !f.request.deferred {
			requestPreviousInstead(f)
		}
	}
	explainDormantWaits(functions, unloader)

	// 7. Use leftover room: cancel needless drains, and retry versions that have failed (leftover.go).
	cancelNeedlessDrains(functions)
	retryFailedVersions(functions, room)

	// 8. Report: collect the actions, the statuses (report.go) and the drains that must end (scaledown.go).
	plan := report(s, functions, deleted, room.Now)
	plan.AwaitedDrains = awaitedDrains(functions, deleted, room)
	plan.Groups = groups
	addTimers(&plan, functions)
	return plan
}

// Admit refuses a function whose slice would not fit on the known GPUs, even if they were empty. Nodes that are added
// later are taken to be like the known ones.
func Admit(f *function.Function, gpus []model.GPU) error {
	if f.Slice == nil {
		return nil
	}
	switch err := placement.CouldEverFit(gpus, *f.Slice); {
	case err == nil:
		return nil
	case f.Slice.Count > 1:
		return refusal.Invalid("annotations: no node here could ever hold such a replica: it %v", err)
	default:
		return refusal.Invalid("annotations: no GPU here could ever hold this slice: it %v", err)
	}
}
