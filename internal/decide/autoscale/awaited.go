package autoscale

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// MarkAwaited sets Awaited on the functions, and gives all that are, also those that are not ours to scale.
func MarkAwaited(now time.Time, functions []Function, groups group.Set, loads func(function.Ref) []model.Load) group.Awaited {
	// A gateway holds a call back until it has scaled the function up, which looks like a count that was set by hand.
	rising := map[function.Ref]bool{}
	for _, f := range functions {
		if f.Ready == 0 && f.Starting > 0 && f.HasFloor(now) {
			rising[f.Ref] = true
		}
	}
	awaited := groups.Awaited(func(ref function.Ref) time.Duration {
		if rising[ref] {
			return 0
		}
		return model.QuietFor(loads(ref))
	})
	for i, f := range functions {
		// A call that ended before a 0 was set by hand does not undo that.
		functions[i].Awaited = awaited.Now(f.Ref) && (f.Replicas > 0 || awaited.Within(f.Ref, now.Sub(f.FloorSince)))
	}
	return awaited
}
