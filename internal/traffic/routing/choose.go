package routing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// sampleSize is how many busy replicas one choice looks at. The best idle one is always looked at.
const sampleSize = 8

// choose gives the replica for the next call, or nil, and how many of the oldest waiting calls should let it pass.
func (p *pool) choose(now time.Time) (chosen *replica, skip int) {
	switch p.settings.Policy {
	case function.LeastInflight:
		return p.leastInflight(now), 0
	case function.Random:
		return p.anyOf(p.ready, now), 0
	case function.FasterHalf:
		return p.anyOf(p.fasterHalf(now), now), 0
	default:
		return p.fastest(now)
	}
}

// fastest takes the replica with room that will answer first. The oldest waiting calls skip it
// where a replica that is full would still finish them sooner.
func (p *pool) fastest(now time.Time) (chosen *replica, skip int) {
	var best standing
	if len(p.shelves.idle) > 0 {
		best = p.standing(p.shelves.idle[0], now)
	}
	for _, r := range p.sample(p.shelves.open) {
		if now.Before(r.pausedUntil) {
			continue
		}
		if s := p.standing(r, now); best.replica == nil || s.compare(best) < 0 {
			best = s
		}
	}
	if best.replica == nil || len(p.shelves.full) == 0 {
		return best.replica, 0
	}
	full := p.sample(p.shelves.full)
	for _, r := range full {
		s := p.standing(r, now)
		// A replica that fails at once is always free, and would be fed the whole queue.
		if best.timedOut && !s.timedOut {
			return nil, 0
		}
		skip += s.finishesSooner(best.cost)
	}
	return best.replica, skip * len(p.shelves.full) / len(full)
}

// sample gives all of a short shelf, and a random stretch of a long one.
func (p *pool) sample(shelf []*replica) []*replica {
	if len(shelf) <= sampleSize {
		return shelf
	}
	// The stretch may begin before the shelf or end after it, so that the replicas at its ends are seen as often as others.
	start := p.random.IntN(len(shelf)+sampleSize-1) - (sampleSize - 1)
	start = min(max(start, 0), len(shelf)-sampleSize)
	return shelf[start : start+sampleSize]
}

// finishesSooner counts the waiting calls that a full replica would finish before the given cost.
func (s standing) finishesSooner(cost float64) int {
	// A full replica's cost already overstates the wait, so a near tie goes to waiting.
	const margin, most = 1.1, 1 << 16
	if s.timedOut || s.streaming() || margin*cost <= s.cost {
		return 0
	}
	return int(min(math.Ceil((margin*cost-s.cost)/(waitWeight*s.pace)), most))
}

func (p *pool) hasRoom(r *replica, now time.Time) bool {
	return !p.full(r) && !now.Before(r.pausedUntil)
}

// anyOf picks at random among those that have room.
func (p *pool) anyOf(replicas []*replica, now time.Time) (chosen *replica) {
	seen := 0
	for _, r := range replicas {
		if p.hasRoom(r, now) {
			if seen++; p.random.IntN(seen) == 0 {
				chosen = r
			}
		}
	}
	return chosen
}

func (p *pool) leastInflight(now time.Time) *replica {
	var least []*replica
	for _, r := range p.ready {
		switch {
		case !p.hasRoom(r, now):
		case len(least) == 0 || len(r.calls) < len(least[0].calls):
			least = append(least[:0], r)
		case len(r.calls) == len(least[0].calls):
			least = append(least, r)
		}
	}
	return p.anyOf(least, now)
}

// fasterHalf is the better half by flags and then rate. A replica that has been neither tried nor profiled counts as the fastest.
func (p *pool) fasterHalf(now time.Time) []*replica {
	speed := func(r *replica) float64 {
		if !r.tried && r.Profiled == 0 {
			return math.Inf(1)
		}
		return r.rate()
	}
	ranked := slices.SortedFunc(slices.Values(p.ready), func(a, b *replica) int {
		return cmp.Or(cmp.Compare(p.flag(a, now), p.flag(b, now)), cmp.Compare(speed(b), speed(a)))
	})
	return ranked[:(len(ranked)+1)/2]
}
