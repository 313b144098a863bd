package autoscale

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// MarkActiveCallers sets CallerActive on each of the functions that is about to be called by a function that depends on it. The
// result covers every dependency in the groups, including functions that this autoscaler does not scale.
func MarkActiveCallers(
	now time.Time, functions []Function, groups group.Set, loads func(function.Ref) []model.Load,
) group.CallerActivity {
	// An OpenFaaS gateway scales a function up before it forwards the first call. No router has seen that call yet, and
	// all that shows is a function that is starting with a count set by hand. Such a function counts as being called.
	wokenByGateway := map[function.Ref]bool{}
	for _, f := range functions {
		if f.Ready == 0 && f.Starting > 0 && f.HasFloor(now) {
			wokenByGateway[f.Ref] = true
		}
	}
	callers := groups.CallerActivity(func(ref function.Ref) time.Duration {
		if wokenByGateway[ref] {
			return 0
		}
		return model.QuietFor(loads(ref))
	})
	for i, f := range functions {
		// A function that a user scaled to zero is not woken by a call that had ended before the user did so.
		functions[i].CallerActive = callers.Now(f.Ref) && (f.Replicas > 0 || callers.Within(f.Ref, now.Sub(f.FloorSince)))
	}
	return callers
}
