package routing

import (
	"container/heap"
	"math"
)

// shelves keep a function's ready replicas so that a choice costs the same among ten as among a thousand.
type shelves struct {
	// idle replicas have no call and nothing against them. The fastest is first.
	idle idleHeap
	// open ones have room for a call, and have calls or strikes or are resting. full ones have no room.
	open, full []*replica
}

// shelve puts a replica where it belongs now.
func (p *pool) shelve(r *replica) {
	s := &p.shelves
	idle := (*[]*replica)(&s.idle)
	if r.shelf == idle {
		heap.Remove(&s.idle, r.place)
	} else if r.shelf != nil {
		last := len(*r.shelf) - 1
		idleHeap(*r.shelf).Swap(r.place, last)
		*r.shelf = (*r.shelf)[:last]
	}

	switch {
	case r.left:
		r.shelf = nil
		return
	case p.full(r):
		r.shelf = &s.full
	case len(r.calls) > 0 || r.penalty > 0 || !r.pausedUntil.IsZero():
		r.shelf = &s.open
	default:
		// All idle replicas grow stale at one speed, so their order holds while they wait.
		r.shelf, r.idleRank = idle, math.Log(p.pace(r))+float64(p.habits.turns)/p.fadeTurns()
		heap.Push(&s.idle, r)
		return
	}
	r.place, *r.shelf = len(*r.shelf), append(*r.shelf, r)
}

// full tells whether a replica has all the calls that its function, or its watchdog, allows.
func (p *pool) full(r *replica) bool {
	return p.settings.MaxInflight > 0 && len(r.calls) >= p.settings.MaxInflight || r.ceiling > 0 && len(r.calls) >= r.ceiling
}

type idleHeap []*replica

func (h idleHeap) Len() int           { return len(h) }
func (h idleHeap) Less(i, j int) bool { return h[i].idleRank < h[j].idleRank }

func (h idleHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *idleHeap) Push(r any) {
	r.(*replica).place, *h = len(*h), append(*h, r.(*replica))
}

func (h *idleHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
