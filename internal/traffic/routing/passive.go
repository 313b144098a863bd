package routing

import (
	"net/http"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// maxPassiveAttempts is how many replicas a passive call tries. Each may take seconds if its node is lost.
const maxPassiveAttempts = 3

// IsPassive reports whether a call to this path and query of a function is passive.
func (t *Table) IsPassive(ref function.Ref, target string) bool {
	p := t.pool(ref)
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.passivePaths.Match(target)
}

// leasePassive leases an awake replica to a passive call, however full the replica is. It never waits, and changes none
// of the pool's counters or records. The IDs in tried are of the replicas that the call could not use. The caller holds
// the pool's lock.
func (p *pool) leasePassive(call request, tried []string, now time.Time) (*Lease, error) {
	if p.refusal != nil {
		return nil, p.refusal
	}
	r := p.choosePassive(tried, now)
	if r == nil || len(tried) == maxPassiveAttempts {
		return nil, refusal.Public(http.StatusServiceUnavailable,
			"%s %s; a call to one of its %s neither waits nor wakes it, but any other call does",
			p.ref, p.whyNoPassiveReplica(), function.KeyPassivePaths)
	}
	lease := p.newLease(r, call, now)
	lease.Passive = true
	lease.triedReplicas = append(tried, r.ID)
	r.passiveCalls++
	p.makeEvictable(lease)
	return lease, nil
}

// choosePassive picks the first healthy replica by name, or else the first of all. A scraper thus keeps reading the
// counters of one replica.
func (p *pool) choosePassive(tried []string, now time.Time) (chosen *replica) {
	for _, r := range p.ready {
		switch {
		case slices.Contains(tried, r.ID):
		case !p.timedOut(r, now):
			return r
		case chosen == nil:
			chosen = r
		}
	}
	return chosen
}

// whyNoPassiveReplica completes a sentence that begins with the function's name.
func (p *pool) whyNoPassiveReplica() string {
	switch {
	case len(p.ready) > 0:
		return "has no replica that took the call"
	case len(p.parked) > 0:
		return "has no replica awake, as it is parked or giving up its room"
	case p.status.LoadsOnCall():
		return "has no replica awake, as it is stopped"
	case p.status.State == function.ScaledToZero:
		return "has no replica awake, as it is scaled to 0"
	case p.status.State == function.Starting:
		return "has no replica awake, as it is still starting"
	}
	return "has no replica awake: " + p.status.Public(p.ref)
}

// retryPassive ends a passive lease, and leases a replica that the call has not tried yet.
func (l *Lease) retryPassive() (*Lease, error) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.releasePassive()
	if err := l.pool.checkNotHidden(l.target); err != nil {
		return nil, err
	}
	return l.pool.leasePassive(l.request, l.triedReplicas, time.Now())
}

// releasePassive takes a passive call off its replica, unless that has been done. The caller holds the pool's lock.
func (l *Lease) releasePassive() {
	if l.pool.evictable[l] {
		delete(l.pool.evictable, l)
		l.ended = true
		l.replica.passiveCalls--
		l.pool.forgetIfDrained(l.replica)
	}
}
