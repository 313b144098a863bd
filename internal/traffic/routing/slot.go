package routing

import (
	"slices"
	"time"
)

// The functions here put a call on a replica and take it off. Their callers hold the pool's lock.

// grant leases a replica to a call that is not passive.
func (p *pool) grant(r *replica, call request, now time.Time) *Lease {
	lease := p.reserve(r, call, now)
	p.start(lease, now)
	return lease
}

// reserve counts a call on a replica.
func (p *pool) reserve(r *replica, call request, now time.Time) *Lease {
	lease := p.newLease(r, call, now)
	p.counters.addCallsOf(r, -1)
	p.takeSlot(lease, now)
	lease.use = p.flows.grant(call.key, lease.slot.exempt, now)
	r.calls = append(r.calls, lease)
	p.counters.addCallsOf(r, 1)
	p.reindex(r)
	p.changed()
	return lease
}

// start notes that a call which has its slot is about to be sent.
func (p *pool) start(l *Lease, now time.Time) {
	r := l.replica
	l.granted, l.awaitingSince = now, now
	l.queueTime = now.Sub(l.arrived)
	r.granted.add(now)
	if l.prompt.Size() == 0 {
		return
	}
	l.cache = p.recordPrompt(r, l.prompt, now)
	l.expectedHit = p.cacheSize.holds(l.cache.age)
	l.prefillBytes = r.prefill.backlog(p.prefillTime(r), now)
	l.prefillEnd = r.prefill.sent
	p.cachedShare.observe(float64(l.cache.cached) / float64(l.prompt.Size()))
	l.cacheID = r.cache
	p.tellOthers(SentPrompt{Replica: r.ID, Prompt: l.prompt})
}

// release takes a call off its replica, and records the outcome. It returns false if the lease had already ended.
func (l *Lease) release(outcome Outcome, now time.Time) bool {
	p, r := l.pool, l.replica
	if l.ended {
		return false
	}
	p.accrue(now)
	// The outcome may turn the replica warm, which changes how its calls are counted.
	p.counters.addCallsOf(r, -1)
	wasWarm := r.tried
	p.takeBackPrompt(l, outcome, now)
	p.recordOutcome(l, outcome, now)
	p.counters.addCallsOf(r, 1)
	if wasWarm {
		p.counters.recordServed(l, outcome, p.settings.LateAfter, now)
	}
	p.slotCallEnded(l, outcome, now)
	p.finish(l, now)
	return true
}

// finish notes that a replica was in use until now, and frees the call's slot.
func (p *pool) finish(l *Lease, now time.Time) {
	if !l.isSilent(now) {
		l.replica.usedAt = now
		p.counters.lastActive = now
	}
	if l.isUpgraded() {
		p.counters.upgraded--
		delete(p.evictable, l)
	}
	p.flows.charge(&l.use, l.granted, now)
	p.takeOff(l)
}

// takeOff frees a call's slot on its replica.
func (p *pool) takeOff(l *Lease) {
	r := l.replica
	l.ended = true
	r.occupancy.free(l)
	p.flows.release(&l.use)
	position := slices.Index(r.calls, l)
	p.counters.addCallsOf(r, -1)
	r.calls = slices.Delete(r.calls, position, position+1)
	p.counters.addCallsOf(r, 1)
	p.reindex(r)
	p.forgetIfDrained(r)
	p.changed()
}
