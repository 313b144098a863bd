package routing

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

const (
	// ageBucketsPerDoubling is how finely cacheSize tells ages apart.
	ageBucketsPerDoubling = 4
	// cacheSignificance is the least evidence, in variances of one call, on which old prefixes are taken to be evicted.
	cacheSignificance = 12
)

// cacheSize learns how much a function's replicas cache, from how long their replies take to begin. The age of a prefix is
// the KiB of new prompts that its replica has been sent since the prefix was last used. Past some age, the replica has
// evicted the prefix, and a call that has it is as slow as any other.
type cacheSize struct {
	// evidence says, for each bucket of ages, how much better a miss explains the recent calls than a hit does.
	evidence []float64
	// evictedFrom is the first bucket whose prefixes are taken to be evicted. It counts only if limited is set.
	evictedFrom int
	limited     bool
}

func ageBucket(age uint32) int { return int(ageBucketsPerDoubling * math.Log2(float64(age)+1)) }

// holds reports whether a prefix of this age is likely to be cached.
func (c *cacheSize) holds(age uint32) bool { return !c.limited || ageBucket(age) < c.evictedFrom }

// observe adds a call that had a prefix of this age. missCost is the seconds that a miss would have added to the call, and
// late is how much later than on a hit the reply began. variance is that of such times.
func (c *cacheSize) observe(age uint32, missCost, late, variance float64) {
	bucket := ageBucket(age)
	for len(c.evidence) <= bucket {
		c.evidence = append(c.evidence, 0)
	}
	// No single call settles the matter, however late it was.
	const mostPerCall = cacheSignificance / 4.0
	gain := (late*late - (late-missCost)*(late-missCost)) / variance
	c.evidence[bucket] += max(min(gain, mostPerCall), -mostPerCall) - c.evidence[bucket]/bucketWindow

	c.limited = false
	best, sum := float64(cacheSignificance), 0.0
	for i := len(c.evidence) - 1; i >= 0; i-- {
		sum += c.evidence[i]
		if sum > best {
			best, c.evictedFrom, c.limited = sum, i, true
		}
	}
}

// cacheClock returns the KiB of new prompts that the replica has been sent. It may wrap around.
func (r *replica) cacheClock() uint32 { return uint32(uint64(r.prefill.sent) >> 10) }

// cacheEstimate is what a replica is expected to have of one prompt, in bytes.
type cacheEstimate struct {
	// sent is how much of the prompt the replica has been sent, and cached how much of that it is likely to have kept.
	sent, cached int
	// longest is the longest part that was last used at one time, and age is the age of that part.
	longest int
	age     uint32
}

// estimateCache works out how much of a matched prompt a replica has cached.
func (p *pool) estimateCache(r *replica, match prefix.Match) (e cacheEstimate) {
	for _, run := range match.Runs {
		if run.Cache != r.cache {
			continue
		}
		age := uint32(max(int32(r.cacheClock()-run.Clock), 0)) // The clock goes back when a prompt is dropped.
		if e.cached == e.sent && p.cacheSize.holds(age) {
			e.cached = run.End
		}
		if length := run.End - e.sent; length > e.longest {
			e.longest, e.age = length, age
		}
		e.sent = run.End
	}
	return e
}

// recordCacheSample lets a call show whether its replica still had the start of the prompt. seconds is the time until the
// reply began, on a replica of the usual speed.
func (p *pool) recordCacheSample(l *Lease, speed *prefillSpeed, seconds float64) {
	e := l.cache
	// A wait for a free slot would look like a miss.
	if e.longest == 0 || speed.perByte == 0 || float64(l.callsAhead) >= p.batchSize() {
		return
	}
	bytesOnHit := l.prefillBytes
	if !l.expectedHit {
		bytesOnHit -= float64(e.longest)
	}
	p.cacheSize.observe(e.age, float64(e.longest)*speed.perByte, seconds-speed.predict(bytesOnHit), speed.residualVariance())
}
