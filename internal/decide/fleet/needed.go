package fleet

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// neededAmong returns those of a function's parked replicas that a call waits for because no other replica can serve it. A
// call that retrieves a stored response is such a call. A replica whose node has no agent cannot be woken, and is left out so
// that the function's other calls do not wait for it.
func (t turns) neededAmong(f *functionState, parked []*model.Replica) (needed []*model.Replica) {
	for _, replica := range parked {
		isNeeded := slices.ContainsFunc(f.spec.Loads, func(load model.Load) bool { return slices.Contains(load.Needed, replica.ID) })
		if isNeeded && !t.room.Now.GPU(replica.Booking.GPUs.First()).NoAgent {
			needed = append(needed, replica)
		}
	}
	return needed
}

// wakeNeeded wakes one of the needed replicas of a function that has others awake. Idle room comes before that of busy replicas.
func (t turns) wakeNeeded(f *functionState, needed []*model.Replica) {
	for _, how := range []reach{takeIdle, takeBusy} {
		if t.wakeOne(f, needed, how) {
			f.awaitsTurn = true
			return
		}
	}
}
