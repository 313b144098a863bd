package fleet

import (
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// membership is a function's part in a group, which is a set of functions that call each other.
type membership struct {
	group.Place
	// created is the time by which the function is ordered among the others. For a member of a group it is when the
	// group's oldest member was created, so that the members get room together.
	created time.Time
	// neighbours are the deployed functions that this function calls or is called by.
	neighbours []*functionState
	// callerQuietFor is the time since any function that depends on this one, directly or not, last had a call.
	// It is the longest possible duration if no function depends on this one.
	callerQuietFor time.Duration
	// expectsCall says that the function has no call now, but a function that depends on it has.
	expectsCall bool
	// notes are remarks on the group for the function's status, such as a dependency that is not deployed.
	notes []string
}

// joinGroups works out the groups from the stored ones and from the functions' dependencies, and sets each function's
// membership. It is part of the observe phase. With oneByOne, a member keeps its own time of creation.
func joinGroups(functions []*functionState, stored []v1.FunctionGroup, oneByOne bool) group.Set {
	byRef := make(map[function.Ref]*functionState, len(functions))
	calls := group.Calls{}
	for _, f := range functions {
		byRef[f.spec.Ref] = f
		if len(f.spec.Dependencies) > 0 {
			calls[f.spec.Ref] = f.spec.Dependencies
		}
	}
	isDeployed := func(ref function.Ref) bool { return byRef[ref] != nil }
	groups := group.Resolve(stored, calls)
	callers := groups.CallerActivity(func(ref function.Ref) time.Duration {
		if !isDeployed(ref) {
			return model.QuietFor(nil)
		}
		return model.QuietFor(byRef[ref].spec.Loads)
	})

	oldestMember := map[function.Ref]time.Time{}
	for _, f := range functions {
		f.member = membership{Place: groups.Place(f.spec.Ref), created: f.spec.Created, callerQuietFor: math.MaxInt64}
		if quietFor, hasCaller := callers[f.spec.Ref]; hasCaller {
			f.member.callerQuietFor = quietFor
		}
		f.member.expectsCall = !f.demand.hasCalls() && callers.Now(f.spec.Ref)
		if !f.member.inGroup() {
			continue
		}
		if oldest, known := oldestMember[f.member.Group]; !known || f.spec.Created.Before(oldest) {
			oldestMember[f.member.Group] = f.spec.Created
		}
	}
	for _, f := range functions {
		if !f.member.inGroup() {
			continue
		}
		if !oneByOne {
			f.member.created = oldestMember[f.member.Group]
		}
		f.member.notes = groups.Notes(f.spec.Ref, isDeployed)
		for _, ref := range groups.Neighbours(f.spec.Ref) {
			if isDeployed(ref) && ref != f.spec.Ref {
				f.member.neighbours = append(f.member.neighbours, byRef[ref])
			}
		}
	}
	return groups
}

func (m *membership) inGroup() bool { return m.Index > 0 }

func (m *membership) inSameGroup(other *membership) bool {
	return m.inGroup() && other.inGroup() && m.Group == other.Group
}

func (m *membership) neighbourNames() (names []string) {
	for _, neighbour := range m.neighbours {
		names = append(names, neighbour.spec.Name)
	}
	return names
}

// neighboursByNode counts, for each node, the neighbours that have a replica there or start one there in this step.
func (m *membership) neighboursByNode(ledger *placement.Ledger) map[string]int {
	if len(m.neighbours) == 0 {
		return nil
	}
	counts := map[string]int{}
	for _, neighbour := range m.neighbours {
		nodes := map[string]bool{}
		for i := range neighbour.replicas.all {
			replica := &neighbour.replicas.all[i]
			if !isActive(replica) || replica.Lost {
				continue
			}
			nodes[replica.Node] = true
			if replica.Booking != nil {
				nodes[nodeOf(replica.Booking, ledger)] = true
			}
		}
		for _, start := range neighbour.actions.start {
			nodes[start.GPU.Node] = true
		}
		for node := range nodes {
			counts[node]++
		}
	}
	return counts
}
