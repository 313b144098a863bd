package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// This file decides when an update has failed, and brings back the previous version, which is the last good one.

// A new version is given up once each of its replicas has failed, and either has been restarted giveUpRestarts times or
// is older than giveUpAfter.
const (
	giveUpRestarts = 2
	giveUpAfter    = 30 * time.Second
)

// judgeUpdate records in f.update that the wanted version is failing, or that it is given up. The previous version is
// brought back only by the next step, after the back end has stored the failure. Otherwise a version could be stopped,
// forgotten, and tried again without end.
func judgeUpdate(f *functionState) {
	current := f.replicas.Current
	if f.spec.Previous == nil || rollout.CountReady(current) > 0 {
		return
	}
	failure, overdue := "", true
	if len(current) == 0 && !f.spec.Backoff.Preparing {
		failure = f.spec.Backoff.Reason
		overdue = f.now.Sub(f.spec.Backoff.Since) > giveUpAfter
	}
	for _, replica := range current {
		failure = cmp.Or(replica.Problem, replica.LastFailure.Text)
		if failure == "" {
			return
		}
		// A replica with no time of creation may not exist yet, so it proves nothing about its version.
		exists := !replica.Created.IsZero()
		overdue = overdue && exists && (replica.Restarts >= giveUpRestarts || f.now.Sub(replica.Created) > giveUpAfter)
	}
	switch {
	case failure != "" && overdue:
		f.update.giveUp(f.spec.Revision, failure)
	case failure != "":
		f.update.failing = true
	}
}

func (u *updateState) giveUp(revision, failure string) {
	u.FailedRevision, u.Failure = revision, failure
	u.justGivenUp = true
}

// forgetOutdatedFailure clears a stored failure if another version is wanted now, if there is no previous version to
// fall back to, or if the failed version has become ready after all.
func forgetOutdatedFailure(f *functionState) {
	if f.update.FailedRevision != f.spec.Revision || f.spec.Previous == nil || rollout.CountReady(f.replicas.Current) > 0 {
		f.update.FailedRevision, f.update.Failure = "", ""
	}
}

// fallBackToPrevious requests all the room that the previous version needs. The failed version keeps one replica, which
// goes on trying unless the previous version needs its room.
func fallBackToPrevious(f *functionState, room *room) {
	failed := f.replicas.Current
	kept := min(len(failed), 1)
	room.stop(f, failed[kept:]...)
	f.request = requestForPrevious(f)
	f.request.replaceable = failed[:kept]
	f.request.mayReplace = true
}

// requestPreviousInstead is called for a function whose request has found no room. If the wanted version has no replica
// at all, the request is replaced by one for the previous version, so that the function can still serve.
func requestPreviousInstead(f *functionState) {
	if f.spec.Previous == nil || f.request.version.Revision != f.spec.Revision || f.request.granted > 0 {
		return
	}
	unplaced := f.request
	f.unplacedUpdate = &unplaced
	f.request = requestForPrevious(f)
	// A version that Kubernetes' scheduler refuses is given up at once. The refusals are forgotten after a while, and
	// the previous version would then be drained again for nothing.
	if len(unplaced.version.SchedulerRefusals) > 0 && len(f.request.waiting) > 0 {
		f.update.giveUp(f.spec.Revision, function.FailedForLackOfRoom(unplaced.whyWaiting))
	}
	// Without this, the previous version and the model that it gave way to would unload each other for ever.
	if f.update.Residency.PreviousUnloaded && !isNeeded(f) {
		f.request.makeDormant()
	}
}

// isUpdateBeingPrepared tells whether the wanted version has no replica and waits for something such as its weights,
// while there is a previous version that can serve.
func isUpdateBeingPrepared(f *functionState) bool {
	spec := f.spec
	if !spec.Backoff.Preparing || spec.Previous == nil || f.update.FailedRevision == spec.Revision {
		return false
	}
	return !slices.ContainsFunc(f.replicas.all, func(r model.Replica) bool { return r.Revision == spec.Revision && isActive(&r) })
}

// servePreviousMeanwhile lets the previous version scale, wake and replace its replicas while the wanted one is being
// prepared. A download can take an hour, and calls should not wait for it.
func servePreviousMeanwhile(f *functionState) {
	preparing := f.request
	preparing.whyWaiting = f.spec.Backoff.Reason
	f.unplacedUpdate = &preparing
	f.request = requestForPrevious(f)
}

// requestForPrevious gives the request that brings the previous version up to the wanted number of replicas.
func requestForPrevious(f *functionState) request {
	existing := 0
	for i := range f.replicas.Old {
		if !f.replicas.Old[i].Lost {
			existing++
		}
	}
	missing := rollout.NewNames(f.spec.Name, f.spec.Previous.Revision, f.spec.Replicas-existing, f.replicas.all)
	return request{version: f.spec.Previous, granted: existing, waiting: missing}
}
