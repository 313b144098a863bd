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

// dryRunBackend is a back end that exists only in memory. Its functions get no calls, and everything that a pass asks
// for is complete before the next pass.
type dryRunBackend struct {
	state    control.State
	lastPlan fleet.Plan
	// settled says that the last pass started, stopped and changed no replica.
	settled bool
}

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
			Phase: model.Ready, Created: d.Now, ReadySince: d.Now,
		})
	}
	for i := range b.state.Functions {
		f := &b.state.Functions[i]
		f.History = d.Statuses[f.Ref].History
	}
	b.state.IgnoreGroupOrder = false
	b.lastPlan = d.Plan
	b.settled = len(d.Start)+len(d.Stop)+len(d.Change) == 0
}

// Loads implements control.Routers. A plan has no calls, and so no load.
func (*dryRunBackend) Loads(function.Ref) []model.Load { return nil }

// Drained implements control.Routers.
func (*dryRunBackend) Drained(_ context.Context, replicas []control.Drain) []control.Drain {
	return replicas
}

// Passed implements control.Metrics. A plan records no metrics.
func (*dryRunBackend) Passed(fleet.Snapshot, fleet.Plan, time.Duration) {}

// WriteFailed implements control.Metrics.
func (*dryRunBackend) WriteFailed(string) {}
