package routing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// sampleSize is how many replicas one choice compares from each list of busy replicas. The best idle replica is always
// compared too.
const sampleSize = 8

// choose picks the replica for the next call by the function's policy, or nil if no replica should get a call now. skip
// is how many of the oldest waiting calls should go on waiting for a better replica.
func (p *pool) choose(now time.Time) (chosen *replica, skip int) {
	switch p.settings.Policy {
	case function.LeastInflight:
		return p.leastInflight(now), 0
	case function.Random:
		return p.randomAvailable(p.ready, now), 0
	case function.FasterHalf:
		return p.randomAvailable(p.fasterHalf(now), now), 0
	default:
		return p.fastest(now)
	}
}

// fastest picks the replica with a free slot that is expected to answer first. The oldest waiting calls skip that
// replica if waiting for a full replica would still finish them sooner.
func (p *pool) fastest(now time.Time) (chosen *replica, skip int) {
	var best candidate
	if len(p.index.idle) > 0 {
		best = p.candidate(p.index.idle[0], now)
	}
	for _, r := range p.sample(p.index.open) {
		if now.Before(r.backoffUntil) {
			continue
		}
		if c := p.candidate(r, now); best.replica == nil || c.compare(best) < 0 {
			best = c
		}
	}
	if best.replica == nil || len(p.index.full) == 0 {
		return best.replica, 0
	}
	full := p.sample(p.index.full)
	for _, r := range full {
		c := p.candidate(r, now)
		// A replica that fails at once is always free, and would get the whole queue. So calls wait for a healthy
		// replica that is full.
		if best.timedOut && !c.timedOut {
			return nil, 0
		}
		skip += c.callsFinishedBefore(best.cost)
	}
	return best.replica, skip * len(p.index.full) / len(full)
}

// sample returns all of a short list, and sampleSize consecutive replicas at a random position of a long list.
func (p *pool) sample(list []*replica) []*replica {
	if len(list) <= sampleSize {
		return list
	}
	// The range is drawn as if it could overhang either end of the list, so that the replicas at the ends are sampled
	// as often as the others.
	start := p.random.IntN(len(list)+sampleSize-1) - (sampleSize - 1)
	start = min(max(start, 0), len(list)-sampleSize)
	return list[start : start+sampleSize]
}

// callsFinishedBefore counts the waiting calls that this full replica would finish within cost seconds.
func (c candidate) callsFinishedBefore(cost float64) int {
	// A full replica's cost already overstates the wait, so the margin makes a near tie go to waiting.
	const margin, maxCalls = 1.1, 1 << 16
	if c.timedOut || c.streaming() || margin*cost <= c.cost {
		return 0
	}
	return int(min(math.Ceil((margin*cost-c.cost)/(waitWeight*c.callTime)), maxCalls))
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
		case len(least) == 0 || len(r.calls) < len(least[0].calls):
			least = append(least[:0], r)
		case len(r.calls) == len(least[0].calls):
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
