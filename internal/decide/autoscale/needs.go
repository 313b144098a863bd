package autoscale

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// need is how many replicas a function's load calls for, and why.
type need struct {
	// replicas may be fractional.
	replicas float64
	// load is the figure that the function is scaled by, in the unit of its scaling type.
	load float64
	// reason words the need for users. It is a function, so that the text is built only when the count changes.
	reason func() string
	// targetUnreachable says that calls miss a latency target for another reason than load.
	targetUnreachable bool
}

const (
	// The headroom that is kept free is spareCalls concurrent calls, plus spareShare of the busy replicas. How long
	// calls wait through random bunching depends far more on spareCalls than on spareShare.
	spareCalls, spareShare = 0.6, 0.04
	// clearBacklogWithin is the seconds in which new replicas should clear a backlog once they are ready. Half of a
	// replica's start time is used instead if that is longer.
	clearBacklogWithin = 2.0
)

// need works out how many replicas the load calls for, by the function's scaling type.
func (s *scaler) need(f Function, r reading) need {
	perReplica := f.Target * f.Proportion
	byTarget := func(load float64, unit string) need {
		return need{replicas: load / perReplica, load: load, reason: func() string {
			return fmt.Sprintf("%s %s, and %s for each replica", formatFigure(load), unit, formatFigure(perReplica))
		}}
	}
	if s.scalesByBatches(f) {
		return s.byBatches(f, r)
	}
	switch f.Type {
	case function.RPS:
		return byTarget(s.arrivals.rate(s.clock, Tick.Seconds()), "calls a second")
	case function.Capacity:
		return byTarget(s.averageConcurrency(r, perReplica*float64(f.Replicas)), "calls in flight or waiting")
	case function.CPU:
		return byTarget(f.CPUUse.Millicores, "millicores")
	case function.Timeouts:
		return s.byTimeouts(f, r)
	case function.Latency:
		return s.byLatency(f, r)
	}
	return s.byRate(f, r, spareCalls)
}

// averageConcurrency returns the calls in flight or waiting, averaged over ten seconds. During a burst it follows the
// last half second instead. provided is the concurrency that the current replicas are meant to serve.
func (s *scaler) averageConcurrency(r reading, provided float64) float64 {
	const burstFactor = 1.5
	calls := r.PresentSeconds / r.Seconds
	s.slowConcurrency += (calls - s.slowConcurrency) * r.Seconds / max(min(s.clock, 10), r.Seconds)
	s.fastConcurrency += (calls - s.fastConcurrency) * min(2*r.Seconds, 1)
	if s.fastConcurrency > burstFactor*provided+2*math.Sqrt(provided) {
		s.burstUntil = s.clock + 2
	}
	if s.clock < s.burstUntil {
		s.slowConcurrency = max(s.slowConcurrency, s.fastConcurrency)
	}
	return s.slowConcurrency
}

// rateUnit returns the shortest window, in seconds, that the rate of calls is measured over. The window is at least one
// call long, so that a few slow calls which arrive together do not look like a high rate.
func (s *scaler) rateUnit() float64 {
	const longest = 60
	callTime := s.capacity.callTime()
	if s.batches.seen() {
		// A batch has many calls, so a part of a call's time is enough.
		callTime = s.batches.callTime() / 4
	}
	return min(max(Tick.Seconds(), callTime), longest)
}

// byRate divides the rate of arriving calls by the rate that a replica has been measured to serve. It adds headroom for
// spare concurrent calls, and the replicas that it takes to clear any backlog.
func (s *scaler) byRate(f Function, r reading, spare float64) need {
	c := &s.capacity
	startSeconds := f.StartTook.Seconds()
	currentRate := s.arrivals.rate(s.clock, s.rateUnit())
	if r.slots == 0 && s.needsProbeReplica() {
		return probe(f, r, currentRate)
	}
	if c.rate == 0 {
		return s.withoutCapacityEstimate(f, r, currentRate)
	}
	arriving := max(currentRate, s.arrivals.forecast(s.clock, s.rateUnit(), startSeconds))
	rate := c.rate
	// Replicas with spare concurrency are assumed to serve more than was measured. The lower count that results then
	// shows whether they can.
	if c.hasSpareConcurrency && !c.limitConfirmed && r.slots == 0 {
		rate *= 1.5
		if !c.limitKnown {
			rate *= 2
		}
	}
	busy := arriving / rate
	backlog := s.backlog(f, r)
	// New replicas can take over the calls in the routers' queues, including those that will pile up during the start.
	// They cannot take over calls that already wait at a replica, which is where calls wait if slots is 0.
	if backlog > 0 && r.slots > 0 {
		backlog += max(currentRate-rate*float64(f.Ready), 0) * max(startSeconds-s.startingFor, 0)
	}
	clearSeconds := max(clearBacklogWithin, startSeconds/2, c.callTime())
	replicas := busy*(1+spareShare) + min(spare/c.concurrency, 4*busy) + backlog/(rate*clearSeconds)
	keepsUp := !c.limitKnown || c.hasSpareConcurrency && r.slots == 0
	if keepsUp {
		replicas = min(replicas, float64(f.Replicas))
	}
	// An estimate that rests on only a few calls justifies only a few more replicas.
	replicas = min(replicas, max(float64(2*f.Ready)+2*c.longTerm.Served, float64(f.Replicas)))
	return need{replicas: replicas, load: currentRate, reason: func() string {
		text := fmt.Sprintf("%s calls a second", formatFigure(currentRate))
		if arriving > currentRate {
			text += " and rising"
		}
		if r.waiting > 0 && backlog > 0 {
			text += fmt.Sprintf(", %d waiting", r.waiting)
		}
		if keepsUp {
			return text + ", which its replicas keep up with"
		}
		return text + fmt.Sprintf(", and a replica serves %s", formatFigure(rate))
	}}
}

// needsProbeReplica reports whether the traffic cannot show if concurrent calls slow each other down, so that only one
// more replica can. That happens when every call finds as many others on its replica, as with a fixed set of callers,
// or when most callers give up.
func (s *scaler) needsProbeReplica() bool {
	const leastSeconds, leastCalls, leastVariance = 2, 20, 0.002
	t, c := s.saturated, s.capacity
	if c.limitKnown || t.Seconds < leastSeconds || t.Ended < leastCalls {
		return false
	}
	mostCallersGiveUp := t.Served < t.Ended/4
	concurrencyIsConstant := t.XX-t.X*t.X/t.Answered < leastVariance*t.Answered
	return mostCallersGiveUp || !c.hasSpareConcurrency && concurrencyIsConstant
}

// probe asks for one more replica, to find out whether that helps.
func probe(f Function, r reading, rate float64) need {
	return need{replicas: float64(f.Replicas + 1), load: rate, reason: func() string {
		return fmt.Sprintf("%d calls are in flight, and one more replica will show whether that slows them", r.inflight)
	}}
}

// withoutCapacityEstimate works out the need before any replica's speed has been measured. While calls queue behind
// long first calls, it doubles the count each time that all replicas have been ready for a second.
func (s *scaler) withoutCapacityEstimate(f Function, r reading, rate float64) need {
	n := need{load: rate, reason: func() string {
		return fmt.Sprintf("%d calls wait, and none has been measured", r.waiting)
	}}
	if r.slots > 0 {
		n.replicas = min(float64(r.inflight)/float64(r.slots), float64(f.Replicas))
	}
	if r.slots > 0 && r.waiting > 0 {
		n.replicas = float64(f.Replicas)
		if f.Ready == f.Replicas && s.clock-s.readyChangedAt >= 1 {
			n.replicas = min(2*n.replicas, float64(r.waiting+r.inflight)/float64(r.slots))
		}
	}
	return n
}

// backlog counts the calls that wait in the routers' queues or at the replicas. It returns 0 if random bunching could
// explain that many calls.
func (s *scaler) backlog(f Function, r reading) float64 {
	// For each ready replica, chance explains this many seconds of work or this many calls, whichever is more.
	const secondsByChance, callsByChance = 0.5, 2
	waiting := float64(r.waiting)
	if c := s.capacity; r.slots == 0 && c.limitKnown && !c.hasSpareConcurrency {
		waiting += max(float64(r.inflight)-c.concurrency*float64(f.Ready), 0)
	}
	if waiting <= float64(f.Ready)*max(secondsByChance*s.capacity.rate, callsByChance)+1 {
		return 0
	}
	return waiting
}

// byTimeouts works out the need for the scaling type timeouts, which is the rule of faas-share, this project's
// predecessor. The count grows only when calls are late and at most one replica is free of timeout flags. It shrinks to
// what the rate of calls needs.
func (s *scaler) byTimeouts(f Function, r reading) need {
	const growthFactor = 1.8
	n := s.byRate(f, r, spareCalls)
	if f.Target > 0 {
		n.replicas = n.load / f.Target
	}
	if s.capacity.lateWithoutWaiting(0.5) {
		return n
	}
	free := f.Ready - r.flagged
	if r.waiting > 0 {
		free = 0
	}
	anyLate := r.Late+float64(r.overdue) != 0
	settling := f.Ready < f.Replicas || s.clock-s.readyChangedAt < max(f.LateAfter.Seconds(), 1)
	if !anyLate || free > 1 || settling {
		n.replicas = min(n.replicas, float64(f.Replicas))
		return n
	}
	if f.Target == 0 {
		n.replicas = growthFactor * float64(f.Replicas)
	}
	n.replicas = max(n.replicas, float64(f.Replicas))
	n.reason = func() string {
		return fmt.Sprintf("calls take over %s at %s a second, and %d of %d replicas are free of timeout flags",
			f.LateAfter, formatFigure(n.load), free, f.Ready)
	}
	return n
}

// formatFigure formats a number with about three significant digits.
func formatFigure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
