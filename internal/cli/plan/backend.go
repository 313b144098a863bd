package plan

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// dryRunBackend is a back end that exists only in memory. Everything that a pass asks for is complete before the next
// pass.
type dryRunBackend struct {
	state    control.State
	lastPlan fleet.Plan
	// inUse has the deployed functions that are being called. No other function gets a call.
	inUse map[function.Ref]bool
	// work adds up the functions of all passes so far.
	work int
	// settled says that the last pass started, stopped and changed no replica.
	settled bool
}

// settledFor is how long a replica counts as having been ready when it starts. The loop leaves a replica alone that has
// only just become ready, and a plan would take such a pause for the end.
const settledFor = time.Minute

// maxWork bounds the passes times the functions for which models go on taking turns. Each new model's first load takes
// a few passes over all functions, so the time would otherwise grow with the square of their number. It is enough for
// 200 models that all need the same room.
const maxWork = 200_000

// dryRunVersion returns a version with timeouts so long that they play no part in a plan. Its replicas are parked only
// to make room, and never for being idle.
func dryRunVersion(spec function.Function, revision string, onNode func(node string) bool) *control.Version {
	spec.CallTimeout = time.Hour // This keeps a drain from timing out.
	if spec.Slice != nil && spec.Slice.ParkAfter > 0 {
		spec.Slice = new(*spec.Slice)
		spec.Slice.ParkAfter = 2 * maxPasses * time.Second
	}
	return &control.Version{Revision: revision, Spec: &spec, OnNode: onNode}
}

// Observe implements control.Backend.
func (b *dryRunBackend) Observe(context.Context, time.Time) (control.State, error) {
	return b.state, nil
}

// Apply implements control.Backend.
func (b *dryRunBackend) Apply(_ context.Context, d *control.Decision) {
	all := b.state.Replicas
	for _, change := range d.Change {
		replicas := all[change.Function]
		r := &replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Name == change.Name })]
		r.Booking, r.Parking = &change.Booking, change.Parking
		r.Drained = true
		r.Applied.Acknowledged = change.Parking.Token()
	}
	for _, stop := range d.Stop {
		all[stop.Function] = slices.DeleteFunc(all[stop.Function], func(r model.Replica) bool { return r.Name == stop.Name })
	}
	for _, start := range d.Start {
		all[start.Function] = append(all[start.Function], model.Replica{
			Name: start.Name, Revision: start.Revision, Booking: start.Booking,
			Phase: model.Ready, Created: d.Now, ReadySince: d.Now.Add(-settledFor),
		})
	}
	for i := range b.state.Functions {
		f := &b.state.Functions[i]
		f.History = d.Statuses[f.Ref].History
	}
	b.state.IgnoreGroupOrder = false
	b.lastPlan = d.Plan
	b.settled = len(d.Start)+len(d.Stop)+len(d.Change) == 0
	b.updateUse(d)
}

// updateUse decides which functions count as being called in the next pass. Those keep their room from new models.
func (b *dryRunBackend) updateUse(d *control.Decision) {
	b.work += len(b.state.Functions)
	pinnedWaits, anyWasInUse := false, len(b.inUse) > 0
	for i := range b.state.Functions {
		f := &b.state.Functions[i]
		status := d.Statuses[f.Ref]
		pinnedWaits = pinnedWaits || status.State == function.Stopped && !givesWay(f)
		if b.work > maxWork && status.Place == function.PlaceGPU {
			b.inUse[f.Ref] = true
		}
	}
	// A pinned function takes the room for good at its first call, so the plan shows what follows from that.
	if pinnedWaits {
		clear(b.inUse)
		b.settled = b.settled && !anyWasInUse
	}
}

// Loads implements control.Routers. A function in use has always just had a call.
func (b *dryRunBackend) Loads(ref function.Ref) []model.Load {
	if b.inUse[ref] {
		return []model.Load{{Epoch: 1, Popularity: model.Popularity{}.WithCall()}}
	}
	return nil
}

// Drained implements control.Routers.
func (*dryRunBackend) Drained(_ context.Context, replicas []control.Drain) []control.Drain {
	return replicas
}

// Passed implements control.Metrics. A plan records no metrics.
func (*dryRunBackend) Passed(fleet.Snapshot, fleet.Plan, time.Duration) {}

// WriteFailed implements control.Metrics.
func (*dryRunBackend) WriteFailed(string) {}
