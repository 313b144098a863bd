package placement

import (
	"math"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// pool is the GPUs of one model on one node. A replica on several GPUs takes all of them from one pool.
type pool struct {
	gpus []*gpuState
	// hasLinks says that something is known of how the GPUs are connected.
	hasLinks bool
}

// allPools lists the pools in the ledger's order. They are built on first use, since most ledgers never need them.
func (l *Ledger) allPools() []*pool {
	if l.pools != nil {
		return l.pools
	}
	type key struct{ node, model string }
	byKey := map[key]*pool{}
	for _, g := range l.gpus {
		p := byKey[key{g.Node, g.Model}]
		if p == nil {
			p = &pool{}
			byKey[key{g.Node, g.Model}] = p
			l.pools = append(l.pools, p)
		}
		p.gpus = append(p.gpus, g)
		p.hasLinks = p.hasLinks || g.Links != ""
	}
	return l.pools
}

// connection says how well the GPUs of a set are connected.
type connection struct {
	// weakest is the worst link between two of the GPUs. It bounds the speed of every exchange among all of them.
	weakest model.Link
	// inside adds up the links between the GPUs, and outside their links to the other GPUs that could have been chosen.
	inside, outside model.Link
}

// linkTable has the link between any two of some GPUs, by their positions. It is nil if no link is known.
type linkTable [][]model.Link

// linksAmong reads the links between some of the pool's GPUs.
func (p *pool) linksAmong(gpus []*gpuState) linkTable {
	if !p.hasLinks {
		return nil
	}
	table := make(linkTable, len(gpus))
	for i, g := range gpus {
		if g.links == nil {
			g.links = g.Links.ByUUID()
		}
		table[i] = make([]model.Link, len(gpus))
		for j, other := range gpus[:i] {
			// Both cards report the same link, unless one of them could not read it.
			link := max(g.links[other.UUID], other.links[g.UUID])
			table[i][j], table[j][i] = link, link
		}
	}
	return table
}

func (t linkTable) connectionOf(set []int) (c connection) {
	if t == nil || len(set) < 2 {
		return c
	}
	c.weakest = math.MaxInt
	for n, i := range set {
		for _, j := range set[:n] {
			c.weakest = min(c.weakest, t[i][j])
			c.inside += t[i][j]
		}
		for _, link := range t[i] {
			c.outside += link
		}
	}
	c.outside -= 2 * c.inside
	return c
}

// maxSetsPerPool bounds the work of a search in one pool. It covers every set of up to 13 GPUs.
const maxSetsPerPool = 2048

// fewSets tells whether there are at most maxSetsPerPool ways to choose size of n things.
func fewSets(n, size int) bool {
	ways := 1
	for i := range min(size, n-size) {
		ways = ways * (n - i) / (i + 1)
		if ways > maxSetsPerPool {
			return false
		}
	}
	return true
}

// everySet calls visit with each choice of size numbers below n, in dictionary order. The slice is reused.
func everySet(n, size int, visit func(set []int)) {
	set := make([]int, 0, size)
	var extend func(from int)
	extend = func(from int) {
		if len(set) == size {
			visit(set)
			return
		}
		for i := from; i <= n-(size-len(set)); i++ {
			set = append(set, i)
			extend(i + 1)
			set = set[:len(set)-1]
		}
	}
	extend(0)
}

// grownSets stands in for everySet where there are too many sets. It grows one set from each of the first numbers, by
// always adding the number that gives the best result.
func grownSets[R any](n, size int, rate func(set []int) R, compare func(a, b R) int, visit func(set []int)) {
	for seed := range min(n, max(maxSetsPerPool/(n*size), 1)) {
		set := append(make([]int, 0, size), seed)
		for len(set) < size {
			var bestRating R
			best := -1
			for i := range n {
				if slices.Contains(set, i) {
					continue
				}
				if rating := rate(append(set, i)); best < 0 || compare(rating, bestRating) < 0 {
					best, bestRating = i, rating
				}
			}
			set = append(set, best)
		}
		visit(set)
	}
}
