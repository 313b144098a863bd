// Package group works out which functions call each other, how to order them, and which of them are about to be called.
// Users declare a group as a FunctionGroup, or a group is derived from the functions' faas-slice/calls annotations. The
// package is pure.
package group

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// labelDerived marks a FunctionGroup that is derived from annotations. faas-slice writes the spec of such a group,
	// and not just its status.
	labelDerived = "faas-slice/derived"
	// derivedSuffix ends the name of a derived group. The provider's API accepts no name with a dot, so the name cannot
	// clash with that of a group declared there.
	derivedSuffix = ".calls"
)

// Derived reports whether a FunctionGroup is derived from annotations, and so was not written by a user.
func Derived(object *v1.FunctionGroup) bool { return object.Labels[labelDerived] != "" }

// RefOf returns a FunctionGroup's name and namespace.
func RefOf(object *v1.FunctionGroup) function.Ref {
	return function.Ref{Name: object.Name, Namespace: object.Namespace}
}

// Calls maps each function to the functions that it calls, as its faas-slice/calls annotation names them.
type Calls map[function.Ref][]string

// Set is all groups at one moment. A Set is immutable, and its zero value has no groups.
type Set struct {
	groups []*group
	places map[function.Ref]Place
	// calls maps a function to its dependencies in all groups together, and callers is the reverse map.
	calls, callers map[function.Ref][]function.Ref
}

// group is one FunctionGroup with its dependency graph and its members in order.
type group struct {
	graph
	// object is the FunctionGroup, with the status that was last stored.
	object v1.FunctionGroup
	order  Order
	// sorted lists the members' names in the group's order.
	sorted []string
	// cycle lists the names along a cycle of dependencies, or is nil if the group has no cycle.
	cycle []string
}

// Place is a function's position in its group. A function that is in several groups has its place in the declared group
// whose name sorts first.
type Place struct {
	Group function.Ref
	// Index is the position in the group's order, from 1. It is 0 for a function that is in no group.
	Index int
	cycle []string
}

// Resolve builds the set of groups from the stored FunctionGroups, both declared and derived, and from the functions'
// annotations. Each set of functions that annotations connect gets a derived group, unless one declared group already
// has all of those functions.
func Resolve(stored []v1.FunctionGroup, calls Calls) Set {
	s := Set{
		places:  map[function.Ref]Place{},
		calls:   map[function.Ref][]function.Ref{},
		callers: map[function.Ref][]function.Ref{},
	}
	for _, ref := range slices.SortedFunc(maps.Keys(calls), function.Ref.Compare) {
		s.link(ref, calls[ref])
	}
	// The components are taken before the declared groups add their own dependencies.
	components := s.components()
	storedByRef := map[function.Ref]v1.FunctionGroup{}
	for _, object := range slices.SortedFunc(slices.Values(stored), ByName) {
		storedByRef[RefOf(&object)] = object
		if !Derived(&object) {
			s.addGroup(newGroup(object, calls))
		}
	}
	declared := s.groups
	for _, members := range components {
		g := newGroup(derive(members, calls), nil)
		g.object.Name = g.sorted[0] + derivedSuffix
		old, taken := storedByRef[RefOf(&g.object)]
		if taken && Derived(&old) {
			g.object.ObjectMeta, g.object.Status = old.ObjectMeta, old.Status
		} else if taken {
			continue // A user's group has this name, and must not be overwritten.
		}
		if !slices.ContainsFunc(declared, func(other *group) bool { return other.covers(members) }) {
			s.addGroup(g)
		}
	}
	return s
}

// ByName compares FunctionGroups by namespace and name, for sorting.
func ByName(a, b v1.FunctionGroup) int { return RefOf(&a).Compare(RefOf(&b)) }

// newGroup builds and sorts a group's graph. The graph has the spec's dependencies, and those dependencies from
// annotations that stay within the group.
func newGroup(object v1.FunctionGroup, calls Calls) *group {
	g := &group{object: object}
	for _, member := range object.Spec.Members {
		g.add(member.Name)
	}
	for _, member := range object.Spec.Members {
		g.link(member.Name, member.Dependencies...)
	}
	for _, name := range g.names {
		outsideGroup := func(called string) bool { return !g.has(called) }
		g.link(name, slices.DeleteFunc(slices.Clone(calls[g.ref(name)]), outsideGroup)...)
	}
	g.order, _ = parseOrder(object.Spec.Order) // The group's status reports an unknown order.
	g.sorted, g.cycle = g.sort(g.order)
	return g
}

func (g *group) ref(name string) function.Ref {
	return function.Ref{Name: name, Namespace: g.object.Namespace}
}

// covers reports whether all of the given functions are members of the group.
func (g *group) covers(members []function.Ref) bool {
	return !slices.ContainsFunc(members, func(m function.Ref) bool {
		return m.Namespace != g.object.Namespace || !g.has(m.Name)
	})
}

// derive returns the FunctionGroup, still without a name, for functions that annotations connect.
func derive(members []function.Ref, calls Calls) v1.FunctionGroup {
	object := v1.FunctionGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: members[0].Namespace, Labels: map[string]string{labelDerived: "true"}},
	}
	for _, member := range members {
		object.Spec.Members = append(object.Spec.Members, v1.GroupMember{Name: member.Name, Dependencies: calls[member]})
	}
	return object
}

// addGroup adds a group and its dependencies to the set, and gives a place to each member that has none yet.
func (s *Set) addGroup(g *group) {
	s.groups = append(s.groups, g)
	for i, name := range g.sorted {
		ref := g.ref(name)
		s.link(ref, g.calls[name])
		if s.places[ref].Index == 0 {
			s.places[ref] = Place{Group: RefOf(&g.object), Index: i + 1, cycle: g.cycle}
		}
	}
}

// link records that a function calls the named functions in its own namespace.
func (s *Set) link(caller function.Ref, names []string) {
	for _, name := range names {
		called := function.Ref{Name: name, Namespace: caller.Namespace}
		if !slices.Contains(s.calls[caller], called) {
			s.calls[caller] = append(s.calls[caller], called)
			s.callers[called] = append(s.callers[called], caller)
		}
	}
}

// components returns the connected components of the dependency graph, ignoring the direction of calls. Each component
// is sorted by name.
func (s *Set) components() (all [][]function.Ref) {
	seen := map[function.Ref]bool{}
	for _, first := range slices.SortedFunc(maps.Keys(s.calls), function.Ref.Compare) {
		var members []function.Ref
		for queue := []function.Ref{first}; len(queue) > 0; queue = queue[1:] {
			if ref := queue[0]; !seen[ref] {
				seen[ref] = true
				members = append(members, ref)
				queue = append(queue, s.Neighbours(ref)...)
			}
		}
		if len(members) > 0 {
			slices.SortFunc(members, function.Ref.Compare)
			all = append(all, members)
		}
	}
	return all
}

// Place returns a function's place. A function that is in no group gets its own name as the group's name.
func (s Set) Place(ref function.Ref) Place {
	place := s.places[ref]
	place.Group = cmp.Or(place.Group, ref)
	return place
}

// Neighbours lists the functions that a function calls directly, and the functions that call it directly.
func (s Set) Neighbours(ref function.Ref) []function.Ref {
	return slices.Concat(s.calls[ref], s.callers[ref])
}
