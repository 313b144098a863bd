package routing

import (
	"context"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// A replica may store something that later calls refer to by an ID, such as a response of OpenAI's responses API. The router
// remembers each ID's replica and owner (storedindex.go), and gives them to the other routers and to its successor
// (storedshare.go).

const (
	// predecessorLag is how long an older provider may take to report an ID that it has already given to a caller.
	predecessorLag = 100 * time.Millisecond
	// endpointLag is how much later than another router this one may hear that a replica is ready.
	endpointLag = 250 * time.Millisecond
)

// Home says where something is stored, and for whom. Routers of two releases exchange it.
type Home struct {
	Function function.Ref `json:"function"`
	// Replica is the ID of the replica.
	Replica string `json:"replica"`
	// Owner is the ID of the API key of the call that stored it, and Model is the name that this call asked for. Each may be empty.
	Owner string `json:"owner,omitempty"`
	Model string `json:"model,omitempty"`
}

// Stored reports that the lease's replica has stored something under this ID, for the call's API key.
func (l *Lease) Stored(id, model string) {
	if l.PathPrefix != "" {
		return // The call has gone to the provider's successor, which sees the ID too, and knows the replica.
	}
	home := Home{Function: l.pool.ref, Replica: l.ID, Owner: l.key.ID(), Model: model}
	hash := hashStored(home.Owner, id)
	l.pool.stored.add(hash, home, false)
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.unreported = []StoredIDs{{Home: home, Records: appendRecord(nil, hash, 0)}}
}

// FindStored returns the home of an ID that was stored for an owner. Another owner's ID is as unknown as one that never was. A
// caller may come back sooner than the news of its ID, so the other routers are asked before the answer is no.
func (t *Table) FindStored(ctx context.Context, owner, id string) (Home, bool) {
	hash := hashStored(owner, id)
	// The count is read first, because an inherited call's ID is added before its end is counted.
	mayBeOnItsWay := t.stored.inheritedCalls.Load() > 0
	if home, found := t.stored.find(hash); found {
		return home, true
	}
	if mayBeOnItsWay {
		awaitTrue(ctx, predecessorLag, func() bool {
			_, found := t.stored.find(hash)
			return found
		})
	}
	t.askForStored(ctx, hash)
	return t.stored.find(hash)
}

// HasHome reports whether the replica of a home is ready or parked.
func (t *Table) HasHome(ctx context.Context, home Home) bool {
	has := func() bool {
		p := t.pool(home.Function)
		if p == nil {
			return false
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		r := p.known[home.Replica]
		return r != nil && r.keepsStoredState()
	}
	return has() || len(t.links.all()) > 0 && awaitTrue(ctx, endpointLag, has)
}

// awaitTrue reports whether a condition comes true within a short time.
func awaitTrue(ctx context.Context, limit time.Duration, condition func() bool) bool {
	const interval = 5 * time.Millisecond
	for start := time.Now(); time.Since(start) < limit && pause.For(ctx, interval); {
		if condition() {
			return true
		}
	}
	return false
}

type storedStateKey struct{}

// WithStoredState returns a context for a call that needs what is stored at a home. A lease that is taken with the context is
// for the home's replica, and waits for that replica to wake. If the replica has gone, the lease is for any other.
func WithStoredState(ctx context.Context, home Home) context.Context {
	return context.WithValue(ctx, storedStateKey{}, xxhash.Sum64String(home.Replica))
}

// storedStateOf returns the hash of the ID of the replica that a call needs, or 0.
func storedStateOf(ctx context.Context) uint64 {
	hash, _ := ctx.Value(storedStateKey{}).(uint64)
	return hash
}

// replicaThatStored returns the ready or parked replica that has what a call needs, or nil.
func (p *pool) replicaThatStored(call request) *replica {
	if call.storedState == 0 {
		return nil
	}
	for id, r := range p.known {
		if r.keepsStoredState() && xxhash.Sum64String(id) == call.storedState {
			return r
		}
	}
	return nil
}

// neededReplicas returns the IDs of the parked replicas that have what a waiting call needs.
func (p *pool) neededReplicas() (ids []string) {
	for _, r := range p.parked {
		hash := xxhash.Sum64String(r.ID)
		if slices.ContainsFunc(p.queue, func(w *waiter) bool { return w.storedState == hash }) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func (r *replica) keepsStoredState() bool { return !r.withdrawn || r.Parked }
