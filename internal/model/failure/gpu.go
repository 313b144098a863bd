package failure

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// MaxToleratedMPSRefusals is how many times a replica may exit because MPS refused it before such an exit counts as a failure.
// MPS refuses new clients while its server starts, recovers from a fault or ends another client's work.
const MaxToleratedMPSRefusals = 3

// AwaitingMPS is the status text of a replica that is restarted after a refusal by MPS that did not count as a failure.
const AwaitingMPS = "MPS was not ready for it, so it is started again"

// mpsNotReady matches how programs report CUDA's error 807: by its names, its description or its number.
var mpsNotReady = regexp.MustCompile(
	`(?i)MPS_?SERVER_?NOT_?READY|MPS server is not ready|\b(cuda\w*|cuInit)\b.*\b(error|code|failure)\W{1,3}807\b`)

// RefusedByMPS reports whether a replica's last lines of output say that the MPS server refused it as a client.
func RefusedByMPS(lines []string) bool { return slices.ContainsFunc(lines, mpsNotReady.MatchString) }

func mpsRefusal(message string) Failure {
	return Failure{MPSRefused,
		fmt.Sprintf("the MPS server of its GPU keeps refusing it; have it retry CUDA's start after error 807, "+
			"run faas-slice doctor on its machine, or set %s: temporal; it printed %q", slice.KeySharing, Excerpt(message))}
}

// MPSFault returns the failure of a replica whose MPS server, on the GPU with that UUID, is in the state FAULT.
func MPSFault(uuid string) Failure {
	return Failure{Other, fmt.Sprintf("a replica on %s caused a fatal GPU fault, "+
		"after which MPS needs all its clients there to exit; "+
		"find the faulty one by the Xid error in dmesg, and mend it or give it %s: temporal", uuid, slice.KeySharing)}
}

// NotCheckpointed adds advice to an error from the driver's checkpoint call. After such an error, the driver does not
// guarantee that the process still works.
func NotCheckpointed(cause error) error {
	return fmt.Errorf("%w, which may leave a process unsound; the driver cannot save managed or exported memory, "+
		"so avoid those or remove %s", cause, slice.KeyParkAfter)
}
