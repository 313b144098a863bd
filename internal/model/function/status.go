package function

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/openfaas/faas-provider/types"
)

// State sums a function up in one word.
type State string

// The states of a function.
const (
	// Ready means that all wanted replicas take calls.
	Ready State = "Ready"
	// Starting means that a replica is on its way.
	Starting State = "Starting"
	// Waiting means that a replica has no room.
	Waiting State = "Waiting"
	// Failing means that a replica crashed or cannot start.
	Failing State = "Failing"
	// ScaledToZero means that no replica is wanted.
	ScaledToZero State = "ScaledToZero"
	// Invalid means that the function cannot be read, and that its replicas are left as they are.
	Invalid State = "Invalid"
)

// Status is how a function is doing.
type Status struct {
	State State
	// Details are what users read in faas-slice/status.
	Details
	// Wanted is the count that was asked for.
	Wanted int
	// Running counts replicas that are not being stopped, and Ready those that take calls.
	Running, Ready int
	// Starting leaves out replicas that wait or fail. StartTook is the quickest start among the ready ones.
	Starting  int
	StartTook time.Duration
	// Parked counts the ready replicas that are parked, or on their way there or back.
	Parked int
	// Waiting counts the replicas that have no room or are held back.
	Waiting int
	// Speed is what a profile says of its replicas.
	Speed Speed
	History
}

// Details are the facts behind a status's message.
type Details struct {
	// Text, where set, is the whole message.
	Text string `json:"text,omitempty"`
	// WhyWaiting is the reason for which replicas have no room or are held back.
	WhyWaiting string `json:"whyWaiting,omitempty"`
}

// Message words the details in a way that does not change with time.
func (d Details) Message() string { return d.Text }

// MessageAt words the details as they are shown at one moment.
func (d Details) MessageAt(now time.Time) string { return WithTimeSoFar(d.Text, now) }

// Speed is what one replica is expected to do. The zero value expects nothing.
type Speed struct {
	// Rate is the most calls a second, and AtOnce about how many it then serves side by side.
	Rate, AtOnce float64
}

// History is what a back end stores of a function's updates.
type History struct {
	// ReadyRevision is the last revision that was ready with no older replica left.
	ReadyRevision string `json:"readyRevision,omitempty"`
	// FailedRevision was given up because of Failure, without ever being ready.
	FailedRevision string `json:"failedRevision,omitempty"`
	Failure        string `json:"failure,omitempty"`
}

// Public gives as much of the status as a caller without the password may see.
// The message of a function that is not just waiting can quote its output or its settings.
func (s Status) Public() string {
	if s.State == Waiting {
		return s.Message()
	}
	return "it cannot start; faas-cli describe says why, under " + KeyStatus
}

const waitingBecause = " waiting: "

// WaitingBecause words why some replicas, such as "f-1 is", have no place.
func WaitingBecause(subject, why string) string { return subject + waitingBecause + why }

// StartingSince words the time at which a start began. A stored message cannot hold the time so far, or it would change every second.
func StartingSince(began time.Time) string {
	return "starting since " + began.UTC().Format(time.RFC3339)
}

var startingSince = regexp.MustCompile(`(; \d+ starting) since ([\dT:-]+Z)`)

// WithTimeSoFar gives a status's message as it is shown at one moment.
func WithTimeSoFar(message string, now time.Time) string {
	found := startingSince.FindStringSubmatch(message)
	if found == nil {
		return message
	}
	began, err := time.Parse(time.RFC3339, found[2])
	if err != nil {
		return message
	}
	return strings.Replace(message, found[0], fmt.Sprintf("%s for %s", found[1], max(now.Sub(began), 0).Truncate(time.Second)), 1)
}

// Describe gives a function as the API shows it: as it was deployed, plus its name label and its status.
func Describe(d types.FunctionDeployment, created time.Time, status Status, calls uint64) types.FunctionStatus {
	labels, annotations := cloned(d.Labels), cloned(d.Annotations)
	labels[LabelName] = d.Service
	annotations[KeyStatus] = status.MessageAt(time.Now())
	return types.FunctionStatus{
		Name: d.Service, Namespace: d.Namespace, Image: d.Image, EnvProcess: d.EnvProcess, EnvVars: d.EnvVars,
		Constraints: d.Constraints, Secrets: d.Secrets, Limits: d.Limits, Requests: d.Requests,
		ReadOnlyRootFilesystem: d.ReadOnlyRootFilesystem, Labels: &labels, Annotations: &annotations,
		Replicas: uint64(status.Wanted), AvailableReplicas: uint64(status.Ready), CreatedAt: created, InvocationCount: float64(calls),
	}
}
