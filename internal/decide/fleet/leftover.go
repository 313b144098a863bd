package fleet

import (
	"github.com/faas-slice/faas-slice/internal/model"
)

// This file is phase 7 of Step. It uses the room that no function has asked for in the earlier phases.

// cancelNeedlessDrains keeps a replica awake that an earlier step began to drain for parking, if calls now wait for the
// replica and no other function wants its room any more. It changes the replica's booking and parking state, and the
// Later ledger.
func cancelNeedlessDrains(room *room, parker *parker) {
	for uuid, onGPU := range parker.byGPU {
		if parker.reserved[uuid] {
			continue
		}
		for _, replica := range onGPU {
			f := replica.owner
			drainBeganEarlier := replica.Parking.State == model.Draining && replica.Parking.Since.Before(f.now)
			if !drainBeganEarlier || f.demand.waiting == 0 || f.actions.stops(replica.Replica) {
				continue
			}
			if awake := asAwake(replica.Booking); room.Later.AllowsChange(*replica.Booking, awake) {
				room.rebookLater(f, replica.Replica, awake)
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
		previousIsComplete := len(f.request.waiting) == 0
		hasNoReplica := len(f.replicas.Current) == 0 && len(f.replicas.Missing) > 0
		if givenUpEarlier && previousIsComplete && hasNoReplica && f.spec.Backoff.Reason == "" {
			// The retry has a request of its own, since the status does not mention a retry that finds no room.
			room.start(f, &request{version: &f.spec.Version, waiting: f.replicas.Missing}, anyGPU)
		}
	}
}
