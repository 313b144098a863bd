package routing

import (
	"slices"
	"time"
)

// Routers keep a function's max_inflight together through claims. A router first counts a call on its replica, then exchanges
// reports with every other router, and lets the call go only if the replica is still within its limit. Of two routers that
// claim the last slot at once, at least one thus sees the other's claim, and takes its own back.

// longestYield is how long a free slot is left for another router's older call. That router may be unable to use the slot,
// for example because it does not know the replica yet.
const longestYield = 100 * time.Millisecond

// needsClaims reports whether a call must claim its slot before it may use it.
func (p *pool) needsClaims() bool { return p.settings.MaxInflight > 0 && p.links.anyAnswers() }

// claim reserves a slot for a waiter that has left the queue.
func (p *pool) claim(w *waiter, r *replica, now time.Time) {
	w.lease = p.reserve(r, w.request, now)
	w.claimVersion = p.version
	p.claims = insertByArrival(p.claims, w)
}

// settleClaims starts or takes back each claim that all other routers have seen. The caller holds the pool's lock.
func (p *pool) settleClaims(now time.Time) {
	if len(p.claims) == 0 {
		return
	}
	seen := p.links.seenByAll(p)
	// Where a replica is over its limit, the youngest calls give way.
	for i := len(p.claims) - 1; i >= 0; i-- {
		w := p.claims[i]
		if w.claimVersion > seen {
			continue
		}
		p.claims = slices.Delete(p.claims, i, i+1)
		r := w.lease.replica
		if limit := p.settings.MaxInflight; r.withdrawn || limit > 0 && r.inflight() > limit {
			p.takeOff(w.lease)
			w.lease = nil
			w.lostClaim = true
			p.queue = insertByArrival(p.queue, w)
			continue
		}
		p.start(w.lease, now)
		p.changed()
		close(w.done)
	}
}

// olderRemoteCalls counts the other routers' calls that arrived before a waiter, and that still wait or claim.
func (p *pool) olderRemoteCalls(w *waiter) (waiting, claiming int) {
	arrived := w.arrived.UnixNano()
	for from, report := range p.remote {
		// The routers' names break a tie.
		limit := arrived
		if from < p.links.name() {
			limit++
		}
		olderWaiting, _ := slices.BinarySearch(report.Waiting, limit)
		olderClaiming, _ := slices.BinarySearch(report.Claiming, limit)
		waiting += olderWaiting
		claiming += olderClaiming
	}
	return waiting, claiming
}

// yields reports whether a waiter leaves the free slots to other routers' older calls, of which rivals want a slot now. A
// waiter that has lost a claim also lets all older claims settle first, or two routers might go on claiming the same slots.
func (p *pool) yields(w *waiter, rivals, claiming int, now time.Time) bool {
	yields := rivals > 0 && rivals >= p.freeSlots()
	if w.lostClaim {
		yields = rivals+claiming > 0
	}
	if !yields {
		return false
	}
	if p.yieldingSince.IsZero() {
		p.yieldingSince = now
	}
	return now.Sub(p.yieldingSince) < longestYield
}

// freeSlots counts the calls that the ready replicas could still take, for a function with a max_inflight.
func (p *pool) freeSlots() int {
	free := len(p.index.idle) * p.settings.MaxInflight
	for _, r := range p.index.open {
		free += p.settings.MaxInflight - r.inflight()
	}
	return free
}
