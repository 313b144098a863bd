package routing

import (
	"math"
	"time"
)

const (
	// replicaWindow is about how many calls a replica's means remember.
	replicaWindow = 32
	// functionWindow is about how many calls a function's latencyStats remember.
	functionWindow = 100
	// decayCallsPerReplica sets how fast an unused replica's record grows stale: its weight falls to 1/e once the
	// function has answered this many calls for each ready replica. The record decays with traffic and not with
	// time, so a quiet function forgets nothing.
	decayCallsPerReplica = 400
	// parallelAbove is the share of the calls with an older call ahead of them that must overtake one, before a function's
	// replicas count as serving calls in parallel.
	parallelAbove = 0.1
	// failureSeconds is the least time that a failed call counts as, so that failing quickly never looks fast.
	failureSeconds = 1.0
	// shortestSeconds is the least time that any call counts as. It keeps a logarithm finite on a coarse clock.
	shortestSeconds = 1e-6
	// shortestBackoff and longestBackoff bound how long a replica gets no calls after it has refused a call, so that
	// retries do not spin on it. The first back-off is short, because an OpenFaaS watchdog frees its slot only just
	// after it has answered.
	shortestBackoff, longestBackoff = time.Millisecond, 100 * time.Millisecond
	// raiseLimitEvery is the number of answers after which a replica's learned limit of calls at once is raised by
	// one, to probe whether the replica now accepts more.
	raiseLimitEvery = 16
)

// latencyStats are the statistics that all of a function's replicas share. Times are logarithms of seconds.
type latencyStats struct {
	// answers counts the function's answered calls.
	answers uint64
	// meanLogServiceTime and meanLogLatency are running means over all replicas. They stand in for a replica with no
	// measurement.
	meanLogServiceTime, meanLogLatency float64
	// noise is the average distance of a call's service time from the mean of the call's replica.
	noise float64
	// noiseSamples counts the calls that have contributed to noise.
	noiseSamples uint64
	// overlaps counts the answered calls that found an older call of this router on their replica.
	overlaps uint64
	// overtakingShare is the share of those calls whose reply began while the older call was still in flight.
	overtakingShare float64
	// overlapsFreely says that whole replies have been seen to take about as long beside other calls as alone. That shows
	// parallel work where calls are too alike to overtake each other.
	overlapsFreely bool
}

// slowThreshold returns how far above its replica's mean a call must lie to count as slow:
// twice the usual time, plus a margin for the function's noise.
func (s *latencyStats) slowThreshold() float64 { return math.Ln2 + 2*s.noise }

// parallel reports whether the function's replicas serve several calls at once, and not one after another.
func (s *latencyStats) parallel() bool { return s.overtakingShare > parallelAbove || s.overlapsFreely }

// recordOverlap adds a call whose reply has begun to the share of calls that overtake.
func (s *latencyStats) recordOverlap(l *Lease) {
	if !l.overlaps {
		return
	}
	overtook := 0.0
	if calls := l.replica.calls; len(calls) > 0 && calls[0] != l {
		overtook = 1
	}
	s.overlaps++
	updateAverage(&s.overtakingShare, overtook, s.overlaps)
}

// staleness returns the age of a replica's record, in units of decayCalls.
func (p *pool) staleness(r *replica) float64 {
	return float64(p.latency.answers-r.answersAtUpdate) / p.decayCalls()
}

// decayCalls returns the number of the function's answers over which an unused replica's record decays to 1/e.
func (p *pool) decayCalls() float64 { return float64(decayCallsPerReplica * max(len(p.ready), 1)) }

// timing measures a call as of now. The service time leaves out the time that the call spent behind other calls,
// so that queueing is not mistaken for slowness.
func (p *pool) timing(l *Lease, now time.Time) timing {
	t := timing{latency: max(l.awaitedFor(now).Seconds(), shortestSeconds)}
	if p.latency.parallel() {
		t.serviceTime = t.latency / float64(l.callsAhead+1)
	} else {
		t.serviceTime = max(min(t.latency, now.Sub(l.replica.lastAnswer).Seconds()), shortestSeconds)
	}
	return t
}

// recordOutcome updates a replica's record with a call that has ended. The call is still in the replica's list.
// A silent or unreachable call counts as two strikes, and so times the replica out at once.
func (p *pool) recordOutcome(l *Lease, outcome Outcome, now time.Time) {
	r := l.replica
	r.ended[outcome]++
	r.tried = r.tried || outcome != Cancelled
	switch outcome {
	case Answered:
		if r.firstAnswer.IsZero() {
			r.firstAnswer = now
		}
		l.recordChunk(0, now)
		p.recordSpeed(l, now)
		r.lastAnswer, r.ownAnswer = now, now
		r.backoff = 0
		r.backoffUntil = time.Time{}
		if r.learnedLimit > 0 && r.ended[Answered]%raiseLimitEvery == 0 {
			r.learnedLimit++
		}
	case Rejected:
		r.recordOwnProgress(now)
	case Cancelled:
		p.recordGiveUp(l, now)
	case Silent:
		r.strikes++
		r.strike(max(p.timing(l, now).serviceTime, failureSeconds), now)
		p.markUnresponsive(l, now)
	case Failed:
		r.silence = silenceRecord{} // A replica that fails does not hang.
		r.strike(max(p.timing(l, now).serviceTime, failureSeconds), now)
	case Unreachable:
		p.forgetCache(r) // The server is probably being restarted.
		r.strikes++
		r.strike(failureSeconds, now)
		r.backoffUntil = now.Add(longestBackoff)
	case Full:
		r.learnedLimit = max(r.inflight()+r.passiveCalls-1, 1) // A watchdog counts passive calls too.
		r.backoff = min(max(2*r.backoff, shortestBackoff), longestBackoff)
		r.backoffUntil = now.Add(r.backoff)
		time.AfterFunc(r.backoff, p.reconsider)
	}
}

// recordSpeed adds an answered call to the means of its replica and its function.
// A slow call earns the replica a strike, and any other call clears the replica's strikes.
func (p *pool) recordSpeed(l *Lease, now time.Time) {
	r, stats := l.replica, &p.latency
	judged := l.sampled
	p.recordSample(l)
	gap := l.longestGap.Seconds()
	serviceTime := max(l.firstChunk.serviceTime, gap)
	latency := max(l.firstChunk.latency, gap)
	if stats.parallel() {
		serviceTime = latency / float64(l.callsAhead+1)
	}
	serviceDeviation := math.Log(serviceTime) - r.meanLogService
	latencyDeviation := math.Log(latency) - r.meanLogLatency

	slow := false
	if r.weight > 0 {
		threshold := stats.slowThreshold()
		slow = serviceDeviation > threshold
		serviceDeviation = min(serviceDeviation, threshold)
		latencyDeviation = min(latencyDeviation, threshold)
		stats.noiseSamples++
		updateAverage(&stats.noise, min(math.Abs(serviceDeviation), threshold), stats.noiseSamples)
	}
	previousRate := r.rate()
	r.weight = min(r.weight*math.Exp(-p.staleness(r))+1, replicaWindow)
	r.meanLogService += serviceDeviation / r.weight
	r.meanLogLatency += latencyDeviation / r.weight
	r.history.record(now, previousRate, r.ended[Answered])
	stats.answers++
	r.answersAtUpdate = stats.answers
	updateAverage(&stats.meanLogServiceTime, r.meanLogService, stats.answers)
	updateAverage(&stats.meanLogLatency, r.meanLogLatency, stats.answers)
	p.recordLength(l)

	switch {
	case p.settings.SlowAfter > 0 && latency > p.settings.SlowAfter.Seconds():
		r.strikes++ // A call past SlowAfter counts twice, and so times the replica out at once.
		r.strike(latency, now)
	case judged:
	case p.ranksAsBatch(l.request):
		r.judgeInBatch(l, now)
	case slow:
		r.strike(serviceTime, now)
	default:
		r.clearStrikes()
	}
}

// updateAverage moves a running average toward its n-th sample. The average remembers about functionWindow samples.
func updateAverage(average *float64, sample float64, n uint64) {
	*average += (sample - *average) / float64(min(n, functionWindow))
}
