package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// slowStart is how long a start must last before the status gives its time. A quicker start thus costs no extra
	// write of the status.
	slowStart = 2 * time.Second
	// slowTurn is how long calls must wait for a parked function before the status mentions it.
	slowTurn = time.Second
)

// statusOf gives a function's status after the step. It has only facts, which package function puts into words.
func statusOf(
	f *functionState, s *replicaSummary, ledger *placement.Ledger, nameOwners map[string]function.ModelName,
) function.Status {
	req := reportedRequest(f)
	details := detailsOf(f, s)
	state := stateOf(f, s)
	if details.WaitingReplicas.Count > 0 {
		details.WhyWaiting = req.whyWaiting
		details.WaitsOnlyForRoom = state == function.Waiting && len(req.version.SchedulerRefusals) == 0
	}
	addPlace(&details, f, s)
	// Even a function that is scaled to zero is told that it has lost a model name, as no call by that name wakes it.
	for _, name := range f.spec.ModelNames {
		if owner := nameOwners[name.Model]; owner != name {
			details.LostModelName = function.LostModelName{Model: name.Model, To: owner.By.String()}
			break
		}
	}

	status := function.Status{
		State:     state,
		Details:   details.Normalized(),
		Wanted:    f.spec.Replicas,
		Running:   s.running,
		Ready:     s.counts.Ready,
		Starting:  s.counts.Starting,
		StartTook: s.quickestStart,
		Parked:    s.notAwake,
		Waiting:   details.WaitingReplicas.Count,
		Speed:     meanSpeed(f, ledger),
		History:   f.update.History,
	}
	wantedIsReady := s.counts.Ready > s.counts.Older
	if f.spec.WhyInvalid == "" && wantedIsReady && (!s.hasOlderRevision || f.spec.ReadyRevision == "") {
		status.ReadyRevision = f.spec.Revision
	}
	return status
}

// reportedRequest gives the request whose waiting replicas the status reports. While the previous version stands in for
// a wanted version that has no room, the user needs to know about the wanted one.
func reportedRequest(f *functionState) *request { return cmp.Or(f.unplacedUpdate, &f.request) }

func stateOf(f *functionState, s *replicaSummary) function.State {
	req := reportedRequest(f)
	givenUp := f.update.Failure != ""
	// Routers keep calls waiting in the state Starting. They should do so while a new version fails, since the
	// previous one is about to be brought back, and while a GPU's agent restarts.
	replicaExpected := f.update.failing || f.update.justGivenUp || f.request.awaitsGPU
	switch {
	case f.spec.WhyInvalid != "":
		return function.Invalid
	case f.spec.Replicas == 0:
		return function.ScaledToZero
	case givenUp && s.counts.Ready > 0, isUnloaded(f, s) && f.update.Residency.Crashed:
		return function.Failing
	case isUnloaded(f, s):
		return function.Stopped
	case s.counts.Starting > 0, f.request.promised > 0, s.counts.Ready == 0 && replicaExpected:
		return function.Starting
	case len(req.waiting) > 0 && req.version.Backoff.Preparing:
		return function.Starting
	case givenUp, s.failing.count > 0, len(req.waiting) > 0 && req.version.Backoff.Reason != "":
		return function.Failing
	case len(req.waiting) > 0:
		return function.Waiting
	}
	return function.Ready
}

// detailsOf gives the facts that the status message mentions, and no others, so that a stored status changes only when
// its message does.
func detailsOf(f *functionState, s *replicaSummary) function.Details {
	switch {
	case f.spec.WhyInvalid != "":
		return function.Details{WhyInvalid: f.spec.WhyInvalid}
	case f.spec.Replicas == 0:
		return function.Details{AtZero: true, WhyScaled: f.spec.WhyScaled, Download: f.spec.Backoff.Download}
	}
	allParked := s.counts.Ready > 0 && s.notAwake == s.counts.Ready
	d := function.Details{
		Counts:           s.counts,
		WhyUpdateFailed:  f.update.Failure,
		WhyScaled:        f.spec.WhyScaled,
		Download:         f.spec.Backoff.Download,
		CallsWaitForTurn: allParked && f.demand.waiting > 0 && f.demand.oldestWait > slowTurn,
		GPU:              s.gpu,
		ReplicaNote:      s.replicaNote,
		Notes:            function.JoinNotes(slices.Concat(f.spec.Notes, f.member.notes)),
	}
	d.GPU.OffGPU, d.GPU.LacksHostMemory = s.offGPU.names(), f.lacksHostMemory
	d.GPU.ParkError = cmp.Or(d.GPU.ParkError, f.update.Residency.ParkError)
	if replica := s.longestStarting; replica != nil {
		d.StartProgress = replica.StartProgress
		if f.now.Sub(replica.StartingSince) >= slowStart {
			d.StartingSince = replica.StartingSince
		}
	}
	if replica := s.failing.first; replica != nil {
		d.FailingReplicas = s.failing.names()
		d.WhyFailing, d.KindOfFailure = replica.Problem, replica.ProblemReason.Summary()
	}
	if replica := s.restarted.first; replica != nil {
		d.LastRestart = function.Restart{Replica: replica.Name, Number: replica.Restarts, Cause: replica.LastFailure.Text}
	}
	if waiting := reportedRequest(f).waiting; len(waiting) > 0 && (f.unplacedUpdate != nil || !isUnloaded(f, s)) {
		d.WaitingReplicas = function.ReplicaNames{First: waiting[0], Count: len(waiting)}
	}
	return d
}

// isUnloaded tells whether the function has no replica only because no call waits for it.
func isUnloaded(f *functionState, s *replicaSummary) bool {
	req := &f.request
	wasJustUnloaded := (f.update.Residency.Unloaded || req.dormant > 0) && len(req.waiting) == 0
	return f.spec.Replicas > 0 && s.running == 0 && req.promised == 0 && (req.deferred || wasJustUnloaded)
}

// addPlace says where the model of a function that gives way is, and what its next call will cost.
func addPlace(d *function.Details, f *functionState, s *replicaSummary) {
	if f.spec.WhyInvalid != "" || !f.givesWay() && !isUnloaded(f, s) {
		return
	}
	residency := &f.update.Residency
	d.HostMemory = s.hostMemory
	switch {
	case s.running == 0 && f.request.dormant > 0 && len(f.request.waiting) > 0:
		d.Place = function.PlaceStopped // Its next call would be refused.
	case s.running == 0:
		d.Place, d.NextCallWaits = function.PlaceStopped, residency.LoadTook
	case s.running == s.counts.Parked && d.ReplacementIsDue():
		d.Place, d.NextCallWaits = function.PlaceParked, residency.LoadTook
	case s.running == s.counts.Parked:
		d.Place, d.NextCallWaits = function.PlaceParked, residency.WakeTook
	default:
		d.Place = function.PlaceGPU
	}
	switch {
	case !isUnloaded(f, s):
	case residency.Unloaded, f.request.dormant > 0:
		d.WhyStopped = cmp.Or(residency.Why, function.StoppedAsNobodyWaits)
	default:
		d.WhyStopped = function.NotLoadedYet
	}
}

// statusDependsOnTime tells whether the status may change with no event to announce it: a start may become slow, or a
// replica with no process on its GPU may come to count as having served calls.
func statusDependsOnTime(f *functionState, s *replicaSummary) bool {
	if s.offGPUUnconfirmed {
		return true
	}
	if f.spec.WhyInvalid != "" || f.spec.Replicas == 0 || s.longestStarting == nil {
		return false
	}
	return f.now.Sub(s.longestStarting.StartingSince) < slowStart
}

// meanSpeed gives the mean of the speeds that the function's profile predicts for the replicas of the wanted version.
func meanSpeed(f *functionState, ledger *placement.Ledger) (mean function.Speed) {
	if len(f.spec.Speeds) == 0 {
		return mean
	}
	count := 0.0
	add := func(revision string, booking *model.Booking) {
		if booking == nil || revision != f.spec.Revision {
			return
		}
		gpuModel := ledger.GPU(booking.GPUs.First()).Model
		if one := f.spec.Speeds.Predict(gpuModel, booking); one.Rate > 0 {
			count++
			mean.Rate += (one.Rate - mean.Rate) / count
			mean.AtOnce += (one.AtOnce - mean.AtOnce) / count
		}
	}
	for i := range f.replicas.all {
		add(f.replicas.all[i].Revision, f.replicas.all[i].Booking)
	}
	for i := range f.actions.start {
		add(f.actions.start[i].Revision, f.actions.start[i].Booking)
	}
	return mean
}
