package routing

import (
	"slices"
	"time"
)

// Routers keep a function's max_inflight together through claims. A router first counts a call on its replica, then exchanges
// reports with every other router, and lets the call go only if the replica is still within its limit. Of two routers that
// claim the last slot at once, at least one thus sees the other's claim, and takes its own back.

// longestYield is how long a free slot is left for another router's call. That router may be unable to use the slot,
// for example because it does not know the replica yet.
const longestYield = 100 * time.Millisecond

// needsClaims reports whether a call must claim its slot before it may use it.
func (p *pool) needsClaims() bool { return p.settings.MaxInflight > 0 && p.links.anyAnswers() }

// claim makes a waiter that has left the queue with a slot wait until the other routers have seen that.
func (p *pool) claim(w *waiter) {
	w.claimVersion = p.version
	if p.flows.hasKeys() {
		p.claims = append(p.claims, w)
	} else {
		p.claims = insertByArrival(p.claims, w)
	}
}

// settleClaims starts or takes back each claim that all other routers have seen. The caller holds the pool's lock.
func (p *pool) settleClaims(now time.Time) {
	if len(p.claims) == 0 {
		return
	}
	seen := p.links.seenByAll(p)
	// Where a replica is over its limit, the last calls give way.
	for i := len(p.claims) - 1; i >= 0; i-- {
		w := p.claims[i]
		if w.claimVersion > seen {
			continue
		}
		p.claims = slices.Delete(p.claims, i, i+1)
		r := w.lease.replica
		if limit := p.settings.MaxInflight; r.withdrawn || limit > 0 && r.inflight() > limit {
			p.enqueue(w)
			p.takeOff(w.lease)
			w.lease = nil
			w.lostClaim = true
			continue
		}
		p.start(w.lease, now)
		p.changed()
		close(w.done)
	}
}

// olderRemoteCalls counts the other routers' calls that arrived before a waiter, and that still wait or claim.
func (p *pool) olderRemoteCalls(w *waiter) (waiting, claiming int) {
	for from, report := range p.remote {
		waiting += p.countOlder(report.Waiting, from, w)
		claiming += p.countOlder(report.Claiming, from, w)
	}
	return waiting, claiming
}

// countOlder counts those of another router's arrival times that are before a waiter's. The routers' names break a tie.
func (p *pool) countOlder(arrivals []int64, from string, w *waiter) int {
	limit := w.arrived.UnixNano()
	if from < p.links.name() {
		limit++
	}
	older, _ := slices.BinarySearch(arrivals, limit)
	return older
}

// remoteCallsAhead counts the other routers' waiting calls that go before the waiter which a walk has come to, and their
// claims that are older than the waiter.
func (p *pool) remoteCallsAhead(w *waiter, order *queueOrder) (waiting, claiming int) {
	if !p.flows.hasKeys() {
		return p.olderRemoteCalls(w)
	}
	waiting = order.remoteAhead
	for from, report := range p.remote {
		claiming += p.countOlder(report.Claiming, from, w)
		// A router that reports no keys, such as one of an earlier release, leaves slots to this router's oldest calls. This
		// router must count the same way, or each would wait for the other. It then gives those slots to the calls that are next.
		if len(report.Priorities) == 0 {
			waiting += p.countOlder(report.Waiting, from, p.queue[order.position])
		}
	}
	return waiting, claiming
}

// yields reports whether a waiter leaves the free slots to other routers' calls that go before it, of which rivals want a slot now. A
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
