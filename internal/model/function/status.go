package function

import (
	"time"

	"github.com/openfaas/faas-provider/types"
)

// State sums a function up in one word.
type State string

// The states of a function.
const (
	// Ready means that all wanted replicas take calls.
	Ready State = "Ready"
	// Starting means that a replica is starting, or will start as soon as its room has been freed.
	Starting State = "Starting"
	// Waiting means that a replica has no room on any GPU.
	Waiting State = "Waiting"
	// Failing means that a replica crashed or cannot start.
	Failing State = "Failing"
	// Stopped means that the function has no replica, because its room is better used by others. Its next call loads it.
	Stopped State = "Stopped"
	// ScaledToZero means that no replica is wanted.
	ScaledToZero State = "ScaledToZero"
	// Invalid means that the function's definition cannot be read. No replica is started, and healthy replicas stay.
	Invalid State = "Invalid"
)

// Status is how a function is doing.
type Status struct {
	State State
	// Details are the facts behind the message that users read in the faas-slice/status annotation.
	Details
	// Wanted is the number of replicas that was asked for.
	Wanted int
	// Running counts the replicas that are not being stopped.
	Running int
	// Ready counts the replicas that take calls, including parked ones, which a call wakes.
	Ready int
	// Starting counts the replicas that are starting normally. It leaves out replicas that wait or fail.
	Starting int
	// StartTook is the shortest time that a ready replica took to start.
	StartTook time.Duration
	// Parked counts the ready replicas that are parked, being parked or waking.
	Parked int
	// Waiting counts the replicas that cannot be started yet, for lack of room or because of a back-off.
	Waiting int
	// Speed is what the function's profile predicts for one of its replicas.
	Speed Speed
	History
}

// Speed is how fast one replica is expected to serve. The zero value means that nothing is known.
type Speed struct {
	// Rate is the most calls that the replica serves in a second.
	Rate float64
	// AtOnce is about how many calls the replica serves concurrently at that rate.
	AtOnce float64
}

// History is what a back end stores about a function's updates, and about its turns on the GPU.
type History struct {
	// ReadyRevision is the revision of the last good version: the last one that was ready with no older replica left.
	ReadyRevision string `json:"readyRevision,omitempty"`
	// FailedRevision, where set, is a revision that was given up without ever being ready.
	FailedRevision string `json:"failedRevision,omitempty"`
	// Failure says why FailedRevision was given up.
	Failure   string    `json:"failure,omitempty"`
	Residency Residency `json:"residency,omitzero"`
}

// LoadsOnCall tells whether the function has no replica only because no call waits for it. That includes a function
// whose state is Failing because its replica gave way while failing: the next call starts a new replica.
func (s Status) LoadsOnCall() bool {
	return s.State == Stopped || s.State == Failing && s.WhyStopped != ""
}

// Describe gives a function as the API shows it: as it was deployed, plus its name label and its status.
func Describe(d types.FunctionDeployment, created time.Time, status Status, calls uint64) types.FunctionStatus {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	labels[LabelName] = d.Service
	annotations[KeyStatus] = status.MessageAt(time.Now())
	withoutFileLists(annotations)
	wanted := status.Wanted
	if status.LoadsOnCall() {
		// An OpenFaaS gateway holds calls back until a replica is available, and asks for one only if it sees 0 here.
		wanted = 0
	}
	return types.FunctionStatus{
		Name: d.Service, Namespace: d.Namespace, Image: d.Image, EnvProcess: d.EnvProcess, EnvVars: d.EnvVars,
		Constraints: d.Constraints, Secrets: d.Secrets, Limits: d.Limits, Requests: d.Requests,
		ReadOnlyRootFilesystem: d.ReadOnlyRootFilesystem, Labels: &labels, Annotations: &annotations,
		Replicas: uint64(wanted), AvailableReplicas: uint64(status.Ready),
		CreatedAt: created, InvocationCount: float64(calls),
	}
}
