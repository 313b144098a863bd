package control

import (
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Target tells a router how to treat a function's calls, and which of the replicas take them. Every provider in a cluster
// works this out for its own router, whether or not it leads. GPUModel names the model of GPU that a replica runs on.
func Target(
	f *Function, status function.Status, replicas []model.Replica, gpuModel func(*model.Replica) string, limits function.Limits,
) model.Target {
	var ready, lastSeenReady []model.Endpoint
	for i := range replicas {
		r := &replicas[i]
		endpoint := model.Endpoint{ID: r.ID, Name: r.Name, Revision: r.Revision, Address: r.Address, ReadySince: r.ReadySince}
		if len(f.Speeds) > 0 {
			endpoint.ProfiledRate = f.Speeds.Predict(gpuModel(r), r.Booking).Rate
		}
		switch {
		case r.Phase == model.Ready:
			endpoint.GivesWay = r.Booking != nil && (r.Booking.Parkable || f.givesWay())
			endpoint.Parked = r.Parking.State != model.Awake
			ready = append(ready, endpoint)
		case r.LastSeenReady && r.Parking.State == model.Awake:
			endpoint.NodeMayBeLost = true
			lastSeenReady = append(lastSeenReady, endpoint)
		}
	}
	target := model.Target{CallSettings: f.calls(limits), Status: status, ModelNames: f.modelNames(), Endpoints: ready}
	addPaths(&target, f, replicas)
	allowForOlderSlots(&target, f, replicas)
	if f.Wanted != nil && f.Wanted.Spec.Slice != nil {
		target.ParkAfter = f.Wanted.Spec.Slice.ParkAfter
	}
	// A control plane that was away may have marked every node as lost, while the replicas there are sound.
	if len(ready) == 0 {
		target.Endpoints = lastSeenReady
	}
	return target
}

// allowForOlderSlots keeps an update from limiting the last good version's replicas to fewer calls than they have slots for.
func allowForOlderSlots(target *model.Target, f *Function, replicas []model.Replica) {
	if f.LastGood == nil || !slices.ContainsFunc(replicas, func(r model.Replica) bool { return r.Revision == f.LastGood.Revision }) {
		return
	}
	if older := f.LastGood.Spec.Slots; target.Slots.Most > 0 && (older.Most == 0 || older.Most > target.Slots.Most) {
		target.Slots = older
	}
}

// addPaths gives a target the wanted version's passive paths, and the hidden paths of that and of the last good version.
// The latter count only while that version has a replica. Otherwise a path that an update allows could not wake the function.
func addPaths(target *model.Target, f *Function, replicas []model.Replica) {
	hide := func(revision string, paths []function.HiddenPath) {
		if len(paths) == 0 {
			return
		}
		if target.HiddenPaths == nil {
			target.HiddenPaths = map[string][]function.HiddenPath{}
		}
		target.HiddenPaths[revision] = paths
	}
	if f.LastGood != nil && slices.ContainsFunc(replicas, func(r model.Replica) bool { return r.Revision == f.LastGood.Revision }) {
		hide(f.LastGood.Revision, f.LastGood.Spec.Paths.Hidden)
	}
	switch {
	case f.Wanted != nil:
		target.PassivePaths = f.Wanted.Spec.Paths.Passive
		hide(f.Wanted.Revision, f.Wanted.Spec.Paths.Hidden)
	case f.Annotations != nil:
		// An invalid function's replicas keep serving. Its status already says what is wrong with it.
		paths, _ := function.ReadPaths(*f.Annotations)
		target.PassivePaths = paths.Passive
		hide("", paths.Hidden)
	}
}
