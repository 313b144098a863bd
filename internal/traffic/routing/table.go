// Package routing keeps what each replica has shown, ranks replicas by it, and holds calls until one is free.
// Both back ends tell a Table which replicas are ready; it may import function, refusal and pause, and no back end.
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
)

// Limits bound the calls that wait.
type Limits struct {
	// Waiting is how many calls may wait for one function.
	Waiting int
	// Hopeless is how long a call waits while no replica is ready or on its way.
	Hopeless time.Duration
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits { return Limits{Waiting: 1000, Hopeless: 10 * time.Second} }

// Table routes the calls of all functions. It is safe for concurrent use.
type Table struct {
	limits Limits
	wakes  pause.Signal

	mu    sync.RWMutex // guards the maps, and each pool's modelName
	pools map[function.Ref]*pool
	// removed holds the pools of deleted functions until their calls have ended.
	removed map[*pool]struct{}
	// named holds, for each model's name, the functions that ask for it.
	named map[string][]function.ModelName
}

// NewTable makes a table that knows no function.
func NewTable(limits Limits) *Table {
	return &Table{
		limits: limits, wakes: pause.NewSignal(),
		pools: map[function.Ref]*pool{}, removed: map[*pool]struct{}{}, named: map[string][]function.ModelName{},
	}
}

// Set replaces what is known about a function. Replicas that stay keep their record.
func (t *Table) Set(ref function.Ref, target model.Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pools[ref] == nil {
		t.pools[ref] = newPool(ref, t.limits)
		t.pools[ref].wakes = t.wakes
	}
	t.pools[ref].set(target)
	t.setModelName(t.pools[ref], target.ModelName)
}

// Remove forgets a function, and refuses the calls that wait for it.
func (t *Table) Remove(ref function.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.pools[ref]; p != nil {
		delete(t.pools, ref)
		t.setModelName(p, function.ModelName{})
		p.close()
		t.removed[p] = struct{}{}
	}
	maps.DeleteFunc(t.removed, func(p *pool, _ struct{}) bool { return p.empty() })
}

// Lease picks the replica that will answer soonest, and waits for one where it must.
// The caller ends the lease with the call's outcome.
func (t *Table) Lease(ctx context.Context, ref function.Ref) (*Lease, error) {
	p := t.pool(ref)
	if p == nil {
		return nil, ref.NotFound()
	}
	return p.lease(ctx, time.Now(), nil)
}

// InUse tells whether a replica has calls, or may still be given one. Once it is false the replica is drained.
func (t *Table) InUse(ref function.Ref, id string) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for p := range t.removed {
		if p.ref == ref && p.holds(id) {
			return true
		}
	}
	return t.pools[ref] != nil && t.pools[ref].holds(id)
}

// Load describes one function's calls, and gives the zero value where it has had none.
func (t *Table) Load(ref function.Ref) model.Load {
	var load model.Load
	if p := t.pool(ref); p != nil {
		load, _ = p.load()
	}
	return load
}

// Loads describes the functions that have had a call.
func (t *Table) Loads() map[function.Ref]model.Load {
	loads := map[function.Ref]model.Load{}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for ref, p := range t.pools {
		if load, called := p.load(); called {
			loads[ref] = load
		}
	}
	return loads
}

// Wakes has news whenever a call begins to wait for a function that has a parked replica.
func (t *Table) Wakes() <-chan struct{} { return t.wakes }

// Has tells whether a function is known.
func (t *Table) Has(ref function.Ref) bool { return t.pool(ref) != nil }

// Stats describes every function, in order of namespace and name.
func (t *Table) Stats() []FunctionStats {
	pools := t.list()
	slices.SortFunc(pools, func(a, b *pool) int { return a.ref.Compare(b.ref) })
	stats := make([]FunctionStats, len(pools))
	for i, p := range pools {
		stats[i] = p.stats()
	}
	return stats
}

func (t *Table) list() []*pool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.pools))
}

func (t *Table) pool(ref function.Ref) *pool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.pools[ref]
}
