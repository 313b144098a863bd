package plan

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
)

// deployTime is when the planned deploy takes place. It is far in the future, so that it follows every timestamp that a
// real provider reports.
var deployTime = time.Date(3000, time.January, 1, 0, 0, 0, 0, time.UTC)

// maxPasses is far more passes than the longest update takes. It only keeps a bug from becoming an endless loop.
const maxPasses = 20_000

// outcome is the state after the control loop has settled, with the last pass's plan.
type outcome struct {
	// Replicas has each function's replicas in that state.
	Replicas map[function.Ref][]model.Replica
	fleet.Plan
}

// functions lists the functions from the files, followed by the other deployed functions.
func (p *planner) functions() []control.Function {
	all := make([]control.Function, 0, len(p.wanted)+len(p.others))
	for _, w := range p.wanted {
		all = append(all, w.Function)
	}
	return append(all, p.others...)
}

// collectOthers fills p.others with the deployed functions that are not in the files. In the plan, they ask for their
// minimum and keep the extra replicas that they have, but ask for no more.
func (p *planner) collectOthers() {
	booked, pinned := placement.NewLedger(p.gpus), placement.NewLedger(p.gpus)
	for _, r := range p.Replicas {
		if r.State != overview.Stopping && r.State != overview.Lost {
			p.replicaCounts[r.Ref()]++
		}
		if r.Booking == nil {
			continue
		}
		booked.Book(*r.Booking)
		if p.deployed[r.Ref()].Place == "" {
			pinned.Book(*r.Booking)
		}
	}
	for _, old := range p.Functions {
		if _, replaced := p.index[old.Ref()]; replaced {
			continue
		}
		p.others = append(p.others, p.otherFunction(old, booked, pinned))
	}
}

// otherFunction describes a deployed function that is not in the files. The first ledger has all the provider's current
// bookings. The second has only the bookings of pinned functions.
func (p *planner) otherFunction(old overview.Function, booked, pinned *placement.Ledger) control.Function {
	f := control.Function{
		Ref: old.Ref(), ID: old.Ref().String(), Created: old.Created, Annotations: old.Deployment.Annotations, Autoscaled: true,
		Count: function.Count{Replicas: min(old.Replicas, p.replicaCounts[old.Ref()]), Prewarmed: old.Prewarmed},
	}
	// Only a function that has run gets a ReadyRevision. One that has never run competes for room by its age alone.
	if p.replicaCounts[f.Ref] > 0 || old.Reason != "" {
		f.History.ReadyRevision = old.Revision
	}
	f.History.Residency = old.Residency
	parsed, pod, err := p.parse(entry{Deployment: old.Deployment})
	if err != nil || old.Revision == "" {
		f.WhyInvalid = old.Message
		return f
	}
	required := old.Replicas - old.Extra
	f.Wanted = dryRunVersion(*parsed, old.Revision, p.nodeFilter(pod))
	// A model that a call could load now is planned as stopped, so that the plan shows whether a call still could.
	loadsOnCall := old.LoadsOnCall()
	if old.State == function.ScaledToZero && parsed.GivesWay() {
		_, loadsOnCall = pinned.Find(placement.Want{Ask: *parsed.Slice, GivesWay: true, OnNode: f.Wanted.OnNode})
	}
	if loadsOnCall {
		required = max(required, 1)
		f.Count.Replicas, f.Count.Prewarmed = required, false
		f.History.Residency.Revision, f.History.Residency.Unloaded = old.Revision, true
	}
	f.Wanted.Spec.Scaling.Min = required
	// A function that lacks replicas asks for them only if it has no room now. If it waits although there seems to be
	// room, a rule that its deployment does not show keeps it out, and the plan must not place it.
	if f.Count.Replicas < required && parsed.Slice != nil {
		if _, hasRoom := booked.Find(placement.Want{Ask: *parsed.Slice, OnNode: f.Wanted.OnNode}); !hasRoom {
			f.Count.Replicas = required
		}
	}
	return f
}

// existingReplicas returns the provider's replicas as they will soon be: starting ones are ready, and stopping ones are
// gone.
func (p *planner) existingReplicas() map[function.Ref][]model.Replica {
	all := map[function.Ref][]model.Replica{}
	for _, r := range p.Replicas {
		replica := model.Replica{
			Name: r.Name, Revision: r.Revision, Node: r.Node, Booking: r.Booking,
			Phase: model.Ready, Created: r.Created, ReadySince: deployTime.Add(-settledFor - time.Second),
		}
		if r.Created.IsZero() {
			replica.Created = replica.ReadySince // With no time, it would count as newer than the replicas that the plan starts.
		}
		// A function that is not in the files may be in the middle of an update. The plan does not carry that update
		// out, and treats all its replicas as up to date.
		if _, replaced := p.index[r.Ref()]; !replaced {
			replica.Revision = p.deployed[r.Ref()].Revision
		}
		switch r.State {
		case overview.Stopping:
			continue
		case overview.Lost:
			replica.Phase, replica.Lost = model.Stopping, true
		case overview.Parked:
			replica.Parking = model.Parking{State: model.Parked, Residual: r.Residual}
		}
		if r.KeepsHostMemory {
			replica.Parking.ParkTook = time.Second // Any time marks a server that has parked itself before.
		}
		all[r.Ref()] = append(all[r.Ref()], replica)
	}
	return all
}

// settle runs passes of the control loop on these GPUs until a pass changes nothing.
func (p *planner) settle(gpus []model.GPU) outcome {
	backend := &dryRunBackend{state: control.State{
		GPUs: gpus, Groups: p.groups, Functions: p.functions(), Replicas: p.existingReplicas(),
		// The deploys come one at a time. A group's order decides only among the functions that then wait together.
		IgnoreGroupOrder: true,
	}}
	backend.inUse = map[function.Ref]bool{}
	for i := range p.Functions {
		if f := &p.Functions[i]; f.Residency.InUse {
			backend.inUse[f.Ref()] = true
		}
	}
	loop := control.New(control.Config{
		Backend: backend, Routers: backend, Metrics: backend, Scalers: &autoscale.Scalers{}, Limits: p.Limits,
	})
	for pass := 0; !backend.settled && pass < maxPasses; pass++ {
		// Only Observe could make a pass fail, and this back end's Observe never does.
		_ = loop.PassAt(context.Background(), deployTime.Add(time.Duration(pass)*time.Second))
	}
	return outcome{Replicas: backend.state.Replicas, Plan: backend.lastPlan}
}

// placed lists a function's replicas of the wanted version. It leaves out lost replicas, and as many as still wait for
// room.
func (o outcome) placed(w wantedFunction) []model.Replica {
	replicas := slices.DeleteFunc(slices.Clone(o.Replicas[w.Ref]), func(r model.Replica) bool {
		return r.Revision != w.Wanted.Revision || r.Lost
	})
	return replicas[:max(min(len(replicas), w.Count.Replicas-o.Statuses[w.Ref].Waiting), 0)]
}

// stopped counts a function's replicas that have given way to other models, and which a call would load again.
func (o outcome) stopped(w wantedFunction) int {
	if !w.parsed.GivesWay() {
		return 0
	}
	return max(w.Count.Replicas-len(o.placed(w))-o.Statuses[w.Ref].Waiting, 0)
}

// keptOut tells whether a function that gives way has no replica, and would get none even if others gave way to it.
func (o outcome) keptOut(f *control.Function) bool {
	status := o.Statuses[f.Ref]
	return givesWay(f) && status.State == function.Waiting && status.Running == 0
}

func givesWay(f *control.Function) bool { return f.Wanted != nil && f.Wanted.Spec.GivesWay() }

// missing counts a function's required replicas that found no room, and get none by taking turns.
func (o outcome) missing(w wantedFunction) int {
	return max(w.required-len(o.placed(w))-o.stopped(w), 0)
}
