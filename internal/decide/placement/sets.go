package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file chooses the set of whole GPUs for a replica that takes several.

// SetSearch looks for sets of GPUs of one model on one node. C is what the caller would pay for a set, such as the
// replicas that it would have to stop.
type SetSearch[C any] struct {
	Want Want
	// Usable tells whether a GPU may be part of a set. It must cover the rules of placement, as Ledger.Fits does.
	Usable func(uuid string) bool
	// Cost rates a set, or part of one. It must not keep the list.
	Cost func(gpus model.GPUList) C
	// Compare puts the lower cost first.
	Compare func(a, b C) int
}

// rating is how well a set suits a replica.
type rating[C any] struct {
	cost C
	connection
	ofPool *poolRating
}

// poolRating is the part of a rating that all sets of a pool share.
type poolRating struct {
	// neighbours and siblings count what is on the node, as in a score.
	neighbours, siblings int
	gpuMemory            slice.Bytes
	usableGPUs           int
}

// compare puts first the cheaper set, and then the better connected. Among equals it leaves the most for later replicas:
// the largest GPUs, the emptiest nodes, and the GPUs that are well connected to each other.
func (s *SetSearch[C]) compare(a, b rating[C]) int {
	return cmp.Or(
		s.Compare(a.cost, b.cost),
		cmp.Compare(b.weakest, a.weakest),
		cmp.Compare(b.inside, a.inside),
		cmp.Compare(b.ofPool.neighbours, a.ofPool.neighbours),
		cmp.Compare(a.ofPool.gpuMemory, b.ofPool.gpuMemory),
		cmp.Compare(a.ofPool.usableGPUs, b.ofPool.usableGPUs),
		cmp.Compare(a.ofPool.siblings, b.ofPool.siblings),
		cmp.Compare(a.outside, b.outside),
	)
}

// Best gives the booking that the replica would have on the best set. It books nothing.
func (s *SetSearch[C]) Best(l *Ledger) (model.Booking, bool) {
	var (
		best       model.GPUList
		bestRating rating[C]
	)
	for _, o := range s.offers(l) {
		s.visitSets(o, func(gpus model.GPUList, r rating[C]) {
			if best == nil || s.compare(r, bestRating) < 0 {
				best, bestRating = append(best[:0], gpus...), r
			}
		})
	}
	if best == nil {
		return model.Booking{}, false
	}
	return l.bookingOn(best, &s.Want), true
}

// Ranked compares the sets of at most maxRankedPools pools and yields at most maxRanked, since its callers do much work
// for each set.
const maxRankedPools, maxRanked = 8, 128

// Ranked yields the bookings on the best sets, the best first. It is for a caller that can still reject a set as a whole.
func (s *SetSearch[C]) Ranked(l *Ledger) iter.Seq[model.Booking] {
	type ratedSet struct {
		gpus model.GPUList
		rating[C]
	}
	var sets []ratedSet
	keep := func(gpus model.GPUList, r rating[C]) {
		position := len(sets)
		for position > 0 && s.compare(r, sets[position-1].rating) < 0 {
			position--
		}
		if position < maxRanked {
			sets = slices.Insert(sets[:min(len(sets), maxRanked-1)], position, ratedSet{slices.Clone(gpus), r})
		}
	}
	for _, o := range s.mostPromising(s.offers(l)) {
		s.visitSets(o, keep)
	}
	return func(yield func(model.Booking) bool) {
		for _, set := range sets {
			if !yield(l.bookingOn(set.gpus, &s.Want)) {
				return
			}
		}
	}
}

// offer is the usable GPUs of a pool that has enough of them for the replica.
type offer struct {
	pool   *pool
	usable []*gpuState
	rating poolRating
}

func (s *SetSearch[C]) offers(l *Ledger) (offers []*offer) {
	siblingsByNode := l.countByNode(s.Want.Siblings)
	var usable []*gpuState
	for _, p := range l.allPools() {
		if len(p.gpus) < s.Want.GPUs() {
			continue
		}
		usable = usable[:0]
		for _, g := range p.gpus {
			if s.Usable(g.UUID) {
				usable = append(usable, g)
			}
		}
		if len(usable) < s.Want.GPUs() {
			continue
		}
		first := p.gpus[0]
		offers = append(offers, &offer{pool: p, usable: slices.Clone(usable), rating: poolRating{
			neighbours: s.Want.Neighbours[first.Node], siblings: siblingsByNode[first.nodeIndex],
			gpuMemory: first.Memory, usableGPUs: len(usable),
		}})
	}
	return offers
}

// mostPromising keeps maxRankedPools offers. It judges each by one set: that of the GPUs which cost the least alone.
func (s *SetSearch[C]) mostPromising(offers []*offer) []*offer {
	if len(offers) <= maxRankedPools {
		return offers
	}
	ratings := make(map[*offer]rating[C], len(offers))
	for _, o := range offers {
		sample := offer{pool: o.pool, usable: s.cheapest(o.usable)[:s.Want.GPUs()], rating: o.rating}
		s.visitSets(&sample, func(_ model.GPUList, r rating[C]) { ratings[o] = r })
	}
	slices.SortStableFunc(offers, func(a, b *offer) int { return s.compare(ratings[a], ratings[b]) })
	return offers[:maxRankedPools]
}

// visitSets calls visit with those of an offer's sets that are worth comparing. The list is reused.
func (s *SetSearch[C]) visitSets(o *offer, visit func(model.GPUList, rating[C])) {
	usable, size := o.usable, s.Want.GPUs()
	tryAll := fewSets(len(usable), size)
	if !tryAll {
		usable = s.cheapest(usable)
	}
	links := o.pool.linksAmong(usable)
	gpus := make(model.GPUList, 0, size)
	rate := func(set []int) rating[C] {
		gpus = gpus[:0]
		for _, i := range set {
			gpus = append(gpus, usable[i].UUID)
		}
		return rating[C]{cost: s.Cost(gpus), connection: links.connectionOf(set), ofPool: &o.rating}
	}
	visitSet := func(set []int) {
		r := rate(set)
		visit(gpus, r)
	}
	if tryAll {
		everySet(len(usable), size, visitSet)
	} else {
		grownSets(len(usable), size, rate, s.compare, visitSet)
	}
}

// cheapest lists GPUs by what each costs alone, and keeps as many as the largest set can have.
func (s *SetSearch[C]) cheapest(gpus []*gpuState) []*gpuState {
	costs := make(map[*gpuState]C, len(gpus))
	for _, g := range gpus {
		costs[g] = s.Cost(model.GPUList{g.UUID})
	}
	gpus = slices.SortedStableFunc(slices.Values(gpus), func(a, b *gpuState) int { return s.Compare(costs[a], costs[b]) })
	return gpus[:min(len(gpus), max(slice.MaxCount, s.Want.GPUs()))]
}

// bookingOn gives a replica's booking on a set, with the GPUs in their node's order. Cards of one model can differ in
// memory, as when only some have error correction, so the smallest decides the size.
func (l *Ledger) bookingOn(gpus model.GPUList, want *Want) model.Booking {
	slices.SortFunc(gpus, func(a, b string) int { return cmp.Compare(l.byUUID[a].position, l.byUUID[b].position) })
	booking := want.Booking(l.Smallest(gpus))
	booking.GPUs = gpus
	return booking
}

// Smallest gives the known GPU with the least memory among some, or the zero value if none is known.
func (l *Ledger) Smallest(gpus model.GPUList) (smallest model.GPU) {
	for _, uuid := range gpus {
		if g := l.byUUID[uuid]; g != nil && (smallest.UUID == "" || g.Memory < smallest.Memory) {
			smallest = g.GPU
		}
	}
	return smallest
}

// findSet is Find for a replica on several GPUs. GPUs on which it would take turns with parked replicas come last.
func (l *Ledger) findSet(want Want) (model.Booking, bool) {
	tagInUse := l.affinityTagInUse(&want)
	search := SetSearch[int]{
		Want:   want,
		Usable: func(uuid string) bool { return l.byUUID[uuid].check(&want, tagInUse) == accepted },
		Cost: func(gpus model.GPUList) (parked int) {
			for _, uuid := range gpus {
				parked += l.byUUID[uuid].Replicas
			}
			return parked
		},
		Compare: cmp.Compare[int],
	}
	return search.Best(l)
}

// FitsAll tells whether each of the GPUs would accept the replica.
func (l *Ledger) FitsAll(gpus model.GPUList, want Want) bool {
	return !slices.ContainsFunc(gpus, func(uuid string) bool { return !l.Fits(uuid, want) })
}

// LargestPool gives the most GPUs of one model that one node has, and that model.
func (l *Ledger) LargestPool() (count int, gpuModel string) {
	for _, p := range l.allPools() {
		if len(p.gpus) > count {
			count, gpuModel = len(p.gpus), p.gpus[0].Model
		}
	}
	return count, gpuModel
}
