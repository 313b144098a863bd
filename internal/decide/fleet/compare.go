package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
)

// compare is phase 3 of Step. It compares each function's replicas with what is wanted, stops the replicas that are not
// wanted, and requests room for the missing ones.
//
// It sets each function's Diff, update state and request. Of the room, it changes only what the stops free later.
func compare(functions []*functionState, room *room) {
	for _, f := range functions {
		spec := f.spec
		if spec.WhyInvalid != "" {
			stopReplicasOfInvalid(f, room)
			continue
		}
		goal := rollout.Goal{
			Function: spec.Name, Revision: spec.Revision, Replicas: spec.Replicas, ReadyRevision: spec.ReadyRevision,
		}
		f.replicas.Diff = rollout.Compare(goal, f.replicas.all)
		forgetOutdatedFailure(f)
		markScaledDown(f)
		room.stop(f, f.replicas.Unwanted...)

		if f.update.FailedRevision != "" {
			fallBackToPrevious(f, room)
		} else {
			judgeUpdate(f)
			f.request = request{
				version:     &spec.Version,
				waiting:     f.replicas.Missing,
				granted:     len(f.replicas.Current),
				replaceable: f.replicas.Old,
				mayReplace:  f.replicas.MayReplace,
			}
		}
		if isUpdateBeingPrepared(f) {
			servePreviousMeanwhile(f)
		}
		if f.move != nil {
			f.move.limit(&f.request)
		}
		if staysUnloaded(f) {
			f.request.makeDormant()
		}
	}
}

// stopReplicasOfInvalid handles a function whose definition cannot be read. No replica of such a function can start, but
// scaling down still works, and so does stopping a replica that cannot go on running.
func stopReplicasOfInvalid(f *functionState, room *room) {
	var others []model.Replica
	for i := range f.replicas.all {
		if replica := &f.replicas.all[i]; replica.Displaced && isActive(replica) {
			room.stop(f, *replica)
		} else {
			others = append(others, *replica)
		}
	}
	room.stop(f, rollout.Surplus(f.spec.Replicas, others)...)
}
