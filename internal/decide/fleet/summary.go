package fleet

import (
	"cmp"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// replicaSummary sums up a function's replicas as they will be once the step's actions are carried out.
type replicaSummary struct {
	counts function.ReplicaCounts
	// running counts the replicas that are not being stopped, other than those that counts.Lost counts.
	running int
	// notAwake counts the ready replicas that are parked, being parked or waking.
	notAwake int
	// hasOlderRevision says that a replica of another revision exists on a node that answers, even if it is stopping.
	hasOlderRevision bool
	// failing are the replicas that have a problem now, and restarted those that have been restarted and have none.
	failing, restarted replicaSet
	// offGPU are the replicas that have served calls although they have no process on their GPU.
	offGPU replicaSet
	// offGPUUnconfirmed says that a replica has no process on its GPU, but does not count as having served a call yet.
	offGPUUnconfirmed bool
	// longestStarting is the replica that has been starting for the longest time, or nil if no start's time is known.
	longestStarting *model.Replica
	// hostMemory is what the parked replicas take, and what woken servers keep.
	hostMemory slice.Bytes
	// wakeTook is the time of a replica's last wake, or an estimate for a parked replica that has had none.
	wakeTook time.Duration
	// quickestStart is the shortest time that a ready replica took to start.
	quickestStart time.Duration
	// replicaNote is the Note of one of the replicas.
	replicaNote string
	gpu         function.GPUNotes
}

// replicaSet counts some replicas, and keeps the first by name as an example for the status.
type replicaSet struct {
	count int
	first *model.Replica
}

func (s *replicaSet) add(replica *model.Replica) {
	s.count++
	if s.first == nil || function.CompareReplicas(replica.Name, s.first.Name) < 0 {
		s.first = replica
	}
}

func (s *replicaSet) names() function.ReplicaNames {
	if s.first == nil {
		return function.ReplicaNames{}
	}
	return function.ReplicaNames{First: s.first.Name, Count: s.count}
}

// summarize reads a function's replicas and actions, and changes neither. Where replicas have different texts for one
// field, it keeps the greatest, so that the status gives one text and does not depend on the replicas' order.
func summarize(f *functionState, ledger *placement.Ledger) replicaSummary {
	s := replicaSummary{running: len(f.actions.start)}
	s.counts.Wanted = f.spec.Replicas
	s.counts.Starting = len(f.actions.start)
	for i := range f.actions.start {
		s.gpu.Simulated = s.gpu.Simulated || f.actions.start[i].GPU.Simulated
	}
	stopped := make(map[string]bool, len(f.actions.stop))
	for i := range f.actions.stop {
		stopped[f.actions.stop[i].Name] = true
	}
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if replica.Revision != f.spec.Revision && !replica.Lost {
			s.hasOlderRevision = true
		}
		if !isActive(replica) || stopped[replica.Name] {
			continue
		}
		if replica.Lost && replica.Phase != model.Ready {
			s.counts.Lost++
			continue
		}
		s.addRunning(f, replica)
		if replica.Booking != nil {
			s.addGPUs(f, replica, ledger)
			s.addEnforcement(replica)
		}
	}
	return s
}

func (s *replicaSummary) addRunning(f *functionState, replica *model.Replica) {
	s.running++
	s.replicaNote = max(s.replicaNote, replica.Note)
	// The status gives the failure of a version that was given up once, and not again for that version's replicas.
	givenUp := f.update.Failure != "" && replica.Revision == f.spec.Revision
	if replica.Phase != model.Ready && replica.Problem != "" {
		if !givenUp {
			s.failing.add(replica)
		}
		return
	}
	if replica.Restarts > 0 && !givenUp {
		s.restarted.add(replica)
	}
	if replica.Phase == model.Ready {
		s.addReady(replica, f.spec.Revision)
	} else {
		s.addStarting(replica)
	}
}

func (s *replicaSummary) addReady(replica *model.Replica, wantedRevision string) {
	s.counts.Ready++
	if replica.Revision != wantedRevision {
		s.counts.Older++
	}
	s.quickestStart = min(cmp.Or(s.quickestStart, replica.StartTook), replica.StartTook)
	s.wakeTook = max(s.wakeTook, expectedWake(replica.Parking))
	if replica.Parking.State != model.Awake {
		s.notAwake++
	}
	if replica.Parking.State == model.Parked || replica.KeepsHostMemory() {
		s.hostMemory += replica.Booking.HostMemory()
	}
	switch replica.Parking.State {
	case model.Parked:
		s.counts.Parked++
	case model.Draining, model.Saving:
		if replica.Booking.Parked {
			s.counts.BeingParked++
		} else {
			s.counts.GivingWay++
		}
	case model.Waking:
		s.counts.Waking++
	}
}

func (s *replicaSummary) addStarting(replica *model.Replica) {
	s.counts.Starting++
	if replica.StartingSince.IsZero() {
		return
	}
	longest := s.longestStarting
	if longest == nil || byStartTime(replica, longest) < 0 {
		s.longestStarting = replica
	}
}

func byStartTime(a, b *model.Replica) int {
	return cmp.Or(a.StartingSince.Compare(b.StartingSince), function.CompareReplicas(a.Name, b.Name))
}

// addGPUs notes the ways in which a replica's GPUs cannot give it what its slice asks for.
func (s *replicaSummary) addGPUs(f *functionState, replica *model.Replica, ledger *placement.Ledger) {
	notes := &s.gpu
	for _, uuid := range replica.Booking.GPUs {
		gpu := ledger.GPU(uuid)
		if gpu.UUID == "" {
			continue
		}
		notes.Simulated = notes.Simulated || gpu.Simulated
		notes.UnifiedMemory = notes.UnifiedMemory || gpu.Unified && f.parks()
		if gpu.NoGate && replica.Booking.IsGated() {
			notes.WhyNoGate = max(notes.WhyNoGate, cmp.Or(gpu.WhyNoGate, function.DriverLacksGate))
		}
		if ledger.OthersUseBookedMemory(uuid) && replica.Parking.State != model.Parked {
			notes.UsedByOthers = max(notes.UsedByOthers, gpu.UsedByOthers)
		}
	}
	if gpu := ledger.Smallest(replica.Booking.GPUs); gpu.UUID != "" && f.spec.Slice != nil && replica.Revision == f.spec.Revision {
		if memory := f.spec.Slice.On(gpu.Memory).Memory; memory != replica.Booking.Memory {
			notes.NextMemory = memory
		}
	}
}

// addEnforcement notes what a replica's node reports that it could not do for the replica.
func (s *replicaSummary) addEnforcement(replica *model.Replica) {
	notes := &s.gpu
	if replica.Applied.Unenforced != "" {
		notes.WhyUnenforced = max(notes.WhyUnenforced, replica.Applied.Unenforced)
		return
	}
	notes.PauseError = max(notes.PauseError, replica.Applied.GateError)
	notes.ParkError = max(notes.ParkError, replica.Parking.Refusal)
	if !replica.Applied.OffGPU || replica.Phase != model.Ready || replica.Parking.State != model.Awake {
		return
	}
	if replica.Served {
		s.offGPU.add(replica)
	} else {
		s.offGPUUnconfirmed = true
	}
}
