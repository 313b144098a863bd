package routing

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// Outcome is how a call ended.
type Outcome int

// The outcomes of a call.
const (
	// Answered calls got a successful reply. Only these calls are used to measure the replica's speed.
	Answered Outcome = iota
	// Rejected calls were answered with a client error, which says nothing about the replica's speed.
	Rejected
	// Failed calls got a server error, or a reply that broke.
	Failed
	// Silent calls timed out because the replica sent nothing for too long.
	Silent
	// Unreachable calls could not connect to the replica.
	Unreachable
	// Cancelled calls were abandoned by their caller. That counts against the replica only if the call was overdue.
	Cancelled
	// Full calls were refused by the replica's OpenFaaS watchdog at its max_inflight, which is not a fault.
	Full
	// outcomeCount is the number of outcomes above.
	outcomeCount
)

func (o Outcome) String() string {
	return [outcomeCount]string{"answered", "rejected", "failed", "silent", "unreachable", "cancelled", "full"}[o]
}

// Lease assigns one call to one replica, from the moment the replica is chosen until End or Retry.
type Lease struct {
	model.Endpoint
	// SilenceTimeout is how long the replica may send nothing before the call is given up.
	SilenceTimeout time.Duration
	// UnreachableTimeout is how long a call that cannot connect keeps retrying. The back end needs that time to
	// notice a dead replica.
	UnreachableTimeout time.Duration
	// HasInflightLimit says that the replica takes a limited number of calls at once, and so may refuse this call.
	HasInflightLimit bool
	// Passive says that the call is to one of the function's passive paths. It takes no slot, and is not measured.
	Passive bool
	// PathPrefix goes before the call's path. It is empty unless the Endpoint is this provider's successor, and not a replica.
	PathPrefix string

	pool    *pool
	replica *replica
	request
	// triedReplicas has the IDs of the replicas that a passive call has been given so far.
	triedReplicas []string
	// eviction is ended by evict. Both are nil until the call is known to be passive or upgraded.
	eviction context.Context
	evict    context.CancelCauseFunc
	// granted is when the call got this lease.
	granted time.Time
	// callsAhead is how many calls the replica already had, from all routers, when it got this call.
	callsAhead int
	// overlaps says that one of those calls was this router's.
	overlaps bool
	// cache is what the replica was expected to have of the prompt. expectedHit says that its longest part was among that.
	cache       cacheEstimate
	expectedHit bool
	// cacheID is the replica's when the prompt was sent.
	cacheID prefix.CacheID
	// prefillBytes is what the replica had to prefill before the reply could begin, earlier prompts included. prefillEnd is
	// the prompt's end in the replica's prefillQueue.
	prefillBytes, prefillEnd float64
	// coldReplica says that no call had yet ended on the replica when it got this call.
	coldReplica bool
	// queueTime is the time from the call's arrival until it got this lease.
	queueTime time.Duration
	// slot is set only for a model server's call.
	slot slotCall

	// The pool's lock guards the fields below.

	// use is what the call counts for in its key's share of the slots.
	use slotUse
	// inherited says that an older provider carries the call, and ended that the lease is over.
	inherited, ended bool
	// awaitingSince is when the router began to wait for the replica's next chunk of the reply.
	// It is zero while the router is waiting for the caller to read.
	awaitingSince time.Time
	// firstChunk is nil until the first chunk of the reply has come.
	firstChunk *timing
	// longestGap is the longest wait for any chunk after the first.
	longestGap time.Duration
	// laterTokens counts the tokens that came after the first chunk, and laterTokensTook is the wait for all of those.
	laterTokens     int
	laterTokensTook time.Duration
	// keptAliveAt is when the replica last sent a chunk that holds no part of the answer, such as a ping, or zero.
	keptAliveAt time.Time
	// unreported has the ID that the call has stored, until a successor of this provider has been told of it.
	unreported []StoredIDs
	// turnedAway says that the replica answered that it is too busy.
	turnedAway bool
	// sampled says that the call has been added to a batch model, and slow that the model found it slow.
	sampled, slow bool
	// lastMessage is when an upgraded connection was made, or last carried a message. It is zero for any other call.
	lastMessage time.Time
}

// timing is how long a replica took to begin its reply.
type timing struct {
	// latency is the seconds from the lease until the reply began.
	latency float64
	// serviceTime is the latency without the time that the call spent behind other calls on the replica.
	serviceTime float64
}

func (p *pool) newLease(r *replica, call request, now time.Time) *Lease {
	return &Lease{
		Endpoint:           r.Endpoint,
		SilenceTimeout:     p.settings.CallTimeout,
		UnreachableTimeout: p.limits.NoReplicaTimeout,
		HasInflightLimit:   p.settings.MaxInflight > 0 || r.learnedLimit > 0,
		PathPrefix:         p.pathPrefix,
		pool:               p,
		replica:            r,
		request:            call,
		granted:            now,
		callsAhead:         r.inflight(),
		overlaps:           len(r.calls) > 0,
		coldReplica:        !r.tried,
		queueTime:          now.Sub(call.arrived),
		awaitingSince:      now,
	}
}

// Queued returns how long the call waited, from its arrival until it got this lease.
func (l *Lease) Queued() time.Duration { return l.queueTime }

// ExcludeUploadWait subtracts time that was spent waiting for the caller from the replica's measured latency, so that a
// slow caller does not make the replica look slow. That is mostly time in which the caller was sending its body.
func (l *Lease) ExcludeUploadWait(waited time.Duration) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if !l.awaitingSince.IsZero() {
		l.awaitingSince = l.awaitingSince.Add(min(waited, time.Since(l.awaitingSince)))
	}
}

// AwaitCaller reports that the replica cannot answer until the caller has sent more, and stops the replica's clock.
func (l *Lease) AwaitCaller() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.awaitingSince = time.Time{}
}

// ChunkReceived reports that a chunk of an unfinished reply has come from the replica, and stops the replica's clock
// until AwaitNextChunk. A stream is judged by its first chunk and the gaps between chunks, not by its length.
func (l *Lease) ChunkReceived() { l.TokensReceived(0) }

// TokensReceived is ChunkReceived for a chunk of a stream that carries this many tokens.
func (l *Lease) TokensReceived(count int) {
	if l.Passive {
		return
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	now := time.Now()
	if count > 0 && l.firstChunk != nil {
		waited := l.awaitedFor(now)
		l.laterTokens += count
		l.laterTokensTook += waited
		l.pool.counters.recordTokens(l, count, waited)
		l.pool.waits.BetweenTokens.observeEach(waited/time.Duration(count), count)
	}
	l.recordChunk(count, now)
	l.pool.slotShowedTokens(l, count, now)
	if !l.sampled && l.laterTokens >= sampleTokens {
		l.pool.recordSample(l)
		l.replica.judgeInBatch(l, now)
	}
}

// AwaitNextChunk reports that the last chunk has been passed on to the caller, and restarts the replica's clock.
func (l *Lease) AwaitNextChunk() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.awaitingSince = time.Now()
}

// recordChunk measures the wait for a chunk that has just come. The caller holds the pool's lock.
func (l *Lease) recordChunk(tokens int, now time.Time) {
	if l.firstChunk == nil {
		l.pool.latency.recordOverlap(l)
		l.firstChunk = new(l.pool.timing(l, now))
		if tokens > 0 {
			l.pool.streams.width.observe(l)
		}
		if l.prompt != nil {
			l.replica.prefill.confirm(l.prefillEnd, tokens > 0, l.pool.prefillTime(l.replica), now)
		}
		l.pool.counters.recordFirstChunk(l, l.pool.settings.LateAfter)
		l.pool.waits.recordFirstChunk(l, now)
	} else {
		l.longestGap = max(l.longestGap, l.awaitedFor(now))
	}
	l.awaitingSince = time.Time{}
	l.replica.recordOwnProgress(now)
}

// awaitedFor returns how long the router has been waiting for the replica's next chunk.
func (l *Lease) awaitedFor(now time.Time) time.Duration {
	if l.awaitingSince.IsZero() {
		return 0
	}
	return now.Sub(l.awaitingSince)
}

// End reports the call's outcome, and frees the call's slot on the replica. Only the first report counts.
func (l *Lease) End(outcome Outcome) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if l.Passive {
		l.releasePassive()
		return
	}
	now := time.Now()
	if l.release(outcome, now) {
		l.pool.counters.Ended++
		l.pool.waits.recordEnd(l, outcome)
		l.pool.serveQueue(now)
	}
}

// Retry ends the lease of a call that cannot have run, and takes a new lease. The call keeps its place in the queue.
func (l *Lease) Retry(ctx context.Context, outcome Outcome) (*Lease, error) {
	if l.Passive {
		return l.retryPassive()
	}
	return l.pool.lease(ctx, l.request, func(now time.Time) {
		l.pool.flows.takeBack(&l.use)
		l.release(outcome, now)
	})
}
