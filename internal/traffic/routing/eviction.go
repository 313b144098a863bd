package routing

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// passiveGrace is how long a passive call may go on once its replica has been withdrawn.
const passiveGrace = time.Second

// Eviction returns a context that ends when the call must be cut off, because it is no use of its replica and keeps the
// replica from being parked or stopped. Its cause is the error for the caller. The replica stays in use until the
// lease ends. Only passive calls and upgraded connections are evicted: for any other call the result is nil.
func (l *Lease) Eviction() context.Context { return l.eviction }

// makeEvictable lets the pool evict a lease. The caller holds the pool's lock.
func (p *pool) makeEvictable(l *Lease) {
	l.eviction, l.evict = context.WithCancelCause(context.Background())
	p.evictable[l] = true
}

// evictDue evicts the silent connections of withdrawn replicas, and their passive calls that have had their grace. It
// sets a timer for the next call that will be due. The caller holds the pool's lock.
func (p *pool) evictDue(now time.Time) {
	var next time.Time
	for l := range p.evictable {
		if !l.replica.withdrawn || l.eviction.Err() != nil {
			continue
		}
		due := l.silentFrom()
		if l.Passive {
			due = l.replica.withdrawnAt.Add(passiveGrace)
		}
		if !now.Before(due) {
			l.evict(l.replica.evictionError())
		} else if next.IsZero() || due.Before(next) {
			next = due
		}
	}
	if p.evictionTimer != nil {
		p.evictionTimer.Stop()
		p.evictionTimer = nil
	}
	if !next.IsZero() {
		p.evictionTimer = time.AfterFunc(next.Sub(now), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.evictDue(time.Now())
		})
	}
}

// evictionError says why a call was evicted from the replica. The text fits the 123 bytes of a WebSocket's close frame.
func (r *replica) evictionError() error {
	if r.Parked {
		return refusal.Unavailable("the replica was idle, and is giving up its room on the GPU; call again")
	}
	return refusal.Unavailable("the replica is going out of service; call again")
}
