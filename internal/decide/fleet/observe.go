package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file is phase 1 of Step, observe. It reads the snapshot, and builds the state that the later phases work on.

// slowDrain is how long a stopping replica's calls must have lasted for waiting calls to look for other room.
const slowDrain = 300 * time.Millisecond

// observeRoom books every existing replica on its GPUs, and records the nodes on which volumes are attached.
func observeRoom(s Snapshot) *room {
	room := &room{Room: placement.NewRoom(s.GPUs), attachments: volumeAttachments{}}
	specs := make(map[function.Ref]*Function, len(s.Functions))
	for i := range s.Functions {
		specs[s.Functions[i].Ref] = &s.Functions[i]
	}
	for ref, replicas := range s.Replicas {
		spec := specs[ref]
		for i := range replicas {
			replica := &replicas[i]
			if len(replica.SingleNodeVolumes) > 0 {
				room.attachments.add(replica.SingleNodeVolumes, room.volumeNode(replica))
			}
			if replica.Booking == nil || replica.Phase == model.Ended {
				continue
			}
			later := laterBooking(replica, spec != nil && replicaGivesWay(spec, replica))
			now := later
			now.Parked = replica.Parking.State == model.Parked
			room.Now.Book(now)
			// A stopping replica's room is free later, unless its node does not answer: that replica may never go.
			if replica.Phase != model.Stopping || replica.Lost {
				room.Later.Book(later)
			} else if replica.DrainingFor > slowDrain {
				room.slowToFree = append(room.slowToFree, later)
			}
		}
	}
	return room
}

// replicaGivesWay tells whether a replica may be stopped for a call to another function. A pinned function's replica may,
// if it is failing and the function has never run. Otherwise one broken deploy would keep other models off the GPU.
func replicaGivesWay(spec *Function, replica *model.Replica) bool {
	return spec.givesWay() || spec.ReadyRevision == "" && spec.Replicas > 0 && whyFailing(replica) != ""
}

// laterBooking gives a replica's booking as it will be once the parking or waking that is under way has ended.
// A draining replica still has its room, until this step chooses it as a victim again.
func laterBooking(replica *model.Replica, givesWay bool) model.Booking {
	booking := *replica.Booking
	booking.GivesWay = givesWay || booking.Parkable
	booking.Parked = replica.Parking.IsSavingOrParked()
	booking.KeepsHostMemory = replica.KeepsHostMemory()
	booking.Residual = replica.Parking.Residual
	return booking
}

// observeFunctions builds the state of each deployed function, and of each deleted function that still has replicas.
// A deleted function wants no replicas. The room is only read.
func observeFunctions(s Snapshot, room *room) (deployed, deleted []*functionState) {
	isDeployed := make(map[function.Ref]bool, len(s.Functions))
	deployed = make([]*functionState, len(s.Functions))
	for i := range s.Functions {
		spec := &s.Functions[i]
		isDeployed[spec.Ref] = true
		deployed[i] = newFunctionState(spec, s.Replicas[spec.Ref], room, s.Now)
	}
	for ref, replicas := range s.Replicas {
		if !isDeployed[ref] {
			deleted = append(deleted, newFunctionState(&Function{Ref: ref}, replicas, room, s.Now))
		}
	}
	slices.SortFunc(deleted, func(a, b *functionState) int { return a.spec.Compare(b.spec.Ref) })
	return deployed, deleted
}

func newFunctionState(spec *Function, replicas []model.Replica, room *room, now time.Time) *functionState {
	f := &functionState{
		input:    input{spec: spec, now: now, minimum: spec.Replicas - spec.Extra, demand: sumLoads(spec.Loads)},
		replicas: replicaView{all: slices.Clone(replicas)},
		update:   updateState{History: spec.History},
	}
	if f.isTemporaryCopy() {
		// With no minimum and a share larger than any real one, a copy is the last to get room and the first to lose it.
		f.minimum = 0
		f.share = math.MaxInt32
	}
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		addRouterReports(replica, spec.Loads)
		if replica.Booking == nil {
			replica.Parking = model.Parking{} // Only a damaged record has a parking state and no booking.
			continue
		}
		replica.Displaced = replica.Displaced || room.hasFaultyGPU(replica.Booking) || replica.ParkingFailed(now)
		if givesWay := replicaGivesWay(spec, replica); replica.Booking.Mode == slice.Temporal || replica.Booking.Parkable || givesWay {
			// Later phases change such a booking in place, so it must not be the snapshot's.
			replica.Booking = new(laterBooking(replica, givesWay))
		}
		if isActive(replica) {
			f.share += room.weight(replica.Booking)
		}
	}
	f.inUse = isInUse(f)
	observeResidency(f)
	return f
}

// addRouterReports marks a replica that any router has seen answer a call, or has flagged for timing out.
func addRouterReports(replica *model.Replica, loads []model.Load) {
	for i := range loads {
		// Answering is a long list, and matters only for a replica that has no process on its GPU.
		if replica.Applied.OffGPU && slices.Contains(loads[i].Answering, replica.ID) {
			replica.Served = true
		}
		if slices.Contains(loads[i].Flagged, replica.ID) {
			replica.Flagged = true
		}
	}
}
