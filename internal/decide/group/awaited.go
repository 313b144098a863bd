package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Lately is how long a call counts for what its function depends on. It outlasts the time in which
// the routers' loads reach the scaler, so that no quick call is missed.
const Lately = time.Second

// Awaited has, for each function that others depend on, the time since any of those had a call.
type Awaited map[function.Ref]time.Duration

// Within tells whether a function's callers, direct or not, have had a call in that time.
func (a Awaited) Within(ref function.Ref, period time.Duration) bool {
	quiet, found := a[ref]
	return found && quiet < period
}

// Now tells whether a function is about to be called.
func (a Awaited) Now(ref function.Ref) bool { return a.Within(ref, Lately) }

// Awaited passes each caller's time without a call on to all that it depends on.
func (s Set) Awaited(quietFor func(function.Ref) time.Duration) Awaited {
	quiet, awaited := make(map[function.Ref]time.Duration, len(s.calls)), Awaited{}
	for ref := range s.calls {
		quiet[ref] = quietFor(ref)
	}
	// The latest call comes first, so whatever has been reached has its least time.
	for _, caller := range slices.SortedFunc(maps.Keys(quiet), func(a, b function.Ref) int { return cmp.Compare(quiet[a], quiet[b]) }) {
		for next := slices.Clone(s.calls[caller]); len(next) > 0; next = next[1:] {
			if _, reached := awaited[next[0]]; !reached {
				awaited[next[0]], next = quiet[caller], append(next, s.calls[next[0]]...)
			}
		}
	}
	return awaited
}
