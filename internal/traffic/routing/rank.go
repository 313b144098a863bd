package routing

import (
	"cmp"
	"math"
	"time"
)

// Flag is how far a replica is trusted.
type Flag int

// The flags, best first.
const (
	Healthy Flag = iota
	// Suspect replicas have a call that is overdue, or their last one failed or ran slow.
	Suspect
	// TimedOut replicas had two of those in a row, or one call past faas-slice/slow-after.
	TimedOut
)

func (f Flag) String() string { return [...]string{"healthy", "suspect", "timed_out"}[f] }

const (
	// hope is how many standard errors faster than measured a replica is taken to be, so that each gets tried.
	hope = 0.7
	// waitWeight makes waiting behind a call cost more than its expected time, since that call may run long.
	waitWeight = 1.5
	// A call that is overdue is expected to last this share of its age longer.
	overdueShare = 0.25
)

// standing is where a replica ranks for one more call.
type standing struct {
	*replica
	timedOut bool
	// pace is the expected time of one call, and cost that until a new call would be answered.
	pace, cost float64
}

// compare puts timed-out replicas last, and otherwise the one that would answer first.
func (s standing) compare(other standing) int {
	if s.timedOut != other.timedOut {
		if s.timedOut {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(s.cost, other.cost), cmp.Compare(len(s.calls), len(other.calls)))
}

func (p *pool) standing(r *replica, now time.Time) standing {
	s := standing{replica: r, timedOut: p.timedOut(r, now), pace: p.pace(r)}
	if s.timedOut {
		s.pace = max(s.pace, r.penalty)
	}
	s.cost = s.pace
	if len(r.calls) > 0 {
		age := r.age(now)
		left := max(s.pace-age, overdueShare*age)
		if r.streaming() {
			left = max(s.pace, overdueShare*age)
		}
		s.cost = s.pace*(1+waitWeight*p.habits.noise) + waitWeight*(left+s.pace*float64(len(r.calls)-1))
	}
	return s
}

// pace is hopeful about what it knows little of. An untried replica with no profile comes first while it is idle.
func (p *pool) pace(r *replica) float64 {
	switch {
	case r.weight > 0:
		staleness := p.staleness(r)
		return math.Exp(r.mean - hope*p.habits.noise/math.Sqrt(r.weight) - staleness)
	case r.Profiled > 0:
		return math.Exp(-p.staleness(r)) / r.Profiled
	case !r.tried && len(r.calls) == 0:
		return 0
	}
	return math.Exp(p.habits.usual)
}

// age is how long the replica has kept its oldest call waiting for a sign of life.
func (r *replica) age(now time.Time) float64 {
	return min(r.calls[0].owedFor(now), now.Sub(r.lastEnd)).Seconds()
}

// streaming tells whether the replica's oldest call has begun a reply, whose length nothing foretells.
func (r *replica) streaming() bool { return r.calls[0].first != nil }

// flagged tells whether past strikes still count: until they fade, and then while the next call shows how it goes.
func (r *replica) flagged(now time.Time) bool {
	return r.strikes > 0 && (len(r.calls) > 0 || now.Before(r.flagsFadeAt))
}

func (p *pool) timedOut(r *replica, now time.Time) bool {
	if r.penalty > 0 && r.flagged(now) {
		return true
	}
	return p.settings.SlowAfter > 0 && len(r.calls) > 0 && r.calls[0].owedFor(now) > p.settings.SlowAfter
}

func (p *pool) flag(r *replica, now time.Time) Flag {
	usual := r.mean
	if p.habits.parallel() {
		usual = r.meanLatency
	}
	switch {
	case p.timedOut(r, now):
		return TimedOut
	case r.flagged(now), r.weight > 0 && len(r.calls) > 0 && math.Log(r.age(now)) > usual+p.habits.slowBound():
		return Suspect
	}
	return Healthy
}
