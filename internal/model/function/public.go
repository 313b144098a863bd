package function

import (
	"cmp"
	"fmt"
)

// Public says what kind of trouble a function is in, and where the details are, for a caller without the password. It is
// made only of the state and of the fields that hold the provider's own words. The status message is never part of it,
// since that can quote a replica's output, a path on the machine, or another program's error.
func (s Status) Public(ref Ref) string {
	var trouble string
	switch s.State {
	case Waiting:
		trouble = "there is no room for it"
		if s.WaitsOnlyForRoom {
			trouble += ": " + s.WhyWaiting
		}
	case Stopped:
		trouble = "it is stopped, and was not loaded in time"
	case Starting:
		trouble = "it is still starting"
	case Invalid:
		trouble = "its stored definition cannot be used"
	case Failing:
		trouble = cmp.Or(s.KindOfFailure, "it cannot start")
	default:
		trouble = "none of its replicas takes calls"
	}
	return trouble + "; " + ref.WhereToLook()
}

// WhereToLook names the commands that give a function's status and output to those who have the password.
func (r Ref) WhereToLook() string {
	name := r.Name
	if r.Namespace != DefaultNamespace {
		name += " -n " + r.Namespace
	}
	return fmt.Sprintf("for details, see %s in faas-cli describe %s, and faas-cli logs %[2]s", KeyStatus, name)
}
