package group

import (
	"slices"
	"strings"
)

// Order is a way to line a group's members up.
type Order string

// The values of a FunctionGroup's spec.order. The first two put a caller before what it calls.
const (
	KahnSort        Order = "KahnSort"
	TarjanSort      Order = "TarjanSort"
	ReverseKahn     Order = "ReverseKahn"
	ReverseTarjan   Order = "ReverseTarjan"
	AlternateKahn   Order = "AlternateKahn"
	AlternateTarjan Order = "AlternateTarjan"
)

var orders = []Order{KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn, AlternateTarjan}

// parseOrder gives KahnSort for no name, and for one that it does not know.
func parseOrder(name string) (order Order, known bool) {
	name = strings.TrimSpace(name)
	for _, order := range orders {
		if strings.EqualFold(name, string(order)) {
			return order, true
		}
	}
	return KahnSort, name == ""
}

// graph is who calls whom. Ties go to the name that was added first, so the same input gives the same order.
type graph struct {
	names []string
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
			g.names, g.calls[name] = append(g.names, name), nil
		}
	}
}

func (g *graph) link(caller string, called ...string) {
	g.add(caller)
	g.add(called...)
	g.calls[caller] = append(g.calls[caller], called...)
}

// sort lines the names up. Where there is a cycle, it gives that, and the names as they were added.
func (g *graph) sort(order Order) (line, cycle []string) {
	if line, cycle = g.tarjan(); cycle != nil {
		return g.names, cycle
	}
	if order == KahnSort || order == ReverseKahn || order == AlternateKahn {
		line = g.kahn()
	}
	switch order {
	case ReverseKahn, ReverseTarjan:
		slices.Reverse(line)
	case AlternateKahn, AlternateTarjan:
		line = alternate(line)
	}
	return line, nil
}

// roots lists the names that nothing calls, and counts the callers of the others.
func (g *graph) roots() (roots []string, callers map[string]int) {
	callers = make(map[string]int, len(g.names))
	for _, called := range g.calls {
		for _, name := range called {
			callers[name]++
		}
	}
	return slices.DeleteFunc(slices.Clone(g.names), func(name string) bool { return callers[name] > 0 }), callers
}

// kahn goes breadth first: a name joins the line once all of its callers have.
func (g *graph) kahn() []string {
	line, callers := g.roots()
	for next := 0; next < len(line); next++ {
		for _, name := range g.calls[line[next]] {
			if callers[name]--; callers[name] == 0 {
				line = append(line, name)
			}
		}
	}
	return line
}

// tarjan goes depth first, so that a chain stays together. A cycle begins and ends with the same name.
func (g *graph) tarjan() (line, cycle []string) {
	var (
		path         []string
		onPath, done = map[string]bool{}, map[string]bool{}
		visit        func(names []string)
	)
	// The line is built from its end, so the last name is visited first.
	visit = func(names []string) {
		for _, name := range slices.Backward(names) {
			switch {
			case cycle != nil || done[name]:
			case onPath[name]:
				cycle = g.fromFirst(path[slices.Index(path, name):])
			default:
				path, onPath[name] = append(path, name), true
				visit(g.calls[name])
				path, done[name], line = path[:len(path)-1], true, append(line, name)
			}
		}
	}
	roots, _ := g.roots()
	visit(roots)
	visit(g.names) // Only a cycle can be left.
	slices.Reverse(line)
	return line, cycle
}

// fromFirst closes a ring, beginning with the name that was added first.
func (g *graph) fromFirst(ring []string) []string {
	first := g.names[slices.IndexFunc(g.names, func(name string) bool { return slices.Contains(ring, name) })]
	at := slices.Index(ring, first)
	return slices.Concat(ring[at:], ring[:at+1])
}

// alternate takes the first, the last, the second, the second to last and so on.
func alternate(line []string) []string {
	mixed := make([]string, len(line))
	for i := range mixed {
		if mixed[i] = line[i/2]; i%2 == 1 {
			mixed[i] = line[len(line)-1-i/2]
		}
	}
	return mixed
}

func spell(cycle []string) string { return strings.Join(cycle, " -> ") }
