package group

import (
	"slices"
	"strings"
)

// Order names a way to sort a group's members by their dependencies.
type Order string

// These are the values of a FunctionGroup's spec.order. KahnSort and TarjanSort are topological orders, which put a
// caller before the functions that it calls. The Reverse orders are those two backwards, and the Alternate orders take
// members from the two ends in turn.
const (
	KahnSort        Order = "KahnSort"
	TarjanSort      Order = "TarjanSort"
	ReverseKahn     Order = "ReverseKahn"
	ReverseTarjan   Order = "ReverseTarjan"
	AlternateKahn   Order = "AlternateKahn"
	AlternateTarjan Order = "AlternateTarjan"
)

var orders = []Order{KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn, AlternateTarjan}

// parseOrder ignores case. It returns KahnSort for an empty name and for an unknown name.
func parseOrder(name string) (order Order, known bool) {
	name = strings.TrimSpace(name)
	for _, order := range orders {
		if strings.EqualFold(name, string(order)) {
			return order, true
		}
	}
	return KahnSort, name == ""
}

// graph is a directed graph of which function calls which. In any order, ties go to the name that was added first, so
// the same input always gives the same order.
type graph struct {
	// names lists the functions in the order in which they were added.
	names []string
	// calls maps every name to the names that it calls.
	calls map[string][]string
}

func (g *graph) has(name string) bool {
	_, found := g.calls[name]
	return found
}

func (g *graph) add(names ...string) {
	if g.calls == nil {
		g.calls = map[string][]string{}
	}
	for _, name := range names {
		if !g.has(name) {
			g.names = append(g.names, name)
			g.calls[name] = nil
		}
	}
}

func (g *graph) link(caller string, called ...string) {
	g.add(caller)
	g.add(called...)
	g.calls[caller] = append(g.calls[caller], called...)
}

// sort returns the names in the given order. If the graph has a cycle, sort returns the names in the order in which
// they were added, and the cycle.
func (g *graph) sort(order Order) (sorted, cycle []string) {
	sorted, cycle = g.tarjan()
	if cycle != nil {
		return g.names, cycle
	}
	if order == KahnSort || order == ReverseKahn || order == AlternateKahn {
		sorted = g.kahn()
	}
	switch order {
	case ReverseKahn, ReverseTarjan:
		slices.Reverse(sorted)
	case AlternateKahn, AlternateTarjan:
		sorted = alternate(sorted)
	}
	return sorted, nil
}

// roots lists the names that no function calls, and counts the callers of every other name.
func (g *graph) roots() (roots []string, callers map[string]int) {
	callers = make(map[string]int, len(g.names))
	for _, called := range g.calls {
		for _, name := range called {
			callers[name]++
		}
	}
	return slices.DeleteFunc(slices.Clone(g.names), func(name string) bool { return callers[name] > 0 }), callers
}

// kahn sorts topologically, breadth first: a name is listed once all of its callers have been listed.
func (g *graph) kahn() []string {
	sorted, callers := g.roots()
	for next := 0; next < len(sorted); next++ {
		for _, name := range g.calls[sorted[next]] {
			callers[name]--
			if callers[name] == 0 {
				sorted = append(sorted, name)
			}
		}
	}
	return sorted
}

// tarjan sorts topologically, depth first, so that a chain of calls stays together. If it finds a cycle, it returns the
// cycle with the same name at both ends.
func (g *graph) tarjan() (sorted, cycle []string) {
	var (
		path         []string
		onPath, done = map[string]bool{}, map[string]bool{}
		visit        func(names []string)
	)
	// The result is built from its end, so the last name is visited first.
	visit = func(names []string) {
		for _, name := range slices.Backward(names) {
			switch {
			case cycle != nil || done[name]:
			case onPath[name]:
				cycle = g.canonicalCycle(path[slices.Index(path, name):])
			default:
				path = append(path, name)
				onPath[name] = true
				visit(g.calls[name])
				path = path[:len(path)-1]
				done[name] = true
				sorted = append(sorted, name)
			}
		}
	}
	roots, _ := g.roots()
	visit(roots)
	visit(g.names) // Any name that no root leads to is on a cycle, or is called from one.
	slices.Reverse(sorted)
	return sorted, cycle
}

// canonicalCycle rotates the names of a cycle to begin with the name that was added first, and repeats that name at the
// end.
func (g *graph) canonicalCycle(cycle []string) []string {
	first := g.names[slices.IndexFunc(g.names, func(name string) bool { return slices.Contains(cycle, name) })]
	at := slices.Index(cycle, first)
	return slices.Concat(cycle[at:], cycle[:at+1])
}

// alternate reorders names as the first, the last, the second, the second to last, and so on.
func alternate(sorted []string) []string {
	mixed := make([]string, len(sorted))
	for i := range mixed {
		if i%2 == 0 {
			mixed[i] = sorted[i/2]
		} else {
			mixed[i] = sorted[len(sorted)-1-i/2]
		}
	}
	return mixed
}

func formatCycle(cycle []string) string { return strings.Join(cycle, " -> ") }
