package plan

import (
	"slices"
	"time"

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
	fleet.Snapshot
	fleet.Plan
}

// functions lists those of the files, and then those that stay as they are.
func (p *planner) functions() []fleet.Function {
	all := make([]fleet.Function, 0, len(p.wanted)+len(p.others))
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
		f := fleet.Function{Ref: old.Ref(), Created: old.Created, Ahead: old.Ahead, Expiry: function.Expiry(old.Deployment.Annotations)}
		f.Replicas, f.Revision, f.ReadyRevision = min(old.Replicas, p.has[f.Ref]), old.Revision, old.Revision
		least := old.Replicas - old.Extra
		if parsed, pod, err := p.parse(entry{deployment: old.Deployment}); err != nil || old.Revision == "" {
			f.Invalid = old.Message
		} else {
			f.Slice, f.Dependencies, f.OnNode = parsed.Slice, parsed.Dependencies, p.nodeRule(pod)
		}
		// One that waits although it seems to have room is held by a rule that its deployment does not show.
		if f.Replicas < least && f.Slice != nil {
			if _, hasRoom := now.Find(placement.Want{Ask: *f.Slice, OnNode: f.OnNode}); !hasRoom {
				f.Replicas = least
			}
		}
		if f.Extra = max(f.Replicas-least, 0); p.has[f.Ref] == 0 && old.Reason == "" {
			f.ReadyRevision = "" // It has never run, so it has no claim but its age.
		}
		p.others = append(p.others, f)
	}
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

// settle steps the fleet until nothing happens.
func (p *planner) settle(gpus []model.GPU) outcome {
	s := fleet.Snapshot{Now: planned, GPUs: gpus, Groups: p.groups, Functions: p.functions(), Replicas: p.running()}
	for i, f := range s.Functions {
		// A replica is parked here only to make room, and never for being idle.
		if s.Functions[i].DrainLimit = time.Hour; f.Slice != nil && f.Slice.ParkAfter > 0 {
			s.Functions[i].Slice = new(*f.Slice)
			s.Functions[i].Slice.ParkAfter = 2 * mostSteps * time.Second
		}
	}
	// The deploys come one at a time. A group's order decides only among those that then wait together.
	first := s
	first.OneByOne = true
	plan := fleet.Step(first)
	for steps := 0; len(plan.Start)+len(plan.Stop)+len(plan.Change) > 0 && steps < mostSteps; steps++ {
		carryOut(&s, plan)
		plan = fleet.Step(s)
	}
	return outcome{Snapshot: s, Plan: plan}
}

// carryOut does all that a step asks within a second.
func carryOut(s *fleet.Snapshot, plan fleet.Plan) {
	for _, change := range plan.Change {
		replicas := s.Replicas[change.Function]
		r := &replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Name == change.Name })]
		r.Booking, r.Parking, r.Drained, r.Applied.Obeyed = &change.Booking, change.Parking, true, change.Parking.Token()
	}
	for _, stop := range plan.Stop {
		s.Replicas[stop.Function] = slices.DeleteFunc(s.Replicas[stop.Function], func(r model.Replica) bool { return r.Name == stop.Name })
	}
	for _, start := range plan.Start {
		s.Replicas[start.Function] = append(s.Replicas[start.Function], model.Replica{
			Name: start.Name, Revision: start.Revision, Booking: start.Booking, Phase: model.Ready, Created: s.Now, ReadySince: s.Now,
		})
	}
	for i, f := range s.Functions {
		s.Functions[i].History = plan.Statuses[f.Ref].History
	}
	s.Now = s.Now.Add(time.Second)
}

// placed lists the replicas that a function has of its wanted version, on GPUs that still hold them.
func (o outcome) placed(w wanted) []model.Replica {
	replicas := slices.DeleteFunc(slices.Clone(o.Replicas[w.Ref]), func(r model.Replica) bool { return r.Revision != w.Revision || r.Lost })
	return replicas[:max(min(len(replicas), w.Replicas-o.Statuses[w.Ref].Waiting), 0)]
}

// missing counts the replicas that must have room, and have none.
func (o outcome) missing(w wanted) int { return max(w.least-len(o.placed(w)), 0) }
