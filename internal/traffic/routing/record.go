package routing

import (
	"cmp"
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// A replica's speed is kept as the mean logarithm of its calls' times, so that one huge call does not own the mean.
const (
	// maxWeight is how many calls a replica's mean remembers, and habitWeight how many a function's habits do.
	maxWeight   = 32
	habitWeight = 100
	// What is known of a replica fades by 1/e over this many of the function's calls for each replica.
	// It fades with traffic and not with the clock, so a quiet function forgets nothing.
	fadeCalls = 400
	// Replicas count as working in parallel once this share of calls overtake an older one.
	parallelAbove = 0.1
	// A failure counts as a call of at least this many seconds, so that failing quickly never looks fast.
	failureSeconds = 1.0
	// longestFlagSeconds bounds a flag, unless the replica's calls usually take about as long.
	longestFlagSeconds = 10.0
	// shortestSeconds keeps a logarithm finite on a coarse clock.
	shortestSeconds = 1e-6
	// A replica that turns a call away rests, so that retries do not spin on it. A watchdog frees its slot only
	// just after it has answered, so the first rest after its refusal is short.
	shortestPause, longestPause = time.Millisecond, 100 * time.Millisecond
	// A replica that has been found full is offered one call more at once after each so many answers.
	raiseCeilingEvery = 16
)

// replica is an endpoint and what it has shown. Times are in seconds.
type replica struct {
	model.Endpoint
	// left says that the replica gets no new calls.
	left bool
	// calls are in flight, oldest first.
	calls []*Lease
	ended [outcomes]uint64
	// tried says that a call has ended here, even if it taught nothing.
	tried bool
	// firstAnswer is when it first answered a call, or zero.
	firstAnswer time.Time
	// usedAt is when it last had a call.
	usedAt  time.Time
	granted recent

	// mean is that of its calls' own times, and meanLatency that of their whole times.
	mean, meanLatency, weight float64
	// lastEnd is when a call last ended here, and lastTurn the function's count of answers at the last one here.
	lastEnd  time.Time
	lastTurn uint64

	// strikes counts the failed or slow calls in a row, and lastStrike is the time that the latest took.
	strikes    int
	lastStrike float64
	// penalty is the least that a call is expected to take while the replica is timed out; 0 when it is not.
	penalty     float64
	flagsFadeAt time.Time

	pause       time.Duration
	pausedUntil time.Time
	// ceiling is how many calls it had when its watchdog last said that it was full; 0 if it never has.
	ceiling int

	// shelf and place are where it is kept, and idleRank orders it among idle replicas.
	shelf    *[]*replica
	place    int
	idleRank float64

	trend trend
}

func byName(a, b *replica) int {
	return function.CompareReplicas(a.Name, b.Name)
}

// rate is the calls per second that the replica has shown that it can serve, or else what its profile says.
func (r *replica) rate() float64 {
	if r.weight == 0 {
		return r.Profiled
	}
	return math.Exp(-r.mean)
}

// habits are what a function's replicas have in common.
type habits struct {
	// turns counts answered calls.
	turns uint64
	// usual is the mean over all replicas, and noise the average distance of a call from its replica's mean.
	usual, noise float64
	noiseSamples uint64
	// overtaking is the share of calls that ended before an older one.
	overtaking float64
}

// slowBound is how far above its replica's mean a call must lie to be slow: twice the time, plus the function's noise.
func (h *habits) slowBound() float64 { return math.Ln2 + 2*h.noise }

func (p *pool) staleness(r *replica) float64 {
	return float64(p.habits.turns-r.lastTurn) / p.fadeTurns()
}

func (p *pool) fadeTurns() float64 { return float64(fadeCalls * max(len(p.ready), 1)) }

func (h *habits) parallel() bool { return h.overtaking > parallelAbove }

// timing leaves out the time that a call spent behind others, so that queueing is not mistaken for slowness.
func (p *pool) timing(l *Lease, now time.Time) timing {
	t := timing{latency: max(l.owedFor(now).Seconds(), shortestSeconds), overtook: len(l.replica.calls) > 0 && l.replica.calls[0] != l}
	if p.habits.parallel() {
		t.own = t.latency / float64(l.ahead+1)
	} else {
		t.own = max(min(t.latency, now.Sub(l.replica.lastEnd).Seconds()), shortestSeconds)
	}
	return t
}

// learn updates the record with a call that has ended, and is still among the replica's calls.
func (p *pool) learn(l *Lease, outcome Outcome, now time.Time) {
	r := l.replica
	r.ended[outcome]++
	r.tried = r.tried || outcome != Cancelled
	switch outcome {
	case Answered:
		if r.firstAnswer.IsZero() {
			r.firstAnswer = now
		}
		l.hear(now)
		p.learnSpeed(l, now)
		r.lastEnd, r.pause, r.pausedUntil = now, 0, time.Time{}
		if r.ceiling > 0 && r.ended[Answered]%raiseCeilingEvery == 0 {
			r.ceiling++
		}
	case Silent:
		r.strikes++
		fallthrough
	case Failed:
		r.strike(max(p.timing(l, now).own, failureSeconds), now)
	case Unreachable:
		r.strikes++
		r.strike(failureSeconds, now)
		r.pausedUntil = now.Add(longestPause)
	case Full:
		r.ceiling = max(len(r.calls)-1, 1)
		r.pause = min(max(2*r.pause, shortestPause), longestPause)
		r.pausedUntil = now.Add(r.pause)
		time.AfterFunc(r.pause, p.reconsider)
	}
}

func (p *pool) learnSpeed(l *Lease, now time.Time) {
	r, h := l.replica, &p.habits
	gap := l.longestGap.Seconds()
	own, latency := max(l.first.own, gap), max(l.first.latency, gap)
	if h.parallel() {
		own = latency / float64(l.ahead+1)
	}
	distance, latencyDistance := math.Log(own)-r.mean, math.Log(latency)-r.meanLatency

	slow := false
	if r.weight > 0 {
		// Among calls that run in parallel, one that runs alone has a long own time and is not slow.
		bound := h.slowBound()
		slow = distance > bound && (!h.parallel() || latencyDistance > bound)
		distance, latencyDistance = min(distance, bound), min(latencyDistance, bound)
		h.noiseSamples++
		approach(&h.noise, min(math.Abs(distance), bound), h.noiseSamples)
	}
	before := r.rate()
	r.weight = min(r.weight*math.Exp(-p.staleness(r))+1, maxWeight)
	r.mean += distance / r.weight
	r.meanLatency += latencyDistance / r.weight
	r.trend.note(now, before, r.ended[Answered])
	h.turns++
	r.lastTurn = h.turns
	approach(&h.usual, r.mean, h.turns)
	overtook := 0.0
	if l.first.overtook {
		overtook = 1
	}
	approach(&h.overtaking, overtook, h.turns)

	switch {
	case p.settings.SlowAfter > 0 && latency > p.settings.SlowAfter.Seconds():
		r.strikes++
		r.strike(latency, now)
	case slow:
		r.strike(own, now)
	default:
		r.strikes, r.lastStrike, r.penalty = 0, 0, 0
	}
}

// approach moves a running average toward its n-th sample.
func approach(average *float64, sample float64, n uint64) {
	*average += (sample - *average) / float64(min(n, habitWeight))
}

// strike records a failed or slow call. Two in a row time the replica out, for twice the shorter one's time.
func (r *replica) strike(seconds float64, now time.Time) {
	r.strikes++
	lasts := seconds
	if r.strikes >= 2 {
		r.penalty = min(seconds, cmp.Or(r.lastStrike, seconds))
		lasts = r.penalty
	}
	r.lastStrike = seconds
	// One input that hangs for minutes must not keep a sound replica idle for twice as long.
	lasts = min(2*lasts, max(longestFlagSeconds, 2*math.Exp(r.meanLatency)))
	r.flagsFadeAt = now.Add(time.Duration(lasts * float64(time.Second)))
}
