package fleet

import (
	"github.com/faas-slice/faas-slice/internal/model"
)

// This file is phase 7 of Step. It uses the room that no function has asked for in the earlier phases.

// cancelNeedlessDrains gives calls again to each replica that an earlier step began to drain, and that this step has not
// chosen as a victim. It also calls off a parking that nobody waits for once its drain has outlasted the limit.
func cancelNeedlessDrains(functions []*functionState) {
	for _, f := range functions {
		for i := range f.replicas.all {
			replica := &f.replicas.all[i]
			if replica.Parking.State != model.Draining {
				continue
			}
			chosen := replica.Booking.Parked || len(replica.Booking.GPUs) == 0
			overdue := replica.Booking.Parked && !replica.Drained && f.now.Sub(replica.Parking.Since) > f.spec.DrainLimit
			if !chosen || overdue {
				replica.Parking = replica.Parking.To(model.Awake, f.now)
			}
		}
	}
}

// retryFailedVersions starts one replica of each version that has been given up and has none, if there is free room.
// What the version lacked, such as its image, may have appeared since. It changes the functions' actions and both ledgers.
func retryFailedVersions(functions []*functionState, room *room) {
	for _, f := range functions {
		givenUpEarlier := f.update.Failure != "" && !f.update.justGivenUp
		previousIsComplete := len(f.request.waiting)+f.request.dormant == 0
		hasNoReplica := len(f.replicas.Current) == 0 && len(f.replicas.Missing) > 0
		if givenUpEarlier && previousIsComplete && hasNoReplica && f.spec.Backoff.Reason == "" {
			// The retry has a request of its own, since the status does not mention a retry that finds no room.
			room.start(f, &request{version: &f.spec.Version, waiting: f.replicas.Missing}, anyGPU)
		}
	}
}
