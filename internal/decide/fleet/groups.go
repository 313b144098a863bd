package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// membership is a function's part in a group.
type membership struct {
	group.Place
	// since is when the oldest of the group's members was created.
	since      time.Time
	neighbours []*step
	// awaited says that it has no call, and that a function which depends on it has.
	awaited bool
}

// joinGroups gives each step its membership.
func (r *room) joinGroups(stored []v1.FunctionGroup, oneByOne bool) group.Set {
	steps, calls := make(map[function.Ref]*step, len(r.steps)), group.Calls{}
	for _, s := range r.steps {
		if steps[s.Ref] = s; len(s.Dependencies) > 0 {
			calls[s.Ref] = s.Dependencies
		}
	}
	groups, oldest := group.Resolve(stored, calls), map[function.Ref]time.Time{}
	r.awaited = groups.Awaited(func(ref function.Ref) time.Duration { return model.QuietFor(cmp.Or(steps[ref], &step{}).Loads) })
	for _, s := range r.steps {
		s.member = membership{Place: groups.Place(s.Ref), since: s.Created, awaited: !s.called() && r.awaited.Now(s.Ref)}
		if first, known := oldest[s.member.Group]; s.member.Index > 0 && (!known || s.Created.Before(first)) {
			oldest[s.member.Group] = s.Created
		}
	}
	for _, s := range r.steps {
		if s.member.Index == 0 {
			continue
		}
		if !oneByOne {
			s.member.since = oldest[s.member.Group]
		}
		s.Notes = slices.Concat(s.Notes, groups.Notes(s.Ref, func(ref function.Ref) bool { return steps[ref] != nil }))
		for _, ref := range groups.Neighbours(s.Ref) {
			if steps[ref] != nil && ref != s.Ref {
				s.member.neighbours = append(s.member.neighbours, steps[ref])
			}
		}
	}
	return groups
}

// near counts, for each node, the functions there that this one calls or is called by.
func (s *step) near() map[string]int {
	if len(s.member.neighbours) == 0 {
		return nil
	}
	near := map[string]int{}
	for _, other := range s.member.neighbours {
		nodes := map[string]bool{}
		for _, r := range other.seen {
			if r.Phase > model.Ready || r.Lost {
				continue
			}
			if nodes[r.Node] = true; r.Booking != nil {
				nodes[s.room.Now.GPU(r.Booking.GPUs.First()).Node] = true
			}
		}
		for _, start := range other.start {
			nodes[start.GPU.Node] = true
		}
		for node := range nodes {
			near[node]++
		}
	}
	return near
}

func (s *step) neighbourNames() (names []string) {
	for _, other := range s.member.neighbours {
		names = append(names, other.Name)
	}
	return names
}

func (s *step) inGroupWith(other *step) bool {
	return s.member.Index > 0 && other.member.Index > 0 && s.member.Group == other.member.Group
}

// onSpec tells whether it holds or wants room only for calls that may never come.
func (s *step) onSpec() bool { return s.Ahead && !s.called() }

// spares tells whether a function that has no call must leave another's replica awake: one of its own group,
// or of any group that is in use. Only its first start may park those, or a chain that is larger than its GPU would never load.
func (s *step) spares(other *step) bool {
	if other == s || other.member.Index == 0 || s.called() || s.ReadyRevision == "" {
		return false
	}
	return s.inGroupWith(other) || other.member.awaited || s.member.awaited && model.QuietFor(other.Loads) < group.Lately
}

// wakeAhead wakes a replica of each parked function that is about to be called, in room that is free or idle.
// One whose last wake was for nothing parks nobody, or it would take turns for as long as its caller is busy.
func (r *room) wakeAhead() {
	for _, s := range r.steps {
		if !s.member.awaited {
			continue
		}
		switch asleep, awake, _ := s.sleepers(); {
		case awake > 0:
		case slices.ContainsFunc(asleep, func(r *model.Replica) bool { return r.Parking.Unused }):
			s.wakeOne(asleep, nobody)
		default:
			s.wakeOne(asleep, ifIdle)
		}
	}
}
