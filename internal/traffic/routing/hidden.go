package routing

import (
	"maps"
	"net/http"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// setHiddenPaths takes over the target's hidden paths, and refuses the waiting calls to any that are new. A back end
// forgets a version whose update was overtaken by the next, so the pool keeps its paths while it has an endpoint.
func (p *pool) setHiddenPaths(target model.Target) {
	if len(p.hiddenByRevision)+len(target.HiddenPaths) == 0 {
		return
	}
	byRevision := map[string][]function.HiddenPath{}
	for _, endpoint := range target.Endpoints {
		if paths, known := p.hiddenByRevision[endpoint.Revision]; known {
			byRevision[endpoint.Revision] = paths
		}
	}
	maps.Copy(byRevision, target.HiddenPaths)
	// The paths are part of the revision, so the same revisions have the same paths. An invalid function has no revision.
	_, invalid := byRevision[""]
	if !invalid && maps.EqualFunc(byRevision, p.hiddenByRevision, func(_, _ []function.HiddenPath) bool { return true }) {
		return
	}
	p.hiddenByRevision = byRevision
	p.hidden = slices.Concat(slices.Collect(maps.Values(byRevision))...)
	for position := len(p.queue) - 1; position >= 0; position-- {
		if err := p.checkNotHidden(p.queue[position].target); err != nil {
			p.refuse(position, err)
		}
	}
}

// checkNotHidden refuses a call that could reach the path by which one of the function's replicas is parked or woken, or
// whose path is not among those that the function allows.
func (p *pool) checkNotHidden(target string) error {
	switch key := function.HiddenBy(p.hidden, target); {
	case key == "":
		return nil
	case key == function.KeyAllowedPaths && target == "":
		return refusal.Public(http.StatusForbidden, "%s has %s, so a lease needs the call's path; use LeaseFor", p.ref, key)
	case key == function.KeyAllowedPaths:
		return refusal.Public(http.StatusForbidden, "%.80q is not among the %s of %s; to let callers reach it, add it there, "+
			"and wait until no replica of an older version is left", target, key, p.ref)
	default:
		return refusal.Public(http.StatusForbidden,
			"%.80q may lead to the %s of %s, which only faas-slice itself calls; the function parks when it is idle, "+
				"and an ordinary call wakes it", target, key, p.ref)
	}
}
