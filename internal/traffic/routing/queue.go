package routing

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// While calls wait, the choice is made again this often, since a call that runs long changes it.
const reconsiderEvery = 10 * time.Millisecond

// AtZeroError refuses a call to a function that is scaled to no replica.
type AtZeroError struct{ Ref function.Ref }

func (e AtZeroError) Error() string { return e.Unwrap().Error() }

func (e AtZeroError) Unwrap() error {
	return refusal.Unavailable("%s is scaled to 0 replicas; scale it up", e.Ref)
}

// waiter is a call that has no replica yet.
type waiter struct {
	arrived time.Time
	// done is closed once lease or err is set.
	done  chan struct{}
	lease *Lease
	err   error
}

// lease takes a replica for a call. Before, where it is set, runs under the same hold of the lock.
func (p *pool) lease(ctx context.Context, arrived time.Time, before func(now time.Time)) (*Lease, error) {
	lease, w, err := p.leaseOrJoin(arrived, before)
	if w == nil {
		return lease, err
	}
	select {
	case <-w.done:
		return w.lease, w.err
	case <-ctx.Done():
		p.leave(w)
		return nil, context.Cause(ctx)
	}
}

func (p *pool) leaseOrJoin(arrived time.Time, before func(now time.Time)) (*Lease, *waiter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	if before != nil {
		before(now)
	}
	if err := p.refuse(arrived, now); err != nil {
		return nil, nil, err
	}
	if before == nil {
		p.tally.arrive(now)
	}
	if len(p.queue) == 0 {
		if r, skip := p.choose(now); r != nil && skip == 0 {
			return p.grant(r, arrived, now), nil, nil
		}
	}
	if len(p.queue) >= p.limits.Waiting && before == nil {
		return nil, nil, refusal.New(http.StatusTooManyRequests,
			"%s has %d calls waiting, which is the limit (--max-waiting); try again, or add replicas", p.ref, len(p.queue))
	}
	w := &waiter{arrived: arrived, done: make(chan struct{})}
	place := len(p.queue)
	for place > 0 && p.queue[place-1].arrived.After(arrived) {
		place--
	}
	p.queue = slices.Insert(p.queue, place, w)
	p.serveQueue(now)
	if len(p.queue) == 1 && len(p.parked) > 0 {
		p.wakes.Raise()
	}
	return nil, w, nil
}

// leave takes a call out of the queue, and gives back a lease that it was granted in the same moment.
func (p *pool) leave(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	p.queue = slices.DeleteFunc(p.queue, func(other *waiter) bool { return other == w })
	if w.lease != nil {
		w.lease.release(Cancelled, now)
		p.serveQueue(now)
	}
}

// serveQueue gives free replicas to waiting calls, and refuses those that have waited too long.
func (p *pool) serveQueue(now time.Time) {
	p.accrue(now)
	for len(p.queue) > 0 {
		r, skip := p.choose(now)
		if r == nil || skip >= len(p.queue) {
			break
		}
		p.answer(skip, p.grant(r, p.queue[skip].arrived, now), nil)
	}
	for len(p.queue) > 0 {
		err := p.refuse(p.queue[0].arrived, now)
		if err == nil {
			break
		}
		p.answer(0, nil, err)
	}
	if len(p.queue) > 0 && p.timer == nil {
		p.timer = time.AfterFunc(reconsiderEvery, p.reconsider)
	}
}

func (p *pool) reconsider() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.serveQueue(time.Now())
}

func (p *pool) answer(place int, lease *Lease, err error) {
	w := p.queue[place]
	p.queue = slices.Delete(p.queue, place, place+1)
	w.lease, w.err = lease, err
	close(w.done)
}

// refuse says why a call that arrived at that time should wait no longer, or gives nil.
func (p *pool) refuse(arrived, now time.Time) error {
	waited := now.Sub(arrived)
	switch {
	case p.refusal != nil:
		return p.refusal
	case p.served():
		// The wait for a slow start is not held against the calls that then queue for the replica.
		if min(waited, now.Sub(p.servedSince)) > p.settings.Silence || waited > 2*p.settings.Silence+p.settings.StartTimeout {
			return refusal.Unavailable("%s had no free replica within %s (its exec_timeout, or --call-timeout); add replicas",
				p.ref, p.settings.Silence)
		}
	case p.hopeful():
		if waited > p.settings.Silence+p.settings.StartTimeout {
			return p.noReplica()
		}
	case p.status.State == function.ScaledToZero:
		return AtZeroError{Ref: p.ref}
	case min(waited, now.Sub(p.hopelessSince)) >= p.limits.Hopeless, waited > p.settings.Silence:
		return p.noReplica()
	}
	return nil
}

func (p *pool) noReplica() error {
	return refusal.Unavailable("%s has no ready replica: %s", p.ref, p.status.Public())
}
