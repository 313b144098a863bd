package local

import (
	"context"
	"slices"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Apply implements control.Backend. It changes only memory and the routing table, and leaves the disk to the writer.
func (b *backend) Apply(ctx context.Context, d *control.Decision) {
	groups := d.Plan.Groups.Objects(d.Now, d.Statuses)
	functions := make(map[function.Ref]*control.Function, len(d.Functions))
	for i := range d.Functions {
		functions[d.Functions[i].Ref] = &d.Functions[i]
	}

	b.mu.Lock()
	b.stopReplicas(d)
	b.restartHung(d.Hung)
	for _, start := range d.Start {
		if f := functions[start.Function]; b.entryOf(f) != nil {
			b.startReplica(start, f.Version(start.Revision).Spec)
		}
	}
	b.changeReplicas(d)
	b.expire(d.Expired)
	var toLog []*control.Function
	targets := make(map[function.Ref]model.Target, len(functions))
	for ref, f := range functions {
		e := b.entryOf(f)
		if e == nil {
			continue
		}
		b.storeStatus(e, d, f)
		if e.loggedState != e.status.State {
			e.loggedState = e.status.State
			toLog = append(toLog, f)
		}
		target := control.Target(f, e.status, b.replicasOf(ref), b.gpuModel, b.config.Limits)
		b.hidePathsOfReplicas(ref, &target)
		targets[ref] = target
	}
	b.usage = d.Usage
	if b.groupEdits == b.observedGroupEdits {
		b.groups = groups
	}
	writes := b.unsavedWrites()
	b.mu.Unlock()

	b.route(targets, functions)
	b.writer.Submit(ctx, writes)
	for _, f := range toLog {
		b.config.Log.Info(d.Statuses[f.Ref].Message(), "function", f.Ref)
	}
}

// The methods from here to route are called with the provider's lock held.

// entryOf returns the entry of a function that Observe reported, or nil if the function has been deleted since.
func (p *Provider) entryOf(f *control.Function) *entry {
	if e := p.functions[f.Ref]; e != nil && e.id == f.ID {
		return e
	}
	return nil
}

// stopReplicas begins to drain the replicas that are to stop, stores the clocks of their drains, and tells the
// supervisors of drained replicas to end them.
func (b *backend) stopReplicas(d *control.Decision) {
	for _, stop := range d.Stop {
		r := b.replicas[stop.Function][stop.Name]
		r.Phase, r.AwaitsDrain, r.ScaledDown = model.Stopping, true, stop.ScaledDown
		r.stop()
		b.loop.Trigger() // The next pass sees the drain.
	}
	for _, clock := range d.DrainClocks {
		if r := b.replicas[clock.Function][clock.Name]; r != nil {
			r.DrainAwaitedSince = clock.AwaitedSince
		}
	}
	for _, drain := range d.Drained {
		// The replica may be gone already, since its supervisor stops waiting for the drain when the process exits.
		if r := b.replicas[drain.Function][drain.Name]; r != nil && r.AwaitsDrain {
			r.AwaitsDrain = false
			close(r.drained)
		}
	}
}

// restartHung tells the supervisors of hung replicas to end their instances. They start new ones, as after any failure.
func (b *backend) restartHung(hung []control.Hung) {
	for _, h := range hung {
		if r := b.replicas[h.Function][h.Name]; r != nil && r.ID == h.ID && r.live.abort != nil {
			r.live.abort(h.Failure)
		}
	}
}

// changeReplicas gives replicas their new bookings and parking states, which the GPUs' enforcers then carry out.
func (b *backend) changeReplicas(d *control.Decision) {
	changed := false
	for _, change := range d.Change {
		observed := d.Replicas[change.Function]
		i := slices.IndexFunc(observed, func(r model.Replica) bool { return r.Name == change.Name })
		r := b.replicas[change.Function][change.Name]
		// An upgrade waits for a moment in which no replica's memory is being moved. A later pass asks again.
		if b.upgrade == awaitingTransfers && change.Parking.InTransfer() && !r.Parking.InTransfer() {
			continue
		}
		// A replica's supervisor clears the parking state when a wake has failed, and may have done so during this pass.
		if r.Parking == observed[i].Parking {
			r.Booking, r.Parking = &change.Booking, change.Parking
		}
		changed = true
	}
	if changed {
		b.enforcers.Poke()
		b.loop.Trigger()
	}
}

// expire deletes the temporary copies of functions, made for profiling, whose lease is over. It spares a copy whose
// lease was renewed during this pass.
func (b *backend) expire(copies []function.Ref) {
	for _, ref := range copies {
		if e := b.functions[ref]; e != nil && e.wanted == b.observedVersions[ref] {
			b.forget(ref)
			b.saveSoon(ref)
		}
	}
}

// storeStatus stores a function's status, the history of its updates and its last good version.
func (b *backend) storeStatus(e *entry, d *control.Decision, f *control.Function) {
	e.status = d.Statuses[f.Ref]
	before := e.onDisk()
	e.History = e.status.History
	if d.WantedIsLastGood(f) {
		e.Previous = b.observedVersions[f.Ref]
	}
	if after := e.onDisk(); after.History != before.History || after.Previous != before.Previous {
		b.saveSoon(f.Ref)
	}
	if e.ReadyRevision != before.ReadyRevision {
		b.tagsChanged.Raise()
	}
}

func (b *backend) replicasOf(ref function.Ref) []model.Replica {
	replicas := make([]model.Replica, 0, len(b.replicas[ref]))
	for _, r := range b.replicas[ref] {
		replicas = append(replicas, r.Replica)
	}
	return replicas
}

// hidePathsOfReplicas adds the hidden paths of a version that still serves, although it is neither the wanted nor the last
// good one. The routing table remembers those by itself, but a successor's table has never seen them.
func (b *backend) hidePathsOfReplicas(ref function.Ref, target *model.Target) {
	for _, r := range b.replicas[ref] {
		hidden := r.function.Paths.Hidden
		if r.Phase != model.Ready || len(hidden) == 0 {
			continue
		}
		if target.HiddenPaths == nil {
			target.HiddenPaths = map[string][]function.HiddenPath{}
		}
		target.HiddenPaths[r.Revision] = hidden
	}
}

func (b *backend) gpuModel(r *model.Replica) string {
	for i := range b.gpus {
		if r.Booking != nil && r.Booking.GPUs.Has(b.gpus[i].UUID) {
			return b.gpus[i].Model
		}
	}
	return ""
}

// route brings the routing table up to date. A function that was deleted and deployed again is removed first, so that
// it does not inherit the old function's statistics.
func (b *backend) route(targets map[function.Ref]model.Target, functions map[function.Ref]*control.Function) {
	for ref, id := range b.routed {
		if _, stays := targets[ref]; !stays || functions[ref].ID != id {
			b.config.Table.Remove(ref)
			delete(b.routed, ref)
		}
	}
	for ref, target := range targets {
		b.config.Table.Set(ref, target)
		b.routed[ref] = functions[ref].ID
	}
}
