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

// planned is the moment of the deploy, which comes after all that a provider has done.
var planned = time.Date(3000, time.January, 1, 0, 0, 0, 0, time.UTC)

// mostSteps is far more than the longest update takes. It only keeps a fault from being a hang.
const mostSteps = 20_000

// outcome is a fleet in which nothing is left to do.
type outcome struct {
	// Replicas are those that then run, by their function.
	Replicas map[function.Ref][]model.Replica
	fleet.Plan
}

// functions lists those of the files, and then those that stay as they are.
func (p *planner) functions() []control.Function {
	all := make([]control.Function, 0, len(p.wanted)+len(p.others))
	for _, w := range p.wanted {
		all = append(all, w.Function)
	}
	return append(all, p.others...)
}

// readOthers lists the deployed functions that are not in the files. They want their minimum, and no further extra replica.
func (p *planner) readOthers() {
	now := placement.NewLedger(p.gpus)
	for _, r := range p.Replicas {
		if r.State != overview.Stopping && r.State != overview.Lost {
			p.has[r.Ref()]++
		}
		if r.Booking != nil {
			now.Book(*r.Booking)
		}
	}
	for _, old := range p.Functions {
		if _, replaced := p.index[old.Ref()]; replaced {
			continue
		}
		p.others = append(p.others, p.otherFunction(old, now))
	}
}

// otherFunction describes a deployed function that is not in the files. Booked has the provider's present bookings.
func (p *planner) otherFunction(old overview.Function, booked *placement.Ledger) control.Function {
	f := control.Function{
		Ref: old.Ref(), ID: old.Ref().String(), Created: old.Created, Annotations: old.Deployment.Annotations, Autoscaled: true,
		Count: function.Count{Replicas: min(old.Replicas, p.has[old.Ref()]), Ahead: old.Ahead},
	}
	// A function that has never run has no claim to room but its age.
	if p.has[f.Ref] > 0 || old.Reason != "" {
		f.History.ReadyRevision = old.Revision
	}
	parsed, pod, err := p.parse(entry{deployment: old.Deployment})
	if err != nil || old.Revision == "" {
		f.Invalid = old.Message
		return f
	}
	least := old.Replicas - old.Extra
	f.Wanted = imagineVersion(*parsed, old.Revision, p.nodeRule(pod))
	f.Wanted.Spec.Scaling.Min = least
	// A function that waits although it seems to have room is kept out by a rule that its deployment does not show.
	if f.Count.Replicas < least && parsed.Slice != nil {
		if _, hasRoom := booked.Find(placement.Want{Ask: *parsed.Slice, OnNode: f.Wanted.OnNode}); !hasRoom {
			f.Count.Replicas = least
		}
	}
	return f
}

// running gives the provider's replicas as they will soon be: those that start are ready, and those that stop are gone.
func (p *planner) running() map[function.Ref][]model.Replica {
	all := map[function.Ref][]model.Replica{}
	for _, r := range p.Replicas {
		replica := model.Replica{
			Name: r.Name, Revision: r.Revision, Node: r.Node, Booking: r.Booking, Phase: model.Ready, Created: r.Created, ReadySince: planned.Add(-time.Second),
		}
		// The update of a function that is not in the files is not ours to finish.
		if _, replaced := p.index[r.Ref()]; !replaced {
			replica.Revision = p.deployed[r.Ref()].Revision
		}
		switch r.State {
		case overview.Stopping:
			continue
		case overview.Lost:
			replica.Phase, replica.Lost = model.Stopping, true
		case overview.Parked:
			replica.Parking.State = model.Parked
		}
		all[r.Ref()] = append(all[r.Ref()], replica)
	}
	return all
}

// settle runs passes of the control loop on these GPUs until nothing happens.
func (p *planner) settle(gpus []model.GPU) outcome {
	backend := &imaginedBackend{state: control.State{
		GPUs: gpus, Groups: p.groups, Functions: p.functions(), Replicas: p.running(),
		// The deploys come one at a time. A group's order decides only among the functions that then wait together.
		OneByOne: true,
	}}
	loop := control.New(control.Config{
		Backend: backend, Routers: backend, Metrics: backend, Scalers: &autoscale.Scalers{}, Limits: p.Limits,
	})
	for pass := 0; !backend.settled && pass < mostSteps; pass++ {
		_ = loop.PassAt(context.Background(), planned.Add(time.Duration(pass)*time.Second)) // This back end never fails.
	}
	return outcome{Replicas: backend.state.Replicas, Plan: backend.lastPlan}
}

// placed lists the replicas that a function has of its wanted version, on GPUs that still hold them.
func (o outcome) placed(w wanted) []model.Replica {
	replicas := slices.DeleteFunc(slices.Clone(o.Replicas[w.Ref]), func(r model.Replica) bool { return r.Revision != w.Wanted.Revision || r.Lost })
	return replicas[:max(min(len(replicas), w.Count.Replicas-o.Statuses[w.Ref].Waiting), 0)]
}

// missing counts the replicas that must have room, and have none.
func (o outcome) missing(w wanted) int { return max(w.least-len(o.placed(w)), 0) }
