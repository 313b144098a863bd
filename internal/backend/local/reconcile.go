package local

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// update changes the provider's state, and has it reconciled soon.
func (p *Provider) update(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	p.reconcileSoon()
}

func (p *Provider) reconcileSoon() { p.changed.Raise() }

func (p *Provider) reconcileOnChange(ctx context.Context) {
	ticker := time.NewTicker(autoscale.Tick)
	defer ticker.Stop()
	for {
		changed := true
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
		case <-p.config.Table.Wakes():
		case <-ticker.C:
			changed = false
		}
		p.mu.Lock()
		if changed || p.scale(ctx) || p.timed {
			p.reconcile()
		}
		p.mu.Unlock()
	}
}

// reconcile runs one step of the fleet and carries it out. The caller holds the lock.
func (p *Provider) reconcile() {
	snapshot := p.snapshot()
	p.config.Starts.Observe(snapshot)
	plan := fleet.Step(snapshot)
	p.config.Counts.Observe(plan.Statuses)
	for _, stop := range plan.Stop {
		r := p.replicas[stop.Function][stop.Name]
		r.Phase = model.Stopping
		r.stop()
	}
	for _, start := range plan.Start {
		p.startReplica(start)
	}
	for _, change := range plan.Change {
		r := p.replicas[change.Function][change.Name]
		r.Booking, r.Parking = &change.Booking, change.Parking
		p.reconcileSoon()
	}
	if len(plan.Change) > 0 {
		p.enforcers.Poke()
	}
	p.usage, p.timed = plan.Usage, plan.Timed
	p.linked, p.groups = plan.Groups, plan.Groups.Objects(time.Now(), plan.Statuses)
	p.expire(plan.Expired)
	for ref, e := range p.functions {
		if problem := plan.Failing[ref]; problem != "" {
			e.failures.Add(snapshot.Now, problem, false)
		}
		p.timed = p.timed || e.failures.Hold(snapshot.Now).Reason != ""
		if p.closed {
			p.config.Table.Remove(ref)
		} else {
			p.report(e, plan.Statuses[ref])
		}
	}
}

func (p *Provider) snapshot() fleet.Snapshot {
	s := fleet.Snapshot{Now: time.Now(), GPUs: p.gpus, Groups: p.groups, Replicas: make(map[function.Ref][]model.Replica, len(p.replicas))}
	tenants := p.Tenants()
	for ref, replicas := range p.replicas {
		for _, r := range replicas {
			r.ID, r.Applied = r.endpoint.ID, tenants[r.endpoint.ID].Applied
			r.Applied.Request = 0 // The enforcers read the bookings themselves, so a smaller one waits for nobody.
			r.Drained = r.Parking.State == model.Draining && !p.config.Table.InUse(ref, r.ID)
			s.Replicas[ref] = append(s.Replicas[ref], r.Replica)
		}
	}
	if p.closed {
		return s
	}
	for ref, e := range p.functions {
		f := fleet.Function{Ref: ref, Replicas: e.Replicas, Ahead: e.Ahead, Reason: e.Reason, History: e.History, Created: e.Created, Invalid: e.invalid}
		f.Loads, f.DrainLimit = append(f.Loads, p.config.Table.Load(ref)), p.config.Limits.Silence
		f.Expiry = function.Expiry(e.Deployment.Annotations)
		f.ModelName = function.ModelNameOf(ref, e.Deployment.Annotations, e.Created)
		if e.function != nil {
			f.DrainLimit, f.Backoff, f.Dependencies, f.Speeds = e.function.Silence, e.failures.Hold(s.Now), e.function.Dependencies, e.speeds()
			f.Revision, f.Slice, f.Extra = e.revision, e.function.Slice, e.function.Extra(e.Count)
			f.Notes = append(p.notes(e.function), p.config.Scalers.Notes(ref)...)
		}
		if e.previous != nil && e.ReadyRevision != e.revision {
			f.Previous = &fleet.Version{Revision: e.ReadyRevision, Slice: e.previous.Slice}
		}
		s.Functions = append(s.Functions, f)
	}
	return s
}

// report gives a function's status to the log, the disk and the router.
func (p *Provider) report(e *entry, status function.Status) {
	ref := e.ref()
	if status.State != e.status.State {
		p.config.Log.Info(status.Message(), "function", ref)
	}
	e.status = status
	if status.History != e.History {
		if e.History = status.History; e.ReadyRevision == e.revision {
			e.Previous, e.previous = nil, nil
			p.tagsChanged.Raise()
		}
		p.reconcileSoon()
		if err := p.store.save(e.record); err != nil {
			p.config.Log.Error("storing how the update went", "function", ref, "error", err)
		}
	}

	target := model.Target{Calls: p.config.Limits.Calls(), Status: status, ModelName: function.ModelNameOf(ref, e.Deployment.Annotations, e.Created)}
	if e.function != nil {
		target.Calls = e.function.Calls
	}
	for _, r := range p.replicas[ref] {
		r.calls = target.Calls
		if r.Phase == model.Ready {
			endpoint := r.Route(r.endpoint)
			endpoint.Profiled = e.speeds().Of(r.card.Model, r.Booking).Rate
			target.Endpoints = append(target.Endpoints, endpoint)
		}
	}
	p.config.Table.Set(ref, target)
}
