// Package routing chooses the replica for each call. It measures how fast and how reliably each replica answers, ranks
// the replicas by that record, and queues calls while no replica is free. Both back ends tell a Table which replicas
// are ready.
package routing

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// Limits bound the queue of calls that wait for a replica, and the router's memory of prompts.
type Limits struct {
	// MaxWaiting is how many calls may wait for one function.
	MaxWaiting int
	// NoReplicaTimeout is how long a call waits while its function has no replica that is ready or expected.
	NoReplicaTimeout time.Duration
	// PrefixBlocks is how many blocks of prompts the prefix index remembers, for all functions together.
	PrefixBlocks int
	// StoredIDs is how many IDs of stored responses the router remembers, for all functions together.
	StoredIDs int
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits {
	return Limits{MaxWaiting: 1000, NoReplicaTimeout: 10 * time.Second, PrefixBlocks: 400_000, StoredIDs: 200_000}
}

// Table routes the calls of all functions. It is safe for concurrent use.
//
// Every call takes the table's lock to find its function's pool, so that lock is only ever held for a moment: no pool
// is locked or rebuilt under it. Code that needs both locks takes the pool's lock first.
type Table struct {
	limits Limits
	// wakes is raised when a call begins to wait for a function that has a parked replica or no ready one.
	wakes pause.Signal
	// prefixes remembers which replica was sent which prompt.
	prefixes *prefix.Index
	// stored remembers which replica has stored which ID.
	stored *storedIndex
	// links lead to the other routers that this router shares its calls with.
	links links

	mu    sync.RWMutex // guards the fields below
	pools map[function.Ref]*pool
	// removed lists the closed pools of deleted functions, which are kept until their calls have ended.
	removed []*pool
	// modelClaims lists, for each OpenAI model name, the functions that claim the name.
	modelClaims map[string][]function.ModelName
}

// NewTable returns a table that has no functions.
func NewTable(limits Limits) *Table {
	return &Table{
		limits: limits, wakes: pause.NewSignal(), prefixes: prefix.NewIndex(limits.PrefixBlocks),
		pools: map[function.Ref]*pool{}, modelClaims: map[string][]function.ModelName{},
		stored: newStoredIndex(limits.StoredIDs),
	}
}

// Set adds a function, or replaces its replicas and settings. A replica that stays keeps its measured record. Set is
// cheap when the replicas have not changed.
func (t *Table) Set(ref function.Ref, target model.Target) {
	// An attempt fails only when another goroutine has added or removed the same function in the meantime.
	for done := false; !done; {
		if p := t.pool(ref); p != nil {
			done = t.updatePool(p, target)
		} else {
			done = t.addPool(ref, target)
		}
	}
}

// addPool fills a new pool before it publishes the pool, so that no call is refused by an empty one.
// It returns false if the function already has a pool.
func (t *Table) addPool(ref function.Ref, target model.Target) bool {
	p := t.newPool(ref)
	p.setTarget(target)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pools[ref] != nil {
		return false
	}
	t.pools[ref] = p
	t.setModelNames(p, target.ModelNames)
	return true
}

// updatePool gives a published pool a new target. It returns false if the pool has been removed.
func (t *Table) updatePool(p *pool, target model.Target) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.setTarget(target)
	if !slices.Equal(target.ModelNames, p.modelNames) {
		t.mu.Lock()
		t.setModelNames(p, target.ModelNames)
		t.mu.Unlock()
	}
	return true
}

// Remove forgets a function, and refuses the calls that wait for it. Calls in flight run to their end.
func (t *Table) Remove(ref function.Ref) {
	if p := t.pool(ref); p != nil {
		t.removePool(p)
	}
	t.dropDrainedPools()
}

// removePool moves a pool to the removed list and closes it. The pool stays locked throughout, so a concurrent Set
// finds the pool either still published or already closed.
func (t *Table) removePool(p *pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	t.mu.Lock()
	delete(t.pools, p.ref)
	t.removed = append(t.removed, p)
	t.setModelNames(p, nil)
	t.mu.Unlock()
	p.close()
}

// dropDrainedPools frees the removed pools whose calls have all ended. A closed pool never gets another call.
func (t *Table) dropDrainedPools() {
	t.mu.RLock()
	removed := slices.Clone(t.removed)
	t.mu.RUnlock()

	drained := map[*pool]bool{}
	for _, p := range removed {
		drained[p] = p.empty()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.removed = slices.DeleteFunc(t.removed, func(p *pool) bool { return drained[p] })
}

// LeaseFor picks a replica for one call by the function's routing policy, and waits in the function's queue if no
// replica is free. The call's path and query, in target, tell whether the call is passive or must be refused. The caller
// must end the lease with the call's outcome.
func (t *Table) LeaseFor(ctx context.Context, ref function.Ref, target string) (*Lease, error) {
	p := t.pool(ref)
	if p == nil {
		return nil, ref.NotFound()
	}
	call := request{
		target: target, arrived: time.Now(), key: calltrace.KeyOf(ctx), prompt: promptOf(ctx), storedState: storedStateOf(ctx),
	}
	return p.lease(ctx, call, nil)
}

// Lease is LeaseFor for an ordinary call, whose path is of no concern. A function with allowed paths refuses it.
func (t *Table) Lease(ctx context.Context, ref function.Ref) (*Lease, error) {
	return t.LeaseFor(ctx, ref, "")
}

// InUse reports whether a replica has calls in flight, or may still be given a call. A replica that is not in use has
// been drained, and is safe to stop or park.
func (t *Table) InUse(ref function.Ref, id string) bool {
	pools := t.poolsOf(ref)
	for {
		if slices.ContainsFunc(pools, func(p *pool) bool { return p.inUse(id) }) {
			return true
		}
		// The function may have been removed and set again during the check, with the replica in its new pool.
		latest := t.poolsOf(ref)
		if slices.Equal(latest, pools) {
			return false
		}
		pools = latest
	}
}

// Load describes one function's calls. It returns the zero value if the function has had no call.
func (t *Table) Load(ref function.Ref) model.Load {
	var load model.Load
	if p := t.pool(ref); p != nil {
		load, _ = p.load() // The load of a function with no call is the zero value.
	}
	return load
}

// Loads describes the calls of every function that has had a call.
func (t *Table) Loads() map[function.Ref]model.Load {
	loads := map[function.Ref]model.Load{}
	for _, p := range t.allPools() {
		if load, called := p.load(); called {
			loads[p.ref] = load
		}
	}
	return loads
}

// Wakes returns a channel that receives whenever a call begins to wait for a function that has a parked replica, or no
// ready replica at all.
func (t *Table) Wakes() <-chan struct{} { return t.wakes }

// Has reports whether a function is in the table.
func (t *Table) Has(ref function.Ref) bool { return t.pool(ref) != nil }

// Stats describes every function, in order of namespace and name.
func (t *Table) Stats() []FunctionStats {
	pools := t.allPools()
	slices.SortFunc(pools, func(a, b *pool) int { return a.ref.Compare(b.ref) })
	stats := make([]FunctionStats, len(pools))
	for i, p := range pools {
		stats[i] = p.stats()
	}
	return stats
}

// allPools returns the pools of the functions that have not been removed, in no particular order.
func (t *Table) allPools() []*pool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.AppendSeq(make([]*pool, 0, len(t.pools)), maps.Values(t.pools))
}

// poolsOf returns a function's removed pools, followed by its current pool if it has one.
func (t *Table) poolsOf(ref function.Ref) (pools []*pool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, p := range t.removed {
		if p.ref == ref {
			pools = append(pools, p)
		}
	}
	if p := t.pools[ref]; p != nil {
		pools = append(pools, p)
	}
	return pools
}

// pool returns a function's current pool, or nil if the function is not in the table.
func (t *Table) pool(ref function.Ref) *pool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pools[ref]
}
