package routing

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// avoidForAnswers is for how many of the function's answers an unresponsive replica is passed over while another is idle.
// Each strike doubles that, up to maxAvoidDoublings times.
const avoidForAnswers, maxAvoidDoublings = 32, 5

// silenceRecord follows a replica that may hang with its port open. Any part of any reply resets the record.
type silenceRecord struct {
	// waited adds up the time for which the calls that ended without a reply had waited in silence.
	waited time.Duration
	// calls counts those calls.
	calls int
	// since is when the first of those calls began to wait in silence, or zero.
	since time.Time
	// overdue says that the wait has been too long, which makes the replica unresponsive.
	overdue bool
	// givenUp says that a caller has given up on an overdue call.
	givenUp bool
	// avoidUntil is the count of the function's answers until which any idle replica is preferred.
	avoidUntil uint64
}

// recordProgress notes that the replica has sent a part of a reply, to this router or to another.
func (r *replica) recordProgress(at time.Time) {
	if at.After(r.lastProgress) {
		r.lastProgress = at
	}
	if at.After(r.silence.since) {
		r.silence = silenceRecord{}
	}
}

// recordOwnProgress is recordProgress for a reply to this router, which the other routers are told of.
func (r *replica) recordOwnProgress(now time.Time) {
	r.ownProgress = now
	r.recordProgress(now)
}

func (r *replica) unresponsive() bool { return r.silence.overdue }

// KeepAliveReceived reports a chunk that shows the replica is alive, but holds no part of the answer. The replica's clock runs on.
func (l *Lease) KeepAliveReceived() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.keptAliveAt = time.Now()
}

// keptAlive reports whether the replica is sending pings for the call. A chunk that only opened the reply does not count for long.
func (l *Lease) keptAlive(now time.Time) bool { return now.Sub(l.keptAliveAt) < now.Sub(l.granted)/2 }

// silentFor returns for how long a call has waited with no sign of progress, which is a part of its own reply or of any other.
func (l *Lease) silentFor(now time.Time) time.Duration {
	return min(l.awaitedFor(now), now.Sub(l.replica.lastProgress))
}

// overdueAfter returns the seconds of silence after which a call is overdue. It returns false while the function has
// answered no call, and so has nothing to compare with.
func (p *pool) overdueAfter(l *Lease) (seconds float64, known bool) {
	return p.usualWait(l, p.latency.slowThreshold()), p.latency.answers > 0
}

// usualWait returns the seconds for which a call usually waits for its replica, times e to the power of margin. Ample time for
// the call's prefill comes on top.
func (p *pool) usualWait(l *Lease, margin float64) float64 {
	r := l.replica
	usual := r.meanLogLatency
	switch {
	case r.weight == 0:
		usual = p.latency.meanLogLatency
	case !p.ranksAsBatch(l.request):
		usual = r.meanLogService
	}
	seconds := math.Exp(usual + margin)
	if l.prompt != nil && l.firstChunk == nil {
		seconds += 2 * (l.prefillBytes + float64(l.cache.cached)) * p.prefillTime(r)
	}
	return seconds
}

// hasOverdueCall reports whether a replica's oldest call has waited in silence for much longer than calls usually take.
func (p *pool) hasOverdueCall(r *replica, now time.Time) bool {
	if len(r.calls) == 0 || r.weight == 0 {
		return false
	}
	limit, _ := p.overdueAfter(r.calls[0])
	return r.calls[0].silentFor(now).Seconds() > limit
}

// recordGiveUp counts a call against its replica if the caller gave up while the call was overdue. The waits of calls that
// are given up in a row add up, so a caller with little patience finds a hung replica too.
func (p *pool) recordGiveUp(l *Lease, now time.Time) {
	r := l.replica
	silent := l.silentFor(now)
	if l.firstChunk != nil || l.keptAlive(now) || silent <= 0 {
		return
	}
	// Calls that waited side by side count their common wait once.
	r.silence.since = cmp.Or(r.silence.since, now.Add(-silent))
	r.silence.waited += min(silent, now.Sub(r.usedAt))
	r.silence.calls++
	limit, known := p.overdueAfter(l)
	if r.silence.calls > 1 {
		// Where calls vary widely, one call is overdue only after minutes. Several in a row with no reply are a sign long before.
		limit = p.usualWait(l, -p.latency.noise)
	}
	switch {
	case !known:
		p.markUnresponsive(l, now) // This earns no flag, but the next call tries another replica.
	case r.silence.waited.Seconds() > limit:
		r.strike(max(silent.Seconds(), failureSeconds), now)
		r.silence.givenUp = true
		p.markUnresponsive(l, now)
	}
}

// markUnresponsive notes that a call has ended after its replica had sent nothing for too long.
func (p *pool) markUnresponsive(l *Lease, now time.Time) {
	r := l.replica
	r.silence.since = cmp.Or(r.silence.since, now.Add(-l.silentFor(now)))
	r.silence.overdue = true
	r.silence.avoidUntil = p.latency.answers + avoidForAnswers<<min(r.strikes, maxAvoidDoublings)
}

// avoids reports whether an unresponsive replica is passed over for an idle one. Flags fade with time, so without this rule
// a lone caller that pauses between calls would return to a hung replica each time.
func (p *pool) avoids(r *replica) bool {
	return p.latency.answers < r.silence.avoidUntil && len(p.index.idle) > 0
}

// stalled reports whether an unresponsive replica has sent nothing for the function's call timeout.
func (p *pool) stalled(r *replica, now time.Time) bool {
	timeout := p.settings.CallTimeout
	if !r.unresponsive() || now.Sub(r.silence.since) < timeout {
		return false
	}
	if slices.ContainsFunc(r.calls, func(l *Lease) bool { return l.keptAlive(now) }) {
		return false
	}
	// A replica that has been idle for long may be sound. Its next call has the whole timeout, since a simple server answers
	// no probe while it works.
	const longIdle = 30 * time.Second
	began := r.remote.oldestBegan
	if len(r.calls) > 0 && (r.remote.count == 0 || r.calls[0].granted.Before(began)) {
		began = r.calls[0].granted
	}
	return began.Sub(r.usedAt) < min(longIdle, timeout/2) || now.Sub(began) >= timeout
}
