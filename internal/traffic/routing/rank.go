package routing

import (
	"cmp"
	"math"
	"time"
)

// Flag is the router's verdict on a replica's health, judged by its recent calls.
type Flag int

// The flags, best first.
const (
	Healthy Flag = iota
	// Suspect replicas have a call that is overdue, or their last call failed, ran slow or was given up while overdue.
	Suspect
	// TimedOut replicas had two failed or slow calls in a row, or one call that took longer than the function's
	// faas-slice/slow-after annotation allows.
	TimedOut
)

func (f Flag) String() string { return [...]string{"healthy", "suspect", "timed_out"}[f] }

const (
	// explorationBonus is how many standard errors faster than measured a replica is assumed to be. The bonus makes
	// sure that a replica with few measurements gets tried.
	explorationBonus = 0.7
	// waitWeight makes waiting behind a call cost more than that call's expected time, because the call may run long.
	waitWeight = 1.5
	// waitMargin makes a near tie between a full replica and a free one go to waiting, as waitWeight overstates that wait.
	waitMargin = 1.1
	// waiterWeight is waitWeight for each further call that waits for a full replica. It is higher, because a queue means
	// high load, under which a replica that is left idle delays every later call.
	waiterWeight = 1.8
	// overdueShare is how much longer an overdue call is expected to last, as a share of its age.
	overdueShare = 0.25
)

// candidate is a replica with the estimates that rank it for one more call.
type candidate struct {
	*replica
	timedOut bool
	// cost is the expected seconds until a new call would be answered, the wait behind other calls included.
	cost float64
	// costPerWaiter is what each call that waits for the replica adds to the cost. It is 0 if that cannot be predicted.
	costPerWaiter float64
}

// compare orders candidates best first: timed-out replicas come last, then lower cost wins, then fewer calls, and then
// the replica that has gone longest without a new call.
func (c candidate) compare(other candidate) int {
	if c.timedOut != other.timedOut {
		if c.timedOut {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(c.cost, other.cost), cmp.Compare(c.inflight(), other.inflight()),
		c.granted.updatedAt.Compare(other.granted.updatedAt))
}

// serialCandidate estimates how soon a replica that serves one call after another would answer one more call.
func (p *pool) serialCandidate(r *replica, now time.Time) candidate {
	c := candidate{replica: r, timedOut: p.timedOut(r, now)}
	callTime := p.expectedCallTime(r)
	if c.timedOut {
		callTime = max(callTime, r.penalty)
	}
	c.cost = callTime
	if r.inflight() == 0 {
		return c
	}
	age := r.oldestCallAge(now)
	remaining := max(callTime, overdueShare*age)
	if !r.streaming() {
		remaining = max(callTime-age, overdueShare*age)
		c.costPerWaiter = waiterWeight * callTime
	}
	waitBehindCalls := remaining + callTime*float64(r.inflight()-1)
	c.cost = callTime*(1+waitWeight*p.latency.noise) + waitWeight*waitBehindCalls
	if p.isFull(r) {
		c.cost /= waitMargin
	}
	return c
}

// expectedCallTime estimates the seconds that one call takes on a replica. The estimate is optimistic where the
// replica's record is thin or stale, so that such a replica gets tried again. An idle replica with neither a finished
// call nor a profile gets 0, and so ranks first.
func (p *pool) expectedCallTime(r *replica) float64 {
	switch {
	case r.weight > 0:
		staleness := p.staleness(r)
		return math.Exp(r.meanLogService - explorationBonus*p.latency.noise/math.Sqrt(r.weight) - staleness)
	case r.ProfiledRate > 0:
		return math.Exp(-p.staleness(r)) / r.ProfiledRate
	case !r.tried && r.inflight() == 0:
		return 0
	}
	return math.Exp(p.latency.meanLogServiceTime)
}

// oldestCallAge returns the seconds for which the replica's oldest call, from any router, has waited with no sign of progress.
func (r *replica) oldestCallAge(now time.Time) float64 {
	var age time.Duration
	if len(r.calls) > 0 {
		age = r.calls[0].silentFor(now)
	}
	if r.remote.count > 0 {
		age = max(age, min(now.Sub(r.remote.oldestBegan), now.Sub(r.lastProgress)))
	}
	return age.Seconds()
}

// streaming reports whether the replica's oldest call has begun its reply. The length of such a reply cannot be
// predicted.
func (r *replica) streaming() bool { return len(r.calls) > 0 && r.calls[0].firstChunk != nil }

// hasActiveStrikes reports whether the replica's recent failed or slow calls still count against it. They count until
// they expire, and also while the latest call in flight has yet to be judged, because that call will show whether the replica
// has recovered.
func (r *replica) hasActiveStrikes(now time.Time) bool {
	awaitsVerdict := len(r.calls) > 0 && !r.calls[len(r.calls)-1].sampled
	return r.strikes > 0 && (awaitsVerdict || now.Before(r.strikesExpireAt))
}

// timedOut reports whether a replica has an active penalty, or a call that has waited longer than SlowAfter.
func (p *pool) timedOut(r *replica, now time.Time) bool {
	if r.penalty > 0 && r.hasActiveStrikes(now) {
		return true
	}
	return p.settings.SlowAfter > 0 && len(r.calls) > 0 && r.calls[0].awaitedFor(now) > p.settings.SlowAfter
}

// flag judges a replica's health as of now.
func (p *pool) flag(r *replica, now time.Time) Flag {
	switch {
	case p.timedOut(r, now):
		return TimedOut
	case r.hasActiveStrikes(now), r.silence.givenUp, p.hasOverdueCall(r, now):
		return Suspect
	}
	return Healthy
}
