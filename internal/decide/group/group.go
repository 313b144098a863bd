// Package group works out which functions call each other, their order, and which of them a call is about to need.
// It is pure. It may import function and the custom resources' types, and no back end.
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
	// labelDerived marks a FunctionGroup that follows from annotations. faas-slice writes its spec too.
	labelDerived = "faas-slice/derived"
	// derivedSuffix keeps its name apart from those that the API takes, which have no dot.
	derivedSuffix = ".calls"
)

// Derived tells whether a FunctionGroup follows from annotations, and so was not written by a user.
func Derived(object *v1.FunctionGroup) bool { return object.Labels[labelDerived] != "" }

// RefOf names a FunctionGroup.
func RefOf(object *v1.FunctionGroup) function.Ref {
	return function.Ref{Name: object.Name, Namespace: object.Namespace}
}

// Calls has each function's faas-slice/calls.
type Calls map[function.Ref][]string

// Set is all groups at one moment. It never changes, and its zero value has none.
type Set struct {
	groups []*group
	places map[function.Ref]Place
	// calls and callers hold the dependencies of all groups together.
	calls, callers map[function.Ref][]function.Ref
}

type group struct {
	graph
	// object has the status that was last stored.
	object      v1.FunctionGroup
	order       Order
	line, cycle []string
}

// Place is where a function stands in its group. One that is in several has its place in the first declared one, by name.
type Place struct {
	Group function.Ref
	// Index counts from 1, and is 0 outside any group.
	Index int
	cycle []string
}

// Resolve gives the groups that users have declared, and one for each set of functions that annotations link,
// unless a declared one has all of those. Stored holds the FunctionGroups of both kinds.
func Resolve(stored []v1.FunctionGroup, calls Calls) Set {
	s := Set{places: map[function.Ref]Place{}, calls: map[function.Ref][]function.Ref{}, callers: map[function.Ref][]function.Ref{}}
	for _, ref := range slices.SortedFunc(maps.Keys(calls), function.Ref.Compare) {
		s.link(ref, calls[ref])
	}
	linked, before := s.components(), map[function.Ref]v1.FunctionGroup{}
	for _, object := range slices.SortedFunc(slices.Values(stored), ByName) {
		if before[RefOf(&object)] = object; !Derived(&object) {
			s.keep(newGroup(object, calls))
		}
	}
	declared := s.groups
	for _, members := range linked {
		g := newGroup(derive(members, calls), nil)
		g.object.Name = g.line[0] + derivedSuffix
		old, taken := before[RefOf(&g.object)]
		if taken && Derived(&old) {
			g.object.ObjectMeta, g.object.Status = old.ObjectMeta, old.Status
		} else if taken {
			continue
		}
		if !slices.ContainsFunc(declared, func(other *group) bool { return other.covers(members) }) {
			s.keep(g)
		}
	}
	return s
}

// ByName orders FunctionGroups.
func ByName(a, b v1.FunctionGroup) int { return RefOf(&a).Compare(RefOf(&b)) }

// newGroup adds the annotations' dependencies among the members to those of the spec.
func newGroup(object v1.FunctionGroup, calls Calls) *group {
	g := &group{object: object}
	for _, member := range object.Spec.Members {
		g.add(member.Name)
	}
	for _, member := range object.Spec.Members {
		g.link(member.Name, member.Dependencies...)
	}
	for _, name := range g.names {
		g.link(name, slices.DeleteFunc(slices.Clone(calls[g.ref(name)]), func(called string) bool { return !g.has(called) })...)
	}
	g.order, _ = parseOrder(object.Spec.Order)
	g.line, g.cycle = g.sort(g.order)
	return g
}

func (g *group) ref(name string) function.Ref {
	return function.Ref{Name: name, Namespace: g.object.Namespace}
}

func (g *group) covers(members []function.Ref) bool {
	return !slices.ContainsFunc(members, func(m function.Ref) bool { return m.Namespace != g.object.Namespace || !g.has(m.Name) })
}

func derive(members []function.Ref, calls Calls) v1.FunctionGroup {
	object := v1.FunctionGroup{ObjectMeta: metav1.ObjectMeta{Namespace: members[0].Namespace, Labels: map[string]string{labelDerived: "true"}}}
	for _, member := range members {
		object.Spec.Members = append(object.Spec.Members, v1.GroupMember{Name: member.Name, Dependencies: calls[member]})
	}
	return object
}

func (s *Set) keep(g *group) {
	s.groups = append(s.groups, g)
	for i, name := range g.line {
		ref := g.ref(name)
		s.link(ref, g.calls[name])
		if s.places[ref].Index == 0 {
			s.places[ref] = Place{Group: RefOf(&g.object), Index: i + 1, cycle: g.cycle}
		}
	}
}

func (s *Set) link(caller function.Ref, names []string) {
	for _, name := range names {
		if called := (function.Ref{Name: name, Namespace: caller.Namespace}); !slices.Contains(s.calls[caller], called) {
			s.calls[caller], s.callers[called] = append(s.calls[caller], called), append(s.callers[called], caller)
		}
	}
}

// components lists the sets of functions that are linked in either direction, each by name.
func (s *Set) components() (all [][]function.Ref) {
	seen := map[function.Ref]bool{}
	for _, first := range slices.SortedFunc(maps.Keys(s.calls), function.Ref.Compare) {
		var members []function.Ref
		for next := []function.Ref{first}; len(next) > 0; next = next[1:] {
			if ref := next[0]; !seen[ref] {
				seen[ref], members, next = true, append(members, ref), append(next, s.Neighbours(ref)...)
			}
		}
		if slices.SortFunc(members, function.Ref.Compare); len(members) > 0 {
			all = append(all, members)
		}
	}
	return all
}

// Place gives a function's place. One that is in no group stands alone under its own name.
func (s Set) Place(ref function.Ref) Place {
	place := s.places[ref]
	place.Group = cmp.Or(place.Group, ref)
	return place
}

// Neighbours lists what a function calls, and what calls it.
func (s Set) Neighbours(ref function.Ref) []function.Ref {
	return slices.Concat(s.calls[ref], s.callers[ref])
}
