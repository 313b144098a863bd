package fleet

import (
	"github.com/faas-slice/faas-slice/internal/decide/rollout"
)

// compare is phase 3 of Step. It compares each function's replicas with what is wanted, stops the replicas that are not
// wanted, and requests room for the missing ones.
//
// It sets each function's Diff, update state and request. Of the room, it changes only what the stops free later.
func compare(functions []*functionState, room *room) {
	for _, f := range functions {
		spec := f.spec
		if spec.WhyInvalid != "" {
			// No replica can be started from a definition that cannot be read, but scaling down still works.
			// So does stopping a replica whose park or wake path has failed.
			room.stop(f, rollout.Surplus(spec.Replicas, f.replicas.all)...)
			for i := range f.replicas.all {
				if replica := &f.replicas.all[i]; replica.PathError() != "" && isActive(replica) && !f.actions.stops(replica) {
					room.stop(f, *replica)
				}
			}
			continue
		}
		goal := rollout.Goal{
			Function: spec.Name, Revision: spec.Revision, Replicas: spec.Replicas, ReadyRevision: spec.ReadyRevision,
		}
		f.replicas.Diff = rollout.Compare(goal, f.replicas.all)
		room.stop(f, f.replicas.Unwanted...)

		forgetOutdatedFailure(f)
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
		if staysUnloaded(f) {
			f.request.dormant, f.request.waiting = len(f.request.waiting), nil
		}
	}
}
