package routing

import (
	"context"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// A replica may store something that later calls refer to by an ID, such as a response of OpenAI's responses API. The prefix
// index remembers such an ID as a prompt of one block, so it shares that index's limit, and is forgotten with the replica's cache.

type storedStateKey struct{}

// WithStoredState returns a context for a call that needs what one replica has stored under this ID. A lease that is taken with
// the context is for that replica, if the router knows it and it is ready.
func WithStoredState(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, storedStateKey{}, xxhash.Sum64String(id))
}

// storedStateOf returns the hash of the ID that a call needs, or 0.
func storedStateOf(ctx context.Context) uint64 {
	hash, _ := ctx.Value(storedStateKey{}).(uint64)
	return hash
}

// Stored reports that the lease's replica has stored something under this ID.
func (l *Lease) Stored(id string) {
	p, hash := l.pool, xxhash.Sum64String(id)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recordStored(l.replica, hash)
	p.tellOthers(SentPrompt{Replica: l.ID, Stored: hash})
}

func (p *pool) recordStored(r *replica, hash uint64) {
	p.prefixes.Add(p.promptStream(), prefix.Prompt{{Hash: hash}}, prefix.Holder{Cache: r.cache})
}

// replicaThatStored returns the ready replica that has what a call needs, or nil.
func (p *pool) replicaThatStored(call request) *replica {
	if call.storedState == 0 {
		return nil
	}
	for _, run := range p.prefixes.Match(p.promptStream(), prefix.Prompt{{Hash: call.storedState}}, math.Inf(1)).Runs {
		if r := p.byCache[run.Cache]; r != nil && !r.withdrawn {
			return r
		}
	}
	return nil
}
