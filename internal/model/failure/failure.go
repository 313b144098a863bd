// Package failure tells why a replica ended or cannot start, from what a back end has seen of it.
// Each cause is told apart and worded here, once. It is pure, and may import only function and slice.
package failure

import "errors"

// Reason is a kind of failure, as the label of a metric.
type Reason string

// The reasons.
const (
	Pull         Reason = "pull"
	Command      Reason = "command"
	Port         Reason = "port"
	StartTimeout Reason = "start_timeout"
	Exit         Reason = "exit"
	HostMemory   Reason = "host_memory"
	GPUMemory    Reason = "gpu_memory"
	Health       Reason = "health"
	MPSRefused   Reason = "mps_refused"
	Other        Reason = "other"
)

// Failure is a reason, and its words for the status. The zero value is none.
type Failure struct {
	Reason Reason
	Text   string
}

func (f Failure) Error() string { return f.Text }

// Of gives the failure that an error is, or else one for another reason.
func Of(err error) Failure {
	if f, ok := errors.AsType[Failure](err); ok {
		return f
	}
	return Failure{Reason: Other, Text: err.Error()}
}
