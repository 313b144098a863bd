package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// snapshot turns what a back end has observed into the input of the fleet's step. No other place builds one.
func (l *Loop) snapshot(state State, now time.Time) fleet.Snapshot {
	snapshot := fleet.Snapshot{
		Now: now, Replicas: state.Replicas, GPUs: state.GPUs, Groups: state.Groups, IgnoreGroupOrder: state.IgnoreGroupOrder,
		Functions: make([]fleet.Function, len(state.Functions)),
	}
	for i := range state.Functions {
		snapshot.Functions[i] = l.fleetFunction(&state.Functions[i], now)
	}
	return snapshot
}

func (l *Loop) fleetFunction(f *Function, now time.Time) fleet.Function {
	out := fleet.Function{
		Ref: f.Ref, Created: f.Created, History: f.History, WhyInvalid: f.WhyInvalid,
		Replicas: f.Count.Replicas, Extra: f.Extra(), WhyScaled: f.Count.Reason, ScaledDown: f.scaledDown(now),
		// Only the provider's scaler notices a prewarmed function's first call, so under an HPA the mark would never clear.
		Prewarmed:  f.Count.Prewarmed && !f.HasHPA,
		Loads:      l.config.Routers.Loads(f.Ref),
		DrainLimit: f.calls(l.config.Limits).CallTimeout,
		Expiry:     function.Expiry(f.Annotations),
		ModelNames: f.modelNames(),
	}
	if f.Wanted == nil {
		return out
	}
	if remembered, known := l.residencies[f.ID]; known {
		out.Residency = remembered
	}
	out.GivesWay = f.givesWay()
	out.WokenByCalls = f.Autoscaled && !f.HasHPA
	if f.Count.HasFloor(now) {
		out.ScaledAt = f.Count.FloorSince
	}
	out.Version = l.fleetVersion(f, f.Wanted, now)
	out.Dependencies = f.Wanted.Spec.Dependencies
	out.Speeds = f.Speeds
	out.Notes = slices.Concat(f.Notes, l.config.Scalers.Notes(f.Ref))
	if fallback := f.fallback(); fallback != nil {
		out.Previous = new(l.fleetVersion(f, fallback, now))
	}
	return out
}

// rememberResidencies keeps each function's residency for the next pass. The back end stores it too, but may do so late,
// and a function that has just given way must not ask for its room back meanwhile.
func (l *Loop) rememberResidencies(d *Decision) {
	l.residencies = map[string]function.Residency{}
	for i := range d.Functions {
		if f := &d.Functions[i]; f.givesWay() {
			l.residencies[f.ID] = d.Statuses[f.Ref].Residency
		}
	}
}

func (l *Loop) fleetVersion(f *Function, v *Version, now time.Time) fleet.Version {
	backoff := l.backoffs.current(VersionID{Function: f.ID, Revision: v.Revision}, now)
	if backoff.Reason != "" {
		l.PassAgainIn(retryEvery) // No event announces the end of a back-off.
	}
	return fleet.Version{
		Revision: v.Revision, Slice: v.Spec.Slice, Backoff: cmp.Or(v.Blocked, waitForWeights(v.Download), backoff),
		OnNode: v.OnNode, Mounts: v.Mounts, SchedulerRefusals: v.SchedulerRefusals, SingleNodeVolumes: v.SingleNodeVolumes,
	}
}

// waitForWeights keeps a version from starting replicas while its weights are being fetched. The download may be nil.
func waitForWeights(download *weights.Download) fleet.StartBackoff {
	if download == nil {
		return fleet.StartBackoff{}
	}
	// A download that has no size yet still keeps replicas from starting.
	reason := cmp.Or(function.DescribeDownload(*download), function.WaitsForWeights+download.String())
	return fleet.StartBackoff{Reason: reason, Preparing: download.Failure == "", Download: *download}
}
