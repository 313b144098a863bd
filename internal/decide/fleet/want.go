package fleet

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
)

// want describes to package placement one more replica of a function's version, on any GPUs but those to avoid.
// The version must have a slice.
func (r *room) want(f *functionState, version *Version, avoid model.GPUList) placement.Want {
	want := placement.Want{
		Ask:               *version.Slice,
		GivesWay:          f.givesWay() || version.Slice.ParkAfter > 0,
		OnNode:            version.OnNode,
		Mounts:            r.mountRule(version, nil),
		SchedulerRefusals: version.SchedulerRefusals,
		Avoid:             avoid,
		Neighbours:        f.member.neighboursByNode(r.Now),
	}
	if f.move != nil {
		want.Only = f.move.destination
	}
	if len(r.reserved) > 0 {
		want.KeptFor = func(uuid string) string { return r.keptFor(uuid, f) }
	}
	// Placement counts siblings by node, so one GPU stands for each of them.
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		if replica.Revision == version.Revision && replica.Booking != nil && isActive(replica) {
			want.Siblings = append(want.Siblings, replica.Booking.GPUs.First())
		}
	}
	for i := range f.actions.start {
		if start := &f.actions.start[i]; start.Revision == version.Revision {
			want.Siblings = append(want.Siblings, start.Booking.GPUs.First())
		}
	}
	return want
}

// wantAfterStops describes the next replica of a function's request as it could be placed once some replicas are gone:
// the given ones, and the function's stopping replicas of other versions. Their volumes are then detached. Their nodes
// are also worth another try, since Kubernetes' scheduler may have lacked only what those replicas use there.
func (r *room) wantAfterStops(f *functionState, gone []model.Replica, avoid model.GPUList) placement.Want {
	version := f.request.version
	gone = slices.Clip(gone)
	for i := range f.replicas.all {
		replica := &f.replicas.all[i]
		leaving := replica.Phase == model.Stopping && !replica.Lost
		if leaving && replica.Booking != nil && replica.Revision != version.Revision {
			gone = append(gone, *replica)
		}
	}
	want := r.want(f, version, avoid)
	want.Mounts = r.mountRule(version, gone)
	want.SchedulerRefusals = maps.Clone(want.SchedulerRefusals)
	for i := range gone {
		delete(want.SchedulerRefusals, nodeOf(gone[i].Booking, r.Now))
	}
	return want
}
