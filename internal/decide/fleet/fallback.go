package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
)

// A new version is given up once each of its replicas has been restarted this often, or has failed and is this old.
const (
	giveUpRestarts = 2
	giveUpAfter    = 30 * time.Second
)

// watchUpdate notes a new version that does not become ready. The next step acts on it, once the back end has
// stored the note: a version that was stopped and then forgotten would be tried again and again.
func (s *step) watchUpdate() {
	if s.Previous == nil || rollout.CountReady(s.next.Current) > 0 {
		return
	}
	reason, overdue := "", true
	if len(s.next.Current) == 0 {
		reason, overdue = s.Backoff.Reason, s.now.Sub(s.Backoff.Since) > giveUpAfter
	}
	for _, r := range s.next.Current {
		if reason = cmp.Or(r.Problem, r.LastFailure.Text); reason == "" {
			return
		}
		// One with no time of creation may not exist yet, and says nothing about its version.
		overdue = overdue && !r.Created.IsZero() && (r.Restarts >= giveUpRestarts || s.now.Sub(r.Created) > giveUpAfter)
	}
	if s.timed, s.justGivenUp = reason != "" && !overdue, reason != "" && overdue; s.justGivenUp {
		s.FailedRevision, s.Failure = s.Revision, reason
	}
}

// givenUp tells whether the wanted version has failed, and forgets a failure that no longer holds.
func (s *step) givenUp() bool {
	if s.FailedRevision != s.Revision || s.Previous == nil || rollout.CountReady(s.next.Current) > 0 {
		s.FailedRevision, s.Failure = "", ""
	}
	return s.FailedRevision != ""
}

// fallBack claims all the room that the previous version needs, and leaves the failed one a single replica.
func (s *step) fallBack() {
	trying := s.next.Current[:min(len(s.next.Current), 1)]
	s.dismiss(s.next.Current[len(trying):]...)
	s.claim = s.claimPrevious()
	s.claim.spare, s.claim.mayStop = trying, true
}

// tryAgain starts one replica of a failed version in room that nothing else wants, since what it lacks,
// such as its image, may yet come.
func (s *step) tryAgain() {
	if s.Failure == "" || s.justGivenUp || s.Backoff.Reason != "" || len(s.claim.waiting)+len(s.next.Current) > 0 || len(s.next.Start) == 0 {
		return
	}
	s.claim = claim{Version: s.Version, waiting: s.next.Start}
	s.startOne()
	s.claim = claim{}
}

// standIn claims room for the previous version where the wanted one has none at all.
func (s *step) standIn() {
	if s.Previous == nil || s.claim.Revision != s.Revision || s.claim.has > 0 {
		return
	}
	s.stuck, s.claim = new(s.claim), s.claimPrevious()
	// The scheduler's refusals are forgotten after a while, and the previous version would then be drained for nothing again.
	if len(s.stuck.Unbound) > 0 && len(s.claim.waiting) > 0 {
		s.FailedRevision, s.Failure, s.justGivenUp = s.Revision, "it "+s.stuck.why, true
	}
}

func (s *step) claimPrevious() claim {
	there := slices.DeleteFunc(slices.Clone(s.next.Old), func(r model.Replica) bool { return r.Lost })
	return claim{Version: *s.Previous, has: len(there), waiting: rollout.Names(s.Name, s.Previous.Revision, s.Replicas-len(there), s.seen)}
}
