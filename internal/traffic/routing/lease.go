package routing

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// Outcome is how a call ended.
type Outcome int

// The outcomes of a call.
const (
	// Answered calls teach how fast the replica is.
	Answered Outcome = iota
	// Rejected calls were answered with a client error, which says nothing about the replica's speed.
	Rejected
	// Failed calls got a server error, or a reply that broke.
	Failed
	// Silent calls were given up because the replica sent nothing for too long.
	Silent
	// Unreachable calls never got to the replica.
	Unreachable
	// Cancelled calls lost their caller, which is not the replica's fault.
	Cancelled
	// Full calls were turned away by a watchdog at its max_inflight, which is no fault either.
	Full
	outcomes
)

func (o Outcome) String() string {
	return [outcomes]string{"answered", "rejected", "failed", "silent", "unreachable", "cancelled", "full"}[o]
}

// Lease is one call's hold on one replica.
type Lease struct {
	model.Endpoint
	// Silence is how long the replica may send nothing.
	Silence time.Duration
	// Patience is how long a call that finds ports closed may wait for the back end to notice.
	Patience time.Duration
	// Limited says that the replica takes only so many calls at once, and may turn this one away.
	Limited bool

	pool    *pool
	replica *replica
	// arrived is when the call came to the router.
	arrived time.Time
	// ahead counts the calls that the replica had when it got this one.
	ahead int
	// cold says that no call had ended there yet.
	cold bool
	// waited is its time in the queue.
	waited time.Duration

	// The pool's lock guards the rest. owedSince is when the replica began to owe the next piece of its reply;
	// it is zero while the caller is the one being waited for.
	owedSince time.Time
	// first is set once a piece of the reply has come. longestGap is the longest wait for a later one.
	first      *timing
	longestGap time.Duration
}

// timing is how long a replica took to begin its reply.
type timing struct {
	// own leaves out the time that the call spent behind others.
	latency, own float64
	overtook     bool
}

func (p *pool) grant(r *replica, arrived, now time.Time) *Lease {
	lease := &Lease{
		Endpoint: r.Endpoint, Silence: p.settings.Silence, Patience: p.limits.Hopeless, Limited: p.settings.MaxInflight > 0 || r.ceiling > 0,
		pool: p, replica: r, arrived: arrived, owedSince: now, ahead: len(r.calls), cold: !r.tried, waited: now.Sub(arrived),
	}
	p.tally.count(r, -1)
	r.calls = append(r.calls, lease)
	p.tally.count(r, 1)
	r.granted.add(now)
	p.shelve(r)
	return lease
}

// Excuse takes time that was spent waiting for the caller's body off the replica's account.
func (l *Lease) Excuse(waited time.Duration) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if !l.owedSince.IsZero() {
		l.owedSince = l.owedSince.Add(min(waited, time.Since(l.owedSince)))
	}
}

// Heard reports a piece of a reply that goes on. A stream is judged by its first piece and its gaps, not by its length.
func (l *Lease) Heard() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.hear(time.Now())
}

// Listening reports that the last piece has been passed on, and the next is awaited.
func (l *Lease) Listening() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.owedSince = time.Now()
}

func (l *Lease) hear(now time.Time) {
	if l.first == nil {
		l.first = new(l.pool.timing(l, now))
		l.pool.tally.answer(l, l.pool.settings.LateAfter)
		l.pool.waits.answer(l, now)
	} else {
		l.longestGap = max(l.longestGap, l.owedFor(now))
	}
	l.owedSince = time.Time{}
}

func (l *Lease) owedFor(now time.Time) time.Duration {
	if l.owedSince.IsZero() {
		return 0
	}
	return now.Sub(l.owedSince)
}

// End reports the outcome and frees the replica. Only the first report counts.
func (l *Lease) End(outcome Outcome) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if now := time.Now(); l.release(outcome, now) {
		l.pool.tally.Ended++
		l.pool.waits.end(l, outcome)
		l.pool.serveQueue(now)
	}
}

// Retry ends a lease whose call cannot have run, and takes another. The call keeps its place in the queue.
func (l *Lease) Retry(ctx context.Context, outcome Outcome) (*Lease, error) {
	return l.pool.lease(ctx, l.arrived, func(now time.Time) { l.release(outcome, now) })
}

func (l *Lease) release(outcome Outcome, now time.Time) bool {
	p, r := l.pool, l.replica
	position := slices.Index(r.calls, l)
	if position < 0 {
		return false
	}
	p.accrue(now)
	p.tally.count(r, -1)
	warm := r.tried
	if p.learn(l, outcome, now); warm {
		p.tally.serve(l, outcome, p.settings.LateAfter, now)
	}
	r.calls, r.usedAt = slices.Delete(r.calls, position, position+1), now
	p.tally.count(r, 1)
	p.shelve(r)
	p.forgetIfDrained(r)
	return true
}
