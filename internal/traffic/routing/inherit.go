package routing

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// InheritUse gives a new table its predecessor's functions. Each must get its first Set before it gets a call.
func (t *Table) InheritUse(uses []FunctionUse) {
	t.inheritStored(uses)
	for _, use := range uses {
		var target model.Target
		for _, r := range use.Replicas {
			target.Endpoints = append(target.Endpoints, r.endpoint())
		}
		t.Set(use.Function, target)
		p := t.pool(use.Function)
		p.mu.Lock()
		for _, r := range use.Replicas {
			p.known[r.ID].usedAt = r.UsedAt
		}
		if c := &p.counters; !use.LastArrival.IsZero() {
			c.beginEpoch(time.Now())
			c.popularity, c.lastArrival, c.lastActive = use.Popularity, use.LastArrival, use.LastActive
		}
		p.mu.Unlock()
	}
}

// endpoint stands in for the replica's real endpoint until the first Set. It gives way, so that the replica's idle time is
// in the load from which the first pass decides whom to park.
func (r ReplicaUse) endpoint() model.Endpoint {
	return model.Endpoint{ID: r.ID, Name: r.Name, Revision: r.Revision, GivesWay: true}
}

// InheritedCalls are the calls that one older provider still carries. Each holds a lease here, so it takes a slot under
// max_inflight, counts as load, and keeps its replica from being parked or stopped. Its times are not measured.
// InheritedCalls is not safe for concurrent use.
type InheritedCalls struct {
	leases map[int]*Lease
	evict  func(id int)
}

// InheritCalls counts an older provider's calls. It must follow InheritUse. Evict is called, in a goroutine of its own, for
// each call that the older provider is to cut off.
func (t *Table) InheritCalls(calls []OpenCall, evict func(id int)) *InheritedCalls {
	inherited := &InheritedCalls{leases: map[int]*Lease{}, evict: evict}
	slices.SortFunc(calls, func(a, b OpenCall) int { return a.Began.Compare(b.Began) })
	for _, call := range calls {
		isDeleted := !t.Has(call.Function)
		if isDeleted {
			t.Set(call.Function, model.Target{})
		}
		inherited.add(t.pool(call.Function), call)
		if isDeleted {
			t.Remove(call.Function)
		}
	}
	return inherited
}

func (c *InheritedCalls) add(p *pool, call OpenCall) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	r := p.known[call.Replica.ID]
	if r == nil {
		r = &replica{Endpoint: call.Replica.endpoint(), withdrawn: true, withdrawnAt: now}
		p.known[r.ID] = r
	}
	var l *Lease
	if call.Passive {
		l = p.newLease(r, request{}, now)
		l.Passive = true
		r.passiveCalls++
		c.makeEvictable(call.ID, l)
	} else {
		l = p.reserve(r, request{arrived: call.Began}, call.Began)
	}
	// The older provider watches the replica's silence.
	l.inherited, l.awaitingSince = true, time.Time{}
	c.leases[call.ID] = l
	p.stored.inheritedCalls.Add(1)
	if !call.LastMessage.IsZero() {
		c.recordMessage(call.ID, l, call.LastMessage)
	}
}

// makeEvictable and recordMessage are called with the pool's lock held.

func (c *InheritedCalls) makeEvictable(id int, l *Lease) {
	l.pool.makeEvictable(l)
	context.AfterFunc(l.eviction, func() { c.evict(id) })
}

func (c *InheritedCalls) recordMessage(id int, l *Lease, at time.Time) {
	p := l.pool
	if l.isUpgraded() {
		l.recordMessage(at)
		return
	}
	p.counters.upgraded++
	l.lastMessage = at
	c.makeEvictable(id, l)
	if l.replica.withdrawn {
		p.evictDue(time.Now())
	}
}

// Apply takes in what has happened to the calls.
func (c *InheritedCalls) Apply(changes []CallChange) {
	for _, change := range changes {
		if l := c.leases[change.ID]; l != nil {
			c.apply(change, l)
		}
	}
}

func (c *InheritedCalls) apply(change CallChange, l *Lease) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	p.stored.learn(change.Stored)
	if !change.Ended {
		if change.Stored == nil {
			c.recordMessage(change.ID, l, now)
		}
		return
	}
	delete(c.leases, change.ID)
	p.stored.inheritedCalls.Add(-1)
	if l.Passive {
		l.releasePassive()
		return
	}
	p.finish(l, now)
	p.serveQueue(now)
}

// EndAll ends the calls of a provider that has exited.
func (c *InheritedCalls) EndAll() {
	for id, l := range c.leases {
		c.apply(CallChange{ID: id, Ended: true}, l)
	}
}

// List describes the calls that have not ended, for this provider's own successor.
func (c *InheritedCalls) List() (calls []OpenCall) {
	for id, l := range c.leases {
		l.pool.mu.Lock()
		calls = append(calls, l.describe(id))
		l.pool.mu.Unlock()
	}
	return calls
}
