// Package failure works out why a replica exited or cannot start, from what a back end has observed: the exit code, the
// output and the open sockets. Both back ends use it, so each cause is recognized and worded in one place. It does no
// I/O.
package failure

import "errors"

// Reason is a category of failure. Its values appear as a label in the metrics.
type Reason string

// The reasons for which a replica fails.
const (
	Pull         Reason = "pull"
	Command      Reason = "command"
	Port         Reason = "port"
	StartTimeout Reason = "start_timeout"
	Exit         Reason = "exit"
	HostMemory   Reason = "host_memory"
	GPUMemory    Reason = "gpu_memory"
	Health       Reason = "health"
	Hung         Reason = "hung"
	MPSRefused   Reason = "mps_refused"
	Other        Reason = "other"
)

var summaries = map[Reason]string{
	Pull:         "its image cannot be pulled",
	Command:      "its command cannot be run",
	Port:         "it does not listen where it should",
	StartTimeout: "it does not become ready in time",
	Exit:         "its process exits",
	HostMemory:   "it runs out of host memory",
	GPUMemory:    "it runs out of GPU memory",
	Health:       "it fails its health probe",
	Hung:         "it has stopped answering",
	MPSRefused:   "its GPU refuses it",
}

// Summary words the category for a caller without the password. It gives "" for Other, and for an unknown reason.
func (r Reason) Summary() string { return summaries[r] }

// Failure is why a replica failed: a category, and a sentence for the function's status. The zero value means no
// failure.
type Failure struct {
	Reason Reason
	Text   string
}

func (f Failure) Error() string { return f.Text }

// Of returns the Failure that err wraps. For any other error it returns a Failure with the reason Other and err's text.
func Of(err error) Failure {
	if f, ok := errors.AsType[Failure](err); ok {
		return f
	}
	return Failure{Reason: Other, Text: err.Error()}
}
