package routing

import (
	"math"
	"time"
)

// replyKind tells the two kinds of reply apart, which are timed differently and so have a batchModel each.
type replyKind int

const (
	// wholeReply is timed from its start to its end, so its time says more about the call than about the replica.
	wholeReply replyKind = iota
	// tokenStream is timed per token, which is far steadier.
	tokenStream
	replyKinds
)

const (
	// A stream is measured once it has had sampleTokens tokens, or else at its end. With under minTokens it has no usable pace.
	sampleTokens, minTokens = 64, 4
	// streamsDecideAbove is the share of calls that must be streams for the streams' model to rank the replicas.
	streamsDecideAbove = 0.2
	// speedWindow is about how many calls a replica's speedRecord remembers, and modelWindow a function's batchModel.
	speedWindow, modelWindow = 64, 256
	// minModelSamples is how many calls a model needs before it judges a call slow, or a replica slower than another.
	minModelSamples = 12
	// A replica's difference from the function's usual time is believed only as far as it exceeds ignoredDifference, which is
	// a logarithm, plus believedErrors standard errors.
	ignoredDifference, believedErrors = 0.08, 2.5
	// refitEvery is the most calls between two fits of the slowdown.
	refitEvery = 128
)

// batchModel describes replicas that may serve many calls at once: a call's time is its replica's own speed, times a slowdown
// that all the function's replicas share, plus the prefill of its prompt.
type batchModel struct {
	// samples counts the measured calls.
	samples uint64
	// speedRecord covers all replicas.
	speedRecord
	// variance is that of one call's log time around what the model expects on its replica.
	variance float64

	slowdown        slowdown
	slowdownSamples slowdownSamples
	// nextFit is the number of samples at which the slowdown is fitted again.
	nextFit uint64

	prefill prefillSpeed
}

func newBatchModels() (models [replyKinds]batchModel) {
	for kind := range models {
		models[kind].slowdown.batch = math.Inf(1)
	}
	return models
}

// forgetLimits drops what was learned about the replicas' batches and caches, since a new version may have other limits.
func (p *pool) forgetLimits() {
	p.cacheSize = cacheSize{}
	p.streams.width = batchWidth{}
	p.counters.refusals = refusals{}
	p.serverSlots.search = slotSearch{}
	for kind := range p.models {
		p.models[kind].slowdownSamples = slowdownSamples{}
		p.refit(replyKind(kind))
	}
}

// speedRecord is how fast a replica is, or all replicas of a function are.
type speedRecord struct {
	// logTime is the mean logarithm of the seconds that the calls would have taken alone. For a stream it is per token.
	logTime float64
	// calls is the mean number of calls that shared a replica, and weight the effective number of samples behind both means.
	calls, weight float64
}

func (s *speedRecord) add(logTime, calls, window float64) {
	s.weight = min(s.weight+1, window)
	s.logTime += (logTime - s.logTime) / s.weight
	s.calls += (calls - s.calls) / s.weight
}

// reinterpret corrects the record for a new fit of the slowdown. A replica that was only overloaded would otherwise look slow
// long after the fit has shown that.
func (s *speedRecord) reinterpret(before, after slowdown) {
	if s.weight > 0 {
		s.logTime += before.logFactor(s.calls) - after.logFactor(s.calls)
	}
}

// usualKind returns the kind of reply whose model ranks the replicas.
func (p *pool) usualKind() replyKind {
	if p.streams.share > streamsDecideAbove || p.models[wholeReply].samples == 0 {
		return tokenStream
	}
	return wholeReply
}

func (p *pool) batchModel() *batchModel { return &p.models[p.usualKind()] }

// usualSeconds returns how long a usual call of one kind takes alone, without its prefill. It assumes 1 s until it knows.
func (p *pool) usualSeconds(kind replyKind) float64 {
	m := &p.models[kind]
	if kind == tokenStream && m.samples > 0 {
		return math.Exp(m.logTime) * p.usualTokens()
	}
	return math.Exp(m.logTime)
}

// slowness returns how many times longer a replica takes than the function's usual replica. It is exactly 1 unless the
// difference stands out from the calls' own spread, so that equal replicas rank by their calls alone. As the record of an
// unused replica grows stale, the result returns to 1, and the replica is tried again.
func (p *pool) slowness(r *replica) float64 {
	kind := p.usualKind()
	m, record := &p.models[kind], r.speeds[kind]
	if m.samples < minModelSamples || record.weight == 0 {
		return 1
	}
	difference := record.logTime - m.logTime
	doubt := ignoredDifference + believedErrors*math.Sqrt(m.variance/record.weight)
	if math.Abs(difference) <= doubt {
		return 1
	}
	believed := max(math.Abs(difference)-doubt-p.staleness(r), 0)
	return math.Exp(math.Copysign(believed, difference))
}

// kind returns how the call's reply is timed.
func (l *Lease) kind() replyKind {
	if l.laterTokens >= minTokens {
		return tokenStream
	}
	return wholeReply
}

// recordSample adds a call to the batchModel of its kind, and notes whether the call was slow. A call counts only once.
func (p *pool) recordSample(l *Lease) {
	if l.sampled {
		return
	}
	l.sampled = true
	kind := l.kind()
	m, record := &p.models[kind], &l.replica.speeds[kind]
	calls := l.callsAhead + 1

	// A stream's wait for its first token is spread over a usual stream's tokens, so that a wait for a free slot shows.
	seconds := l.firstChunk.latency + l.longestGap.Seconds()
	if kind == tokenStream {
		seconds = l.firstChunk.latency/p.usualTokens() + l.laterTokensTook.Seconds()/float64(l.laterTokens)
	}
	withoutPrefill := func(bytes float64) float64 {
		return math.Log(seconds / (1 + bytes*m.prefill.secondsPerByte()/p.usualSeconds(kind)))
	}
	logTime := withoutPrefill(l.prefillBytes)
	alone := logTime - m.slowdown.logFactor(float64(calls))

	if record.weight > 0 && m.samples >= minModelSamples {
		// The replica may have dropped the prompt from its cache, and that does not make the call slow.
		atBest := withoutPrefill(l.prefillBytes+float64(l.cache.cached)) - m.slowdown.logFactor(float64(calls))
		l.slow = atBest-record.logTime > math.Ln2+believedErrors*math.Sqrt(m.variance)
	}
	m.samples++
	if record.weight > 0 {
		// A mean of few calls is itself off, which would add to the variance.
		miss := alone - record.logTime
		m.variance += (miss*miss/(1+1/record.weight) - m.variance) / float64(min(m.samples-1, modelWindow))
	}
	m.slowdownSamples.add(&l.replica.timesByCalls[kind], calls, logTime)
	record.weight *= math.Exp(-p.staleness(l.replica))
	record.add(alone, float64(calls), speedWindow)
	m.add(alone, float64(calls), modelWindow)
	if m.samples >= m.nextFit {
		p.refit(kind)
	}
	if l.prompt != nil {
		untilReply := l.firstChunk.latency / p.slowness(l.replica)
		p.recordCacheSample(l, &m.prefill, untilReply)
		m.prefill.observe(l.prefillBytes, untilReply)
	}
}

// refit fits a model's slowdown to its samples.
func (p *pool) refit(kind replyKind) {
	m := &p.models[kind]
	m.nextFit = m.samples + min(m.slowdownSamples.count/8+1, refitEvery)
	before := m.slowdown
	m.slowdown = m.slowdownSamples.fit(m.variance)
	if kind == wholeReply {
		p.latency.overlapsFreely = m.slowdownSamples.showBatching(m.slowdown, m.variance)
	}
	if m.slowdown != before {
		m.reinterpret(before, m.slowdown)
		for _, r := range p.known {
			r.speeds[kind].reinterpret(before, m.slowdown)
		}
	}
}

// judgeInBatch gives a strike for a slow call, or clears the replica's strikes for any other. A call is only long, and its
// replica not slow, if a call that began later has taken its usual time there.
func (r *replica) judgeInBatch(l *Lease, now time.Time) {
	switch {
	case !l.slow:
		r.clearStrikes()
		if l.granted.After(r.usualCallBegan) {
			r.usualCallBegan = l.granted
		}
	case !l.granted.Before(r.usualCallBegan):
		r.strike(now.Sub(l.granted).Seconds(), now)
	}
}
