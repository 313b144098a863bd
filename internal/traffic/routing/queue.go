package routing

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// reconsiderEvery is how often a replica is chosen again for the calls that wait. The best choice changes with time
// alone, because a replica falls in rank while one of its calls runs long.
const reconsiderEvery = 10 * time.Millisecond

// AtZeroError refuses a call to a function that is scaled to zero replicas.
type AtZeroError struct{ Ref function.Ref }

func (e AtZeroError) Error() string { return e.Unwrap().Error() }

func (e AtZeroError) Unwrap() error {
	return refusal.Public(http.StatusServiceUnavailable,
		"%s is scaled to 0 replicas; scale it up", e.Ref)
}

// waiter is a call that waits in the queue for a replica.
type waiter struct {
	request
	// done is closed once the call may use its lease, or err is set.
	done  chan struct{}
	lease *Lease
	err   error
	// claimVersion is the pool's version in which the call claimed the slot of its lease. lostClaim says that the call has
	// had to take a claim back.
	claimVersion int64
	lostClaim    bool
	// turnVersion is the pool's version in which the call began to wait its turn, or 0 if it takes no turn.
	turnVersion int64
	// flow has the call while it is in the queue, and is nil otherwise. older and newer are its neighbours in the flow.
	flow         *flow
	older, newer *waiter
}

// insertByArrival adds a waiter to a list that is ordered oldest first.
func insertByArrival(list []*waiter, w *waiter) []*waiter {
	position := len(list)
	for position > 0 && list[position-1].arrived.After(w.arrived) {
		position--
	}
	return slices.Insert(list, position, w)
}

// lease takes a replica for a call, and waits in the queue if it must. For a retry, endPrevious ends the call's
// previous lease. It runs in the same critical section, so that no other call can take this call's place.
func (p *pool) lease(ctx context.Context, call request, endPrevious func(now time.Time)) (*Lease, error) {
	lease, w, err := p.leaseOrEnqueue(call, endPrevious)
	if w != nil {
		select {
		case <-w.done:
			lease, err = w.lease, w.err
		case <-ctx.Done():
			p.leaveQueue(w)
			return nil, context.Cause(ctx)
		}
	}
	if handedOver, ok := errors.AsType[handedOverError](err); ok {
		return handedOver.successor.lease(ctx, call, nil)
	}
	return lease, err
}

// leaseOrEnqueue returns exactly one of a lease, a waiter that has joined the queue, and a refusal. A retry is not
// counted as a new arrival, and may join a queue that is at its limit.
func (p *pool) leaseOrEnqueue(call request, endPrevious func(now time.Time)) (*Lease, *waiter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	isRetry := endPrevious != nil
	if isRetry {
		endPrevious(now)
	}
	if p.successor != nil {
		return nil, nil, handedOverError{p.successor}
	}
	if err := p.checkNotHidden(call.target); err != nil {
		return nil, nil, err
	}
	if !isRetry && p.passivePaths.Match(call.target) {
		lease, err := p.leasePassive(call, nil, now)
		return lease, nil, err
	}
	if err := p.reasonToRefuse(call.arrived, now); err != nil {
		return nil, nil, err
	}
	if !isRetry {
		p.counters.recordArrival(now)
	}
	takesTurns := p.takesTurns(call)
	if len(p.queue) == 0 && !p.needsClaims() && !takesTurns {
		if r, skip := p.choose(call, now); r != nil && skip == 0 {
			return p.grant(r, call, now), nil, nil
		}
	}
	if len(p.queue) >= p.limits.MaxWaiting && !isRetry {
		if err := p.shedFor(call); err != nil {
			return nil, nil, err
		}
	}
	w := &waiter{request: call, done: make(chan struct{})}
	p.enqueue(w)
	p.changed()
	if takesTurns {
		w.turnVersion = p.version
	}
	p.serveQueue(now)
	if len(p.parked) > 0 && len(p.queue) > 0 || !p.hasUsableReplica() {
		p.wakes.Raise()
	}
	return nil, w, nil
}

// leaveQueue takes a cancelled call out of the queue. If the call has claimed a slot, or was granted one in the same moment,
// the slot is freed.
func (p *pool) leaveQueue(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.accrue(now)
	if w.flow != nil {
		p.dequeue(p.positionOf(w))
	}
	p.claims = slices.DeleteFunc(p.claims, func(other *waiter) bool { return other == w })
	p.changed()
	if w.lease != nil {
		p.takeOff(w.lease)
		p.serveQueue(now)
	}
}

// serveQueue gives free replicas to waiting calls, and refuses the calls that have waited too long. The caller holds
// the pool's lock.
func (p *pool) serveQueue(now time.Time) {
	p.accrue(now)
	p.settleClaims(now)
	for {
		w, r := p.nextToServe(now)
		if r == nil {
			break
		}
		// The call has its slot before it leaves the queue, so that its key is not forgotten in between.
		w.lease = p.reserve(r, w.request, now)
		p.dequeue(p.positionOf(w))
		if p.needsClaims() {
			p.claim(w)
			continue
		}
		p.start(w.lease, now)
		close(w.done)
	}
	for len(p.queue) > 0 {
		err := p.reasonToRefuse(p.queue[0].arrived, now)
		if err == nil {
			break
		}
		p.refuse(0, err)
	}
	if len(p.queue) > 0 && p.timer == nil {
		p.timer = time.AfterFunc(reconsiderEvery, p.reconsider)
	}
}

// reconsider serves the queue again when a timer fires.
func (p *pool) reconsider() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.serveQueue(time.Now())
}

// nextToServe returns the waiting call that should get a replica now, and that replica. Both are nil if no call should. The
// calls of all routers take their turns in the order that order.go describes.
func (p *pool) nextToServe(now time.Time) (*waiter, *replica) {
	if len(p.queue) == 0 || len(p.index.idle)+len(p.index.open) == 0 {
		p.yieldingSince = time.Time{}
		return nil, nil
	}
	// The choice for plain calls is made only once.
	var (
		plain     *replica
		plainSkip int
	)
	order := p.walkQueue()
	for w := order.next(); w != nil; w = order.next() {
		if p.awaitsTurn(w, now) {
			continue
		}
		r, skip := plain, plainSkip
		if r == nil || !w.isPlain() {
			r, skip = p.choose(w.request, now)
		}
		if w.isPlain() {
			plain, plainSkip = r, skip
		}
		if r == nil && w.storedState != 0 {
			continue // The call waits for its own replica, and others may be free.
		}
		if r == nil {
			break
		}
		var waiting, claiming int
		if p.settings.MaxInflight > 0 {
			waiting, claiming = p.remoteCallsAhead(w, &order)
		}
		ahead := order.position + waiting
		if ahead < skip {
			continue
		}
		if p.yields(w, min(waiting, ahead-skip), claiming, now) {
			return nil, nil
		}
		p.yieldingSince = time.Time{}
		return w, r
	}
	p.yieldingSince = time.Time{}
	return nil, nil
}

// enqueue adds a waiter to the queue.
func (p *pool) enqueue(w *waiter) {
	p.queue = insertByArrival(p.queue, w)
	p.flows.addWaiter(w)
}

// positionOf returns the position of a waiter that is in the queue.
func (p *pool) positionOf(w *waiter) int {
	if p.queue[0] == w {
		return 0
	}
	first, _ := slices.BinarySearchFunc(p.queue, w, func(a, b *waiter) int { return a.arrived.Compare(b.arrived) })
	return first + slices.Index(p.queue[first:], w)
}

// dequeue takes the waiter at a position out of the queue.
func (p *pool) dequeue(position int) *waiter {
	w := p.queue[position]
	p.queue = slices.Delete(p.queue, position, position+1)
	p.flows.removeWaiter(w)
	p.changed()
	return w
}

// refuse takes the waiter at a position out of the queue, and hands it an error.
func (p *pool) refuse(position int, err error) {
	w := p.dequeue(position)
	w.err = err
	close(w.done)
}

// reasonToRefuse returns the error for a call that arrived at the given time and should wait no longer. It returns nil
// if the call may go on waiting.
func (p *pool) reasonToRefuse(arrived, now time.Time) error {
	waited := now.Sub(arrived)
	switch {
	case p.refusal != nil:
		return p.refusal
	case p.hasUsableReplica():
		// Time spent waiting for a slow start does not count toward the limit on waiting for a free replica.
		waitedForSlot := min(waited, now.Sub(p.usableSince))
		if waitedForSlot > p.settings.CallTimeout || waited > 2*p.settings.CallTimeout+p.settings.StartTimeout {
			return refusal.Public(http.StatusServiceUnavailable,
				"%s had no free replica within %s (its exec_timeout, or --call-timeout); add replicas",
				p.ref, p.settings.CallTimeout)
		}
	case p.expectsReplica():
		if waited > p.settings.CallTimeout+p.settings.StartTimeout {
			return p.noReplicaError()
		}
	case p.status.State == function.ScaledToZero:
		return AtZeroError{Ref: p.ref}
	case min(waited, now.Sub(p.noReplicaSince)) >= p.limits.NoReplicaTimeout, waited > p.settings.CallTimeout:
		return p.noReplicaError()
	}
	return nil
}

func (p *pool) noReplicaError() error {
	return refusal.Public(http.StatusServiceUnavailable,
		"%s has no ready replica: %s", p.ref, p.status.Public(p.ref))
}
