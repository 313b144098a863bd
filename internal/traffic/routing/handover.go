package routing

import (
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// At an upgrade in place, the old provider carries its calls in flight to their end, and its successor counts them meanwhile.
// This file is the old provider's side, and inherit.go the successor's. The exported structs are sent as JSON to another release.

// FunctionUse says how recently and how often a function and its replicas have been called. Parking and unloading go by that.
type FunctionUse struct {
	Function function.Ref
	// Popularity is as of LastArrival, which is zero if the function has had no call.
	Popularity              model.Popularity
	LastArrival, LastActive time.Time
	// Replicas lists those that are ready or parked.
	Replicas []ReplicaUse
	// Stored has the IDs that its replicas have stored.
	Stored []StoredIDs `json:",omitempty"`
}

// ReplicaUse names a replica, and says when a call last ended on it.
type ReplicaUse struct {
	ID, Name, Revision string
	UsedAt             time.Time
}

// OpenCall is a call that an old provider is still carrying.
type OpenCall struct {
	// ID tells the call from the others of that provider.
	ID       int
	Function function.Ref
	Replica  ReplicaUse
	Began    time.Time
	Passive  bool
	// LastMessage is zero unless the call is an upgraded connection, such as a WebSocket.
	LastMessage time.Time
}

// CallChange says that an OpenCall has ended, or else has stored an ID or carried a message.
type CallChange struct {
	ID    int
	Ended bool
	// Stored is the ID that the call has stored since the last change, if any.
	Stored []StoredIDs `json:",omitempty"`
}

// handedOverError tells a call to take its lease from another pool. No caller sees it.
type handedOverError struct{ successor *pool }

func (handedOverError) Error() string { return "the function has been handed over" }

// HandOver makes the table send all waiting and future calls to the provider at the address, and vouch for them with the
// pass unless that is empty. It returns what that provider must be told, and the calls that the table's own leases still have on replicas.
func (t *Table) HandOver(address string, pass calltrace.Pass) ([]FunctionUse, *OpenCalls) {
	var uses []FunctionUse
	open := &OpenCalls{byID: map[int]*openCall{}}
	t.mu.RLock()
	removed := slices.Clone(t.removed)
	t.mu.RUnlock()
	for _, p := range append(t.allPools(), removed...) {
		p.mu.Lock()
		if !p.closed {
			uses = append(uses, p.use())
			p.handOver(t.successorPool(p, address, pass))
		}
		open.addFrom(p)
		p.mu.Unlock()
	}
	t.addStoredTo(uses)
	return uses, open
}

// TakeBack undoes HandOver. The calls that have been sent on meanwhile arrive anew, since the address is this provider's too.
func (t *Table) TakeBack() {
	for _, p := range t.allPools() {
		p.mu.Lock()
		p.successor = nil
		p.mu.Unlock()
	}
}

// successorPool returns a pool whose only replica is the successor. The caller holds p's lock.
func (t *Table) successorPool(p *pool, address string, pass calltrace.Pass) *pool {
	successor := t.newPool(p.ref)
	successor.pathPrefix = "/function/" + p.ref.Name + "." + p.ref.Namespace
	successor.pass = pass
	successor.setTarget(model.Target{
		// The successor applies the function's own limits, and this one outlasts them all.
		CallSettings: function.CallSettings{Policy: function.LeastInflight, CallTimeout: 4*p.settings.CallTimeout + p.settings.StartTimeout},
		Endpoints:    []model.Endpoint{SuccessorAt(address)},
	})
	return successor
}

// SuccessorAt returns the endpoint that stands for the provider's successor.
func SuccessorAt(address string) model.Endpoint {
	return model.Endpoint{ID: "successor", Name: "of the upgraded provider", Address: address}
}

// SuccessorsPass returns the pass that vouches for a call which is sent on to the provider's successor. It is empty for any other.
func (l *Lease) SuccessorsPass() calltrace.Pass { return l.pool.pass }

// The methods of pool below are called with its lock held.

func (p *pool) handOver(successor *pool) {
	p.successor = successor
	for len(p.queue) > 0 {
		p.refuse(0, handedOverError{successor})
	}
}

func (p *pool) use() FunctionUse {
	p.accrue(time.Now())
	c := &p.counters
	use := FunctionUse{Function: p.ref, Popularity: c.popularity, LastArrival: c.lastArrival, LastActive: c.lastActive}
	for _, r := range p.known {
		if !r.withdrawn || r.Parked {
			use.Replicas = append(use.Replicas, r.use())
		}
	}
	return use
}

func (r *replica) use() ReplicaUse {
	return ReplicaUse{ID: r.ID, Name: r.Name, Revision: r.Revision, UsedAt: r.usedAt}
}

// describe is called with the pool's lock held.
func (l *Lease) describe(id int) OpenCall {
	return OpenCall{
		ID: id, Function: l.pool.ref, Replica: l.replica.use(), Began: l.granted, Passive: l.Passive, LastMessage: l.lastMessage,
	}
}

// OpenCalls follows the calls that were in flight when their table was handed over. It is safe for concurrent use.
type OpenCalls struct {
	mu   sync.Mutex // guards byID and its values, and is taken before a pool's lock
	byID map[int]*openCall
}

type openCall struct {
	lease *Lease
	// reported is the call as the successor knows it.
	reported OpenCall
}

// addFrom is called with the pool's lock held, before the OpenCalls are shared.
func (o *OpenCalls) addFrom(p *pool) {
	add := func(l *Lease) {
		if id := len(o.byID); !l.inherited {
			o.byID[id] = &openCall{lease: l, reported: l.describe(id)}
		}
	}
	for _, r := range p.known {
		for _, l := range r.calls {
			add(l)
		}
	}
	for l := range p.evictable {
		if l.Passive {
			add(l)
		}
	}
}

// List returns the calls whose end Changes has not reported.
func (o *OpenCalls) List() (calls []OpenCall) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, call := range o.byID {
		calls = append(calls, call.reported)
	}
	return calls
}

// Changes returns what has happened to the calls since it was last called, up to a number of changes.
func (o *OpenCalls) Changes(limit int) (changes []CallChange) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, call := range o.byID {
		if len(changes) == limit {
			break
		}
		l := call.lease
		l.pool.mu.Lock()
		ended, lastMessage, stored := l.ended, l.lastMessage, l.unreported
		l.unreported = nil
		l.pool.mu.Unlock()
		switch {
		case ended:
			delete(o.byID, id)
			changes = append(changes, CallChange{ID: id, Ended: true, Stored: stored})
		case stored != nil:
			changes = append(changes, CallChange{ID: id, Stored: stored})
		case lastMessage.After(call.reported.LastMessage):
			call.reported.LastMessage = lastMessage
			changes = append(changes, CallChange{ID: id})
		}
	}
	return changes
}

// Evict cuts off a passive call or an upgraded connection, because the successor has evicted it.
func (o *OpenCalls) Evict(id int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if call := o.byID[id]; call != nil {
		l := call.lease
		l.pool.mu.Lock()
		defer l.pool.mu.Unlock()
		if l.evict != nil {
			l.evict(l.replica.evictionError())
		}
	}
}
