package fleet

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/rollout"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// functionState is the working state of one function during one Step. Each phase says which parts it changes.
type functionState struct {
	input
	replicas replicaView
	update   updateState
	request  request
	// unplacedUpdate is set if the wanted version found no room at all, or is being prepared, so that request is now for the previous
	// version. It is the wanted version's request, kept so that the status can say why that version waits.
	unplacedUpdate *request
	// awaitsTurn says that calls wait for the function, and that no replica which could serve them is awake or on its way.
	awaitsTurn bool
	// outranksWaiters says that the function is awaited, and that so is one of a lower priority whose turn comes later.
	outranksWaiters bool
	// overtakes is the function of a higher priority before which this one has its turn, because it is overdue. It may be nil.
	overtakes *functionState
	// lacksHostMemory says that a replica would be parked for being idle, if there were host memory for it.
	lacksHostMemory bool
	// reservation is the set of GPUs that is reserved for the function's next replica, or nil.
	reservation *reservation
	// move is set while replicas of the function are being replaced, to free a set of GPUs for another function.
	move    *move
	actions actions
	// share is the function's total share of the GPUs, counting both booked and promised room. Fairness between
	// functions is judged by it. The methods of room keep it up to date.
	share slice.Share
}

// input is the part of a function's state that no phase changes after the first.
type input struct {
	// spec points into the caller's Snapshot.
	spec *Function
	now  time.Time
	// minimum is how many of the wanted replicas no other function may preempt.
	minimum int
	demand  demand
	// inUse says that the function is being called, so that only another function's calls may take its room.
	inUse  bool
	member membership
}

// replicaView is a function's existing replicas as the step sees them.
type replicaView struct {
	// all is the step's own copy of the replicas. A replica's booking is as it will be once the parking or waking that is
	// under way has ended. Phases change the parking state in place, and the booking if it is temporal or gives way.
	all []model.Replica
	// Diff sorts the replicas into those that stay, go and are missing. The compare phase sets it.
	rollout.Diff
}

// updateState is how the update to a function's wanted version is going, and how its turns on the GPU are.
type updateState struct {
	// History begins as the stored history, and is reported in the status to be stored again.
	function.History
	// failing says that the wanted version is failing, but still has time to become ready.
	failing bool
	// justGivenUp says that this step has given the wanted version up. The back end has not stored that yet.
	justGivenUp bool
	// justUnloaded says that this step has stopped a replica to give way.
	justUnloaded bool
}

// request is a function's request for room: the missing replicas of one version.
type request struct {
	version *Version
	// waiting names the replicas that have not been started.
	waiting []string
	// promised is how many of the waiting replicas will get room that is being freed.
	promised int
	// granted counts the version's replicas that exist, start in this step, or have been promised room.
	granted int
	// replaceable are the function's replicas of other versions, which may be stopped to free room for the waiting ones.
	replaceable []model.Replica
	// mayReplace says that one of the replaceable replicas may be stopped in this step.
	mayReplace bool
	// whyWaiting is the reason for the status. It is empty until a replica has had to wait.
	whyWaiting string
	// closed says that the request can get no more room in this step.
	closed bool
	// awaitsGPU says that a GPU on which the waiting replicas may run is about to be available again.
	awaitsGPU bool
	// keptForWake says that whyWaiting already blames the room that parked replicas keep.
	keptForWake bool
	// deferred says that there is room for the waiting replicas as soon as a call waits for them, but not before.
	deferred bool
	// dormant counts the missing replicas that are left out of waiting, as they gave way and nobody has asked for them since.
	dormant int
}

// actions are the starts and stops that the step has decided for one function.
type actions struct {
	start []Start
	stop  []model.Replica
	// stoppedFor is the failure of a replica that was stopped to free its room.
	stoppedFor Failure
}

// isTemporaryCopy tells whether the function is a short-lived copy of another one, such as profiling deploys.
func (in *input) isTemporaryCopy() bool { return !in.spec.Expiry.IsZero() }

// nameFor gives the function's name as another function's status shows it: with its namespace, if that differs.
func (in *input) nameFor(other *functionState) string {
	if in.spec.Namespace != other.spec.Namespace {
		return in.spec.String()
	}
	return in.spec.Name
}

// parks tells whether the function asks for its idle replicas to be parked.
func (in *input) parks() bool { return in.spec.Slice != nil && in.spec.Slice.ParkAfter > 0 }

func (in *input) givesWay() bool { return in.spec.givesWay() }

// prewarmedAndUnused tells whether the function has or wants room only for calls that may never come.
func (in *input) prewarmedAndUnused() bool { return in.spec.Prewarmed && !in.demand.hasCalls() }

// takesSeveralGPUs tells whether each of the request's replicas takes several whole GPUs.
func (r *request) takesSeveralGPUs() bool { return r.version.Slice != nil && r.version.Slice.Count > 1 }

// makeDormant withdraws the request's replicas until somebody asks for them.
func (r *request) makeDormant() { r.dormant, r.waiting = len(r.waiting), nil }

// needsRoom tells whether the request is open and has a replica that has neither started nor been promised room.
func (r *request) needsRoom() bool { return !r.closed && r.promised < len(r.waiting) }

// belowMinimum tells whether the next replica that the function is granted counts towards its minimum.
func (f *functionState) belowMinimum() bool { return f.request.granted < f.minimum }

// stops tells whether the step has decided to stop the replica.
func (a *actions) stops(replica *model.Replica) bool {
	for i := range a.stop {
		if a.stop[i].Name == replica.Name {
			return true
		}
	}
	return false
}

// isActive tells whether a replica is starting or ready, as opposed to stopping or ended.
func isActive(replica *model.Replica) bool { return replica.Phase <= model.Ready }
