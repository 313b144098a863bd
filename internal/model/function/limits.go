package function

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Policy is how the router chooses the replica for a call.
type Policy string

// These are the policies that the annotation faas-slice/routing can name.
const (
	Fastest       Policy = "fastest"
	LeastInflight Policy = "least-inflight"
	Random        Policy = "random"
	FasterHalf    Policy = "faster-half"
)

// CallSettings are a function's settings for routing and timing its calls.
type CallSettings struct {
	Policy Policy
	// MaxInflight is how many calls a replica takes at once. Zero means no limit.
	MaxInflight int
	// ServesModel says that the function is a model server, which queues the calls that it has no slot for. Slots is
	// what its flags tell of their number. Both count only where MaxInflight is 0.
	ServesModel bool
	Slots       engine.Slots
	// StreamUsage is what the function's engine or command line tells of how its server reports a stream's tokens.
	StreamUsage engine.StreamUsage
	// CallTimeout is the idle timeout of a call: how long a replica may send nothing before the call fails.
	CallTimeout time.Duration
	// SlowAfter is the call duration above which the router flags a replica as timed out. If it is 0, a replica is
	// compared only with its own past calls.
	SlowAfter time.Duration
	// LateAfter is the call duration, including time in the queue, above which a call is reported to the autoscaler as
	// late. If it is 0, no call is late.
	LateAfter time.Duration
	// StartTimeout is how long a replica may take to become ready.
	StartTimeout time.Duration
}

// Limits are the bounds and defaults that the provider's operator sets for every function.
type Limits struct {
	// Replicas is the most replicas that one function may have.
	Replicas int `json:"replicas"`
	// CallTimeout is the idle timeout of a call, for functions that set no exec_timeout.
	CallTimeout time.Duration `json:"-"`
	// ScaleDefaults are the default values of the scaling labels, by label.
	ScaleDefaults map[string]string `json:"scaleDefaults,omitempty"`
	// OneMachine says that the provider runs on one machine, without Kubernetes.
	OneMachine bool `json:"oneMachine"`
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits { return Limits{Replicas: 1000, CallTimeout: 5 * time.Minute} }

// DefaultCallSettings returns the call settings of a function that sets none of its own.
func (l Limits) DefaultCallSettings() CallSettings {
	return CallSettings{Policy: Fastest, CallTimeout: l.CallTimeout, StartTimeout: 10 * time.Minute}
}

// CheckReplicas refuses a replica count above the limit. The error names field as the count's source.
func (l Limits) CheckReplicas(field string, count uint64) error {
	if count > uint64(l.Replicas) {
		return refusal.Invalid("%s: %d is more than the limit of %d replicas; ask for fewer, or raise --max-replicas",
			field, count, l.Replicas)
	}
	return nil
}
