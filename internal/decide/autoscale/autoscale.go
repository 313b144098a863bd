// Package autoscale decides how many replicas each function should have, from the load that the routers report. The
// decision is pure: the caller passes the time in, and the package knows no back end.
package autoscale

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Tick is how often a back end asks for the scaling decisions.
const Tick = 250 * time.Millisecond

// Function is what the autoscaler needs to know about one function at one moment.
type Function struct {
	function.Ref
	function.Scaling
	function.Count
	// Ready counts the ready replicas, parked ones included.
	Ready int
	// Starting counts the replicas that are starting. It leaves out replicas that wait for room or keep failing.
	Starting int
	// Parked counts the ready replicas that are parked, and so take no calls.
	Parked int
	// Unloaded says that the function gives way to others, and has no replica for now.
	Unloaded bool
	// StartTook is how long a replica takes to become ready, or 0 if that is not known.
	StartTook time.Duration
	// LateAfter is the latency past which the routers count a call as late.
	LateAfter time.Duration
	// Revision is the last revision that was ready. When it changes, what was learned about the replicas is reset.
	Revision string
	// Speed is what the function's profile expects of one replica. It is the first estimate of a replica's capacity.
	Speed function.Speed
	// CallerActive says that a function which depends on this function is being called.
	CallerActive bool
	// Loads has an entry for each router.
	Loads []model.Load
	// CPUUse is read only if the scaling type is cpu.
	CPUUse CPUUse
}

// CPUUse is the CPU that a function's ready replicas use together, or the reason why that is not known.
type CPUUse struct {
	Millicores float64
	Err        error
}

// NewFunction builds the autoscaler's view of a function. The caller fills in Loads, CPUUse and CallerActive.
func NewFunction(f *function.Function, count function.Count, status function.Status) Function {
	return Function{
		Ref: f.Ref, Scaling: f.Scaling, Count: count, LateAfter: f.LateAfter,
		Ready: status.Ready, Starting: status.Starting, Parked: status.Parked,
		Unloaded:  f.GivesWay() && status.Place == function.PlaceStopped,
		StartTook: status.StartTook, Revision: status.ReadyRevision, Speed: status.Speed,
	}
}

// Decision is the number of replicas that a function should have, with the reason.
type Decision struct {
	function.Count
	// Load is the figure that the function is scaled by, in the unit of its scaling type.
	Load float64
	// Note, if set, is a sentence for the function's status.
	Note string
}
