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
	// Suspect replicas have a call that is overdue, or their last call failed or ran slow.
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
	// overdueShare is how much longer an overdue call is expected to last, as a share of its age.
	overdueShare = 0.25
)

// candidate is a replica with the estimates that rank it for one more call.
type candidate struct {
	*replica
	timedOut bool
	// callTime is the expected seconds for one call on the replica.
	callTime float64
	// cost is the expected seconds until a new call would be answered, the wait behind other calls included.
	cost float64
}

// compare orders candidates best first: timed-out replicas come last, then lower cost wins, and then fewer calls.
func (c candidate) compare(other candidate) int {
	if c.timedOut != other.timedOut {
		if c.timedOut {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(c.cost, other.cost), cmp.Compare(len(c.calls), len(other.calls)))
}

// candidate estimates how soon a replica would answer one more call.
func (p *pool) candidate(r *replica, now time.Time) candidate {
	c := candidate{replica: r, timedOut: p.timedOut(r, now), callTime: p.expectedCallTime(r)}
	if c.timedOut {
		c.callTime = max(c.callTime, r.penalty)
	}
	c.cost = c.callTime
	if len(r.calls) > 0 {
		age := r.oldestCallAge(now)
		remaining := max(c.callTime-age, overdueShare*age)
		if r.streaming() {
			remaining = max(c.callTime, overdueShare*age)
		}
		waitBehindCalls := remaining + c.callTime*float64(len(r.calls)-1)
		c.cost = c.callTime*(1+waitWeight*p.latency.noise) + waitWeight*waitBehindCalls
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
	case !r.tried && len(r.calls) == 0:
		return 0
	}
	return math.Exp(p.latency.meanLogServiceTime)
}

// oldestCallAge returns the seconds for which the replica's oldest call has waited with no sign of progress, which is a
// chunk of its own reply or the answer to any other call. The replica must have a call.
func (r *replica) oldestCallAge(now time.Time) float64 {
	return min(r.calls[0].awaitedFor(now), now.Sub(r.lastAnswer)).Seconds()
}

// streaming reports whether the replica's oldest call has begun its reply. The length of such a reply cannot be
// predicted.
func (r *replica) streaming() bool { return r.calls[0].firstChunk != nil }

// hasActiveStrikes reports whether the replica's recent failed or slow calls still count against it. They count until
// they expire, and also while a call is in flight, because that call will show whether the replica has recovered.
func (r *replica) hasActiveStrikes(now time.Time) bool {
	return r.strikes > 0 && (len(r.calls) > 0 || now.Before(r.strikesExpireAt))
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
	usual := r.meanLogService
	if p.latency.parallel() {
		usual = r.meanLogLatency
	}
	switch {
	case p.timedOut(r, now):
		return TimedOut
	case r.hasActiveStrikes(now):
		return Suspect
	case r.weight > 0 && len(r.calls) > 0 && math.Log(r.oldestCallAge(now)) > usual+p.latency.slowThreshold():
		return Suspect
	}
	return Healthy
}

// stalled reports whether a replica has been given calls, and has sent nothing for the function's call timeout.
func (p *pool) stalled(r *replica, now time.Time) bool {
	return !r.unansweredSince.IsZero() && now.Sub(r.unansweredSince) >= p.settings.CallTimeout
}
