package control

import "github.com/faas-slice/faas-slice/internal/model/function"

// A function has up to two versions. The wanted version is the one that was deployed last. The last good version is the
// latest that became ready, and it is brought back if the wanted version never does.

// WantedIsLastGood tells the back end to store a function's wanted version as its last good version. That stays true for
// as long as the revision does, because a temporal function's shares change with no new revision, and a version that is
// brought back should have the latest shares.
func (d *Decision) WantedIsLastGood(f *Function) bool {
	return f.Wanted != nil && f.Wanted.Revision == d.Statuses[f.Ref].ReadyRevision
}

// fallback gives the version to run if the wanted version fails, or nil where there is none.
func (f *Function) fallback() *Version {
	ready := f.History.ReadyRevision
	if f.Wanted == nil || f.Wanted.Revision == ready || f.LastGood == nil || f.LastGood.Revision != ready {
		return nil
	}
	return f.LastGood
}

// Version gives the version from which a replica of that revision is started.
func (f *Function) Version(revision string) *Version {
	if fallback := f.fallback(); fallback != nil && fallback.Revision == revision {
		return fallback
	}
	return f.Wanted
}

// PinnedRevisions lists the revisions that may still start replicas. A back end keeps each one pinned to the image that
// its first replica ran, as the image's tag may move meanwhile, and releases the images of all other revisions.
func PinnedRevisions(wanted string, history function.History) []string {
	if history.ReadyRevision == "" || history.ReadyRevision == wanted {
		return []string{wanted}
	}
	return []string{wanted, history.ReadyRevision}
}
