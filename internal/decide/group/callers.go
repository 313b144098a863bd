package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// RecentCallWindow is how long after a call to a function the function's dependencies count as about to be called. It is longer
// than the routers' loads take to reach the autoscaler, so that no quick call is missed.
const RecentCallWindow = time.Second

// CallerActivity maps each function that others depend on to the time since any of its callers, direct or not, last had a
// call.
type CallerActivity map[function.Ref]time.Duration

// Within reports whether any of a function's callers, direct or not, has had a call within the period.
func (a CallerActivity) Within(ref function.Ref, period time.Duration) bool {
	quiet, found := a[ref]
	return found && quiet < period
}

// Now reports whether a function is about to be called, because one of its callers has just had a call.
func (a CallerActivity) Now(ref function.Ref) bool { return a.Within(ref, RecentCallWindow) }

// CallerActivity works out, for each function that others depend on, how recently any of its callers had a call. quietFor
// returns the time since a function's own last call.
func (s Set) CallerActivity(quietFor func(function.Ref) time.Duration) CallerActivity {
	quiet := make(map[function.Ref]time.Duration, len(s.calls))
	for ref := range s.calls {
		quiet[ref] = quietFor(ref)
	}
	// The most recently called function is visited first, so the first time that a dependency gets is its shortest.
	byQuiet := func(a, b function.Ref) int { return cmp.Compare(quiet[a], quiet[b]) }
	callers := CallerActivity{}
	for _, caller := range slices.SortedFunc(maps.Keys(quiet), byQuiet) {
		for queue := slices.Clone(s.calls[caller]); len(queue) > 0; queue = queue[1:] {
			dependency := queue[0]
			if _, reached := callers[dependency]; !reached {
				callers[dependency] = quiet[caller]
				queue = append(queue, s.calls[dependency]...)
			}
		}
	}
	return callers
}
