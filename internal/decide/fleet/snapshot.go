package fleet

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Snapshot is the input of Step: everything that a back end sees at one moment.
type Snapshot struct {
	Now       time.Time
	Functions []Function
	// Replicas has every replica that exists, including those of functions that have been deleted.
	Replicas map[function.Ref][]model.Replica
	GPUs     []model.GPU
	// Groups are the function groups as the back end last stored them.
	Groups []v1.FunctionGroup
	// IgnoreGroupOrder gives functions room strictly by their own age and ignores their group's order, as would happen if
	// each function had been deployed before the next one was known.
	IgnoreGroupOrder bool
}

// Function is the desired state of one function, together with its load and the history of its updates.
type Function struct {
	function.Ref
	// Version is the wanted version.
	Version
	function.History
	// Previous is the last good version, which is that of ReadyRevision. It is nil if that version is the wanted one,
	// or can no longer be started.
	Previous *Version
	// Replicas is the wanted number of replicas.
	Replicas int
	// Extra is how many of Replicas are above the function's minimum. Other functions may preempt that many.
	Extra int
	// Prewarmed says that the function was prewarmed: it was scaled up because a function that depends on it was called.
	// Until it has a call of its own, any other function's minimum may preempt its replicas.
	Prewarmed bool
	// GivesWay says that the function's replicas may be stopped for other functions. A slice that parks implies it.
	GivesWay bool
	// WokenByCalls says that a mere call raises Replicas from 0, so that the count alone shows no wish for a replica.
	WokenByCalls bool
	// ScaledAt is when Replicas was set by hand, if that was recent. A gateway does so for a call that it holds back.
	ScaledAt time.Time
	// ScaledDown says that Replicas was last changed by an autoscaler that lowered it, and not by a user.
	ScaledDown bool
	// WhyScaled, where set, says why the wanted number of replicas last changed.
	WhyScaled string
	Created   time.Time
	// WhyInvalid, where set, says why the function's definition cannot be read. Its replicas then keep running, unless
	// the function is scaled down.
	WhyInvalid string
	// Notes are remarks for the user, which are appended to the status message.
	Notes []string
	// Loads has the function's load as each router reports it.
	Loads []model.Load
	// DrainLimit is how long to wait for the calls of a replica that gives way to a called function. It is then stopped.
	DrainLimit time.Duration
	// Dependencies names the functions that this function calls, from its faas-slice/calls annotation.
	Dependencies []string
	// Speeds are the results of profiling the function, if it has been profiled.
	Speeds speed.Results
	// Expiry is set only for a temporary copy of a function, and is when the copy is to be deleted.
	// A copy takes only room that no other function wants, and any other function may preempt it.
	Expiry time.Time
	// ModelNames are the names by which OpenAI clients call the function.
	ModelNames []function.ModelName
}

// givesWay tells whether the function's replicas may be parked or stopped for other functions.
func (f *Function) givesWay() bool { return f.GivesWay || f.Slice != nil && f.Slice.ParkAfter > 0 }

// Version is what Step needs to know to place a replica of one revision.
type Version struct {
	Revision string
	// Slice is the part of a GPU that each replica asks for. It is nil for a function that runs on the CPU.
	Slice *slice.Ask
	// OnNode, where set, tells whether a replica may run on a node.
	OnNode func(node string) bool
	// Mounts, where set, tells whether a node can mount the version's volumes.
	Mounts func(node string) bool
	// SchedulerRefusals has the nodes to which Kubernetes' scheduler could not bind a replica, each with the scheduler's reason.
	SchedulerRefusals map[string]string
	// SingleNodeVolumes names the version's volumes that only one node can mount at a time.
	SingleNodeVolumes []string
	Backoff           StartBackoff
}

// StartBackoff keeps a version that has failed from starting replicas for now. The zero value means no back-off.
type StartBackoff struct {
	// Reason describes the failure, for the status.
	Reason string
	// Since is when the current series of failures began.
	Since time.Time
	// KeepsRoom says that the missing replicas replace ones that ran, so younger functions must not take their room.
	KeepsRoom bool
	// Preparing says that nothing has failed: the version only waits for something, such as its weights, as Reason says.
	Preparing bool
	// Download is how far the weights have got, if they are what the version waits for.
	Download weights.Download
}
