package routing

import (
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

const (
	// leastCrowding is the crowding that is assumed where less has been measured, so that a small gain does not pile calls up.
	leastCrowding = 0.005
	// crowdingWeight is 2 because a call slows the others in its batch by as much as they slow it.
	crowdingWeight = 2.0
	// firstTokenCrowdingWeight replaces crowdingWeight for a stream's prompt, where the first token matters most.
	firstTokenCrowdingWeight = 0.5
	// queueWeight makes a wait for a free slot cost more than its expected time, because later calls wait behind it.
	queueWeight = 14.0
	// mostPerWaiter bounds what one waiting call costs, in calls' times. It matters where batches are very small.
	mostPerWaiter = 3.0
	// prefillWeight makes a prompt's own prefill cost more than its time, because it delays the prompts behind it, and
	// pushes others out of the cache.
	prefillWeight = 1.5
	// evictedCredit is the share of a prefix that still counts once it is taken to be evicted. Such calls go back to their
	// replica when that costs little, and show whether the cache is larger than was thought.
	evictedCredit = 0.05
	// batchProbe is how far past the most calls that have been measured together a replica is assumed to have slots.
	batchProbe = 1.25
)

// ranksAsBatch reports whether the batchModel ranks the replicas for a call. It does unless the replicas give whole replies
// one after another, where the age of the current call also tells when a replica will be free.
func (p *pool) ranksAsBatch(call request) bool {
	return call.prompt != nil || p.latency.parallel() || p.streams.share > 0.5
}

// batchRanking has what one choice by the batchModel needs for each replica that it compares.
type batchRanking struct {
	pool *pool
	call request
	now  time.Time
	// match says which replicas were sent a part of the call's prompt.
	match prefix.Match
	// seconds is how long a usual call takes alone, and perByte how long a byte takes to prefill.
	seconds, perByte float64
	slowdown
	crowdingWeight float64
}

func (p *pool) newBatchRanking(call request, now time.Time) batchRanking {
	m := p.batchModel()
	weight := crowdingWeight
	if call.prompt != nil && p.usualKind() == tokenStream {
		weight = firstTokenCrowdingWeight
	}
	return batchRanking{
		pool: p, call: call, now: now, match: p.match(call.prompt),
		seconds: p.usualSeconds(p.usualKind()), perByte: m.prefill.secondsPerByte(),
		slowdown: slowdown{batch: p.batchSize(), crowding: max(m.slowdown.crowding, leastCrowding)}, crowdingWeight: weight,
	}
}

// batchSize returns how many calls a replica is assumed to serve at once.
func (p *pool) batchSize() float64 {
	m := p.batchModel()
	size := min(m.slowdown.batch, math.Floor(batchProbe*m.slowdownSamples.mostCalls())+1)
	if p.usualKind() == tokenStream && p.streams.width.widest > 0 {
		size = p.streams.width.limit()
	}
	if limit := p.callLimit(); limit > 0 {
		size = min(size, float64(limit))
	}
	return size
}

// candidate estimates what one more call on a replica would cost that call and the others, in seconds.
func (b *batchRanking) candidate(r *replica) candidate {
	p := b.pool
	slowness := p.slowness(r)
	calls := float64(r.inflight())
	inBatch := b.seconds * slowness * (1 + b.crowdingWeight*b.crowding*min(calls, b.batch-1))
	c := candidate{replica: r, timedOut: p.timedOut(r, b.now), costPerWaiter: inBatch * min(queueWeight/b.batch, mostPerWaiter)}
	placeInQueue := max(calls+1-b.batch, 0)
	c.cost = inBatch + c.costPerWaiter*placeInQueue

	perByte := b.perByte * slowness
	cache := p.estimateCache(r, b.match)
	credit := float64(cache.cached) + evictedCredit*float64(cache.sent-cache.cached)
	uncached := float64(b.call.prompt.Size()) - max(credit, float64(b.match.Popular))
	c.cost += perByte * (r.prefill.backlog(perByte, b.now) + prefillWeight*uncached)
	// A wait for a place in a batch may be far longer than usual, and unlike a wait in the router it cannot be taken back. So
	// it costs at least what the cache could save.
	if placeInQueue > 0 && b.batch > 1 && !p.isFull(r) {
		c.cost += perByte * prefillWeight * float64(b.call.prompt.Size())
	}

	if p.latency.answers >= minModelSamples && p.hasOverdueCall(r, b.now) {
		c.cost += r.calls[0].silentFor(b.now).Seconds()
	}
	if p.isFull(r) {
		// No estimate of a wait is sure, so a call gives up on a full replica once it has waited for as long as it would gain.
		c.cost += b.now.Sub(b.call.arrived).Seconds()
	}
	return c
}

// holders returns the ready replicas that were sent a part of the call's prompt.
func (b *batchRanking) holders() (replicas []*replica) {
	for _, run := range b.match.Runs {
		if r := b.pool.byCache[run.Cache]; r != nil && !r.withdrawn && !slices.Contains(replicas, r) {
			replicas = append(replicas, r)
		}
	}
	return replicas
}
