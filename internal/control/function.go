package control

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// Function is a deployed function, as its back end has stored it.
type Function struct {
	function.Ref
	// ID differs from that of any earlier function with the same name.
	ID      string
	Created time.Time
	// Annotations are the user's, also where the function is invalid. They may be nil.
	Annotations *map[string]string
	// Wanted is the version that was deployed last. It is nil where WhyInvalid says why the function cannot be read.
	Wanted     *Version
	WhyInvalid string
	// LastGood is the version that the back end was last told to keep as such, or nil.
	LastGood *Version
	History  function.History

	// Count is the stored count of replicas.
	Count function.Count
	// Autoscaled says that the provider may change the count. It may not where a SharePod's author never asked for scaling.
	Autoscaled bool
	// HasHPA says that a HorizontalPodAutoscaler sets the count, so that the provider's scaler stays out of it.
	HasHPA bool
	// CountEdited says that someone changed the stored count behind the provider's back, as kubectl scale does.
	CountEdited bool
	// CountUnrecorded says that the back end has no record yet by which it could detect such an edit. Storing a count makes one.
	CountUnrecorded bool

	// Speeds are what a profile has measured of the wanted version's code.
	Speeds speed.Results
	// Notes are the back end's remarks for the function's status.
	Notes []string
}

// Version is one revision of a function, with the back end's limits on where and when its replicas can start.
type Version struct {
	Revision string
	Spec     *function.Function
	// OnNode, Mounts, SchedulerRefusals and SingleNodeVolumes narrow the nodes, as in fleet.Version.
	// They are empty on one machine.
	OnNode, Mounts    func(node string) bool
	SchedulerRefusals map[string]string
	SingleNodeVolumes []string
	// Blocked, where set, is why the back end can start no replica of this version now, such as a missing volume.
	Blocked fleet.StartBackoff
	// Download is set until the version's weights have been fetched. No replica starts and no GPU is booked meanwhile.
	Download *weights.Download
}

// Extra counts the replicas above the function's minimum, which other functions may preempt.
// A function whose count only its user sets has none.
func (f *Function) Extra() int {
	if f.Wanted == nil || !f.Autoscaled && !f.HasHPA {
		return 0
	}
	return f.Wanted.Spec.Extra(f.Count)
}

// scaledDown tells whether replicas above the count are surplus by an autoscaler's choice. An HPA leaves no mark on the
// count, but it never scales to zero, and soon overrules a count that was set by hand.
func (f *Function) scaledDown(now time.Time) bool {
	return f.Count.ScaledDown || f.HasHPA && f.Count.Replicas > 0 && !f.Count.HasFloor(now)
}

func (f *Function) givesWay() bool { return f.Wanted != nil && f.Wanted.Spec.GivesWay() }

// calls gives the function's settings for calls. An invalid function's replicas keep serving, with the provider's defaults.
func (f *Function) calls(limits function.Limits) function.CallSettings {
	if f.Wanted == nil {
		return limits.DefaultCallSettings()
	}
	return f.Wanted.Spec.CallSettings
}

func (f *Function) modelNames() []function.ModelName {
	return function.ModelNamesOf(f.Ref, f.Annotations, f.Created)
}
