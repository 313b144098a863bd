package fleet

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Plan is the output of Step: what a back end should do and report.
type Plan struct {
	Start    []Start
	Stop     []Stop
	Change   []Change
	Statuses map[function.Ref]function.Status
	// AwaitedDrains lists the draining replicas that are marked as ScaledDown, and that something waits for, such as a
	// replica that needs their room. The drain's limit applies to these, and to no other replica with that mark.
	AwaitedDrains []ReplicaRef
	// Failing lists the functions that had a replica stopped to free its room, because the replica was failing.
	// The next start of that replica's version should back off.
	Failing map[function.Ref]Failure
	// Expired lists the temporary copies of functions whose time is up, and which should be deleted.
	Expired []function.Ref
	// Groups are the function groups that the step used: the stored ones, and those that annotations imply.
	Groups group.Set
	// Usage is what is booked on each GPU, including the replicas in Start.
	Usage []model.Usage
	// DependsOnTime says that a decision may change merely because time passes, so Step should run again soon even if
	// nothing else happens.
	DependsOnTime bool
	// StepAgainIn, if not 0, is the longest time that should pass before the next Step. No event announces that a replica
	// has become idle or come into use.
	StepAgainIn time.Duration
}

// Start is a replica to create.
type Start struct {
	Function       function.Ref
	Name, Revision string
	// Booking is the room that is set aside for the replica. It is nil for a replica that runs on the CPU.
	Booking *model.Booking
	// GPU is the Booking's GPU, or the largest of several. It gives the replica's node.
	GPU model.GPU
	// Near is set only for a replica on the CPU. It names the functions with which the replica should share a node.
	Near []string
}

// Stop is a replica to drain and end.
type Stop struct {
	Function function.Ref
	Name     string
	// ScaledDown is to be stored with the replica, as model.Replica.ScaledDown.
	ScaledDown bool
}

// ReplicaRef names one replica.
type ReplicaRef struct {
	Function function.Ref
	Name     string
}

// Change is a new booking or parking state to store for an existing replica.
type Change struct {
	Function function.Ref
	Name     string
	Booking  model.Booking
	Parking  model.Parking
	// Grows says that the replica takes more room than before. The back end must count that room as taken even before
	// the change is stored.
	Grows bool
}

// Failure is what was wrong with a replica of one revision.
type Failure struct{ Revision, Problem string }
