package function

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Policy is a way to choose among replicas.
type Policy string

// The values of faas-slice/routing.
const (
	Fastest       Policy = "fastest"
	LeastInflight Policy = "least-inflight"
	Random        Policy = "random"
	FasterHalf    Policy = "faster-half"
)

// Calls are the settings that routing goes by.
type Calls struct {
	Policy Policy
	// MaxInflight is how many calls a replica takes at once; 0 is any number.
	MaxInflight int
	// Silence is how long a replica may send nothing during a call.
	Silence time.Duration
	// SlowAfter is the call time that flags a replica as timed out; 0 judges it by its own record alone.
	SlowAfter time.Duration
	// LateAfter is the time, waiting included, past which the scaler is told that a call was late; 0 for never.
	LateAfter time.Duration
	// StartTimeout is how long a replica may take to become ready.
	StartTimeout time.Duration
}

// Limits are the operator's bounds on every function.
type Limits struct {
	Replicas int `json:"replicas"`
	// Silence applies to functions with no exec_timeout.
	Silence time.Duration `json:"-"`
	// ScaleDefaults are scaling labels for the functions that lack them.
	ScaleDefaults map[string]string `json:"scaleDefaults,omitempty"`
	// OneMachine says that there is no Kubernetes.
	OneMachine bool `json:"oneMachine"`
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits { return Limits{Replicas: 1000, Silence: 5 * time.Minute} }

// Calls gives the settings of a function that sets none.
func (l Limits) Calls() Calls {
	return Calls{Policy: Fastest, Silence: l.Silence, StartTimeout: 10 * time.Minute}
}

// CheckReplicas refuses a count past the limit.
func (l Limits) CheckReplicas(field string, count uint64) error {
	if count > uint64(l.Replicas) {
		return refusal.Invalid("%s: %d is more than the limit of %d replicas; ask for fewer, or raise --max-replicas",
			field, count, l.Replicas)
	}
	return nil
}
