package routing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// serialSample is how many replicas one choice compares from each list of busy replicas. The best idle replica is always
	// compared too.
	serialSample = 8
	// batchSample is how many replicas a choice by the batch model compares, beside those that have a part of the prompt.
	batchSample = 32
)

// choose picks the replica for a call by the function's policy, or nil if no replica should get a call now. skip is how
// many of the oldest waiting calls should go on waiting for a better replica.
func (p *pool) choose(call request, now time.Time) (chosen *replica, skip int) {
	// No other replica could answer such a call, so neither the policy nor the flags apply.
	if r := p.replicaThatStored(call); r != nil {
		if r.Parked || !p.canTakeCall(r, now) {
			return nil, 0
		}
		return r, 0
	}
	switch p.settings.Policy {
	case function.LeastInflight:
		return p.leastInflight(now), 0
	case function.Random:
		return p.randomAvailable(p.ready, now), 0
	case function.FasterHalf:
		return p.randomAvailable(p.fasterHalf(now), now), 0
	default:
		return p.fastest(call, now)
	}
}

// fastest picks the replica with a free slot that is expected to answer first. The oldest waiting calls skip that
// replica if waiting for a full replica would still finish them sooner.
func (p *pool) fastest(call request, now time.Time) (chosen *replica, skip int) {
	index := &p.index
	if len(index.idle)+len(index.open) == 0 {
		return nil, 0
	}
	if !p.ranksAsBatch(call) {
		estimate := func(r *replica) candidate { return p.serialCandidate(r, now) }
		best := p.bestAvailable(estimate, now, index.idle[:min(len(index.idle), 1)], p.sample(index.open, serialSample))
		return p.takeOrWait(best, estimate, p.sample(index.full, serialSample))
	}
	ranking := p.newBatchRanking(call, now)
	best := p.bestAvailable(ranking.candidate, now,
		p.sample(index.idle, batchSample), p.sample(index.open, batchSample), ranking.holders())
	return p.takeOrWait(best, ranking.candidate, p.sample(index.full, batchSample))
}

// bestAvailable returns the best of the listed replicas that can take a call. Its replica is nil if none can.
func (p *pool) bestAvailable(estimate func(*replica) candidate, now time.Time, lists ...[]*replica) (best candidate) {
	for _, list := range lists {
		for _, r := range list {
			if !p.canTakeCall(r, now) || p.avoids(r) {
				continue
			}
			if c := estimate(r); best.replica == nil || c.compare(best) < 0 {
				best = c
			}
		}
	}
	return best
}

// takeOrWait weighs the best replica that has a free slot against a sample of the full replicas. Its results are those of choose.
func (p *pool) takeOrWait(best candidate, estimate func(*replica) candidate, full []*replica) (chosen *replica, skip int) {
	if best.replica == nil || len(full) == 0 {
		return best.replica, 0
	}
	for _, r := range full {
		c := estimate(r)
		// A replica that fails at once is always free, and would get the whole queue. So calls wait for a healthy
		// replica that is full.
		if best.timedOut && !c.timedOut {
			return nil, 0
		}
		skip += c.callsFinishedBefore(best.cost)
	}
	return best.replica, skip * len(p.index.full) / len(full)
}

// sample returns all of a short list, and size consecutive replicas at a random position of a long list.
func (p *pool) sample(list []*replica, size int) []*replica {
	if len(list) <= size {
		return list
	}
	// The range is drawn as if it could overhang either end of the list, so that the replicas at the ends are sampled
	// as often as the others.
	start := p.random.IntN(len(list)+size-1) - (size - 1)
	start = min(max(start, 0), len(list)-size)
	return list[start : start+size]
}

// callsFinishedBefore counts the waiting calls that this full replica would finish within cost seconds.
func (c candidate) callsFinishedBefore(cost float64) int {
	const maxCalls = 1 << 16
	if c.timedOut || c.costPerWaiter == 0 || cost <= c.cost {
		return 0
	}
	return int(min(math.Ceil((cost-c.cost)/c.costPerWaiter), maxCalls))
}

// canTakeCall reports whether a replica has a free slot and is not in back-off.
func (p *pool) canTakeCall(r *replica, now time.Time) bool {
	return !p.isFull(r) && !now.Before(r.backoffUntil)
}

// randomAvailable picks at random among the given replicas that can take a call. It returns nil if none can.
func (p *pool) randomAvailable(replicas []*replica, now time.Time) (chosen *replica) {
	seen := 0
	for _, r := range replicas {
		if p.canTakeCall(r, now) {
			seen++
			if p.random.IntN(seen) == 0 {
				chosen = r
			}
		}
	}
	return chosen
}

// leastInflight picks at random among the available replicas that have the fewest calls in flight.
func (p *pool) leastInflight(now time.Time) *replica {
	var least []*replica
	for _, r := range p.ready {
		switch {
		case !p.canTakeCall(r, now):
		case len(least) == 0 || r.inflight() < least[0].inflight():
			least = append(least[:0], r)
		case r.inflight() == least[0].inflight():
			least = append(least, r)
		}
	}
	return p.randomAvailable(least, now)
}

// fasterHalf returns the better half of the ready replicas, ranked by health flag and then by rate. A replica with
// neither a finished call nor a profile counts as the fastest, so that it gets tried.
func (p *pool) fasterHalf(now time.Time) []*replica {
	speed := func(r *replica) float64 {
		if !r.tried && r.ProfiledRate == 0 {
			return math.Inf(1)
		}
		return r.rate()
	}
	ranked := slices.SortedFunc(slices.Values(p.ready), func(a, b *replica) int {
		return cmp.Or(cmp.Compare(p.flag(a, now), p.flag(b, now)), cmp.Compare(speed(b), speed(a)))
	})
	return ranked[:(len(ranked)+1)/2]
}
