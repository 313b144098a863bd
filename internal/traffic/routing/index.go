package routing

import (
	"container/heap"
	"math"
)

// replicaIndex sorts a function's ready replicas into three lists, so that choosing a replica costs the same among ten
// as among a thousand.
type replicaIndex struct {
	// idle is a heap of the replicas that have no call and nothing against them. The fastest replica is first.
	idle idleHeap
	// open lists the other replicas that are below their limit of calls in flight.
	open []*replica
	// full lists the replicas that are at their limit of calls in flight.
	full []*replica
}

// reindex moves a replica to the list that matches its current state. A withdrawn replica is in no list.
func (p *pool) reindex(r *replica) {
	index := &p.index
	idle := (*[]*replica)(&index.idle)
	if r.indexList == idle {
		heap.Remove(&index.idle, r.indexPosition)
	} else if r.indexList != nil {
		last := len(*r.indexList) - 1
		idleHeap(*r.indexList).Swap(r.indexPosition, last)
		*r.indexList = (*r.indexList)[:last]
	}

	switch {
	case r.withdrawn:
		r.indexList = nil
		return
	case p.isFull(r):
		r.indexList = &index.full
	case r.inflight() > 0 || r.penalty > 0 || !r.backoffUntil.IsZero() || r.unresponsive():
		r.indexList = &index.open
	default:
		// The expected call time of every idle replica shrinks at the same speed as its record grows stale.
		// Adding that shared decay back gives a rank that stays valid for as long as the replica is in the heap.
		r.idleRank = math.Log(p.expectedCallTime(r)) + float64(p.latency.answers)/p.decayCalls()
		r.indexList = idle
		heap.Push(&index.idle, r)
		return
	}
	r.indexPosition = len(*r.indexList)
	*r.indexList = append(*r.indexList, r)
}

// isFull reports whether a replica has as many calls as the function's max_inflight allows, as many as its model server
// has slots for, or as many as the replica has been seen to accept.
func (p *pool) isFull(r *replica) bool {
	return p.settings.MaxInflight > 0 && r.inflight() >= p.settings.MaxInflight ||
		p.serverSlots.limit > 0 && r.slotsTaken() >= p.serverSlots.limit ||
		r.learnedLimit > 0 && r.inflight() >= r.learnedLimit
}

// idleHeap implements heap.Interface with the lowest idleRank first, and keeps each replica's indexPosition current.
type idleHeap []*replica

func (h idleHeap) Len() int           { return len(h) }
func (h idleHeap) Less(i, j int) bool { return h[i].idleRank < h[j].idleRank }

func (h idleHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].indexPosition, h[j].indexPosition = i, j
}

func (h *idleHeap) Push(r any) {
	r.(*replica).indexPosition = len(*h)
	*h = append(*h, r.(*replica))
}

func (h *idleHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
