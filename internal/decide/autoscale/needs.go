package autoscale

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// need is how many replicas the load calls for, in fractions of one, and why.
type need struct {
	replicas float64
	// load is the figure that the type goes by.
	load float64
	// why is worked out only where the count changes.
	why func() string
}

const (
	// Room for this many calls at once is kept spare, and this share of the busy replicas.
	// How long calls wait by chance depends on the first far more than on the second.
	spareCalls, spareShare = 0.6, 0.04
	// A backlog is to be gone this many seconds after its replicas are ready, or after half their start where that is longer.
	clearWithin = 2.0
)

func (s *scaler) need(f Function, r reading) need {
	perReplica := f.Target * f.Proportion
	by := func(load float64, unit string) need {
		return need{replicas: load / perReplica, load: load, why: func() string {
			return fmt.Sprintf("%s %s, and %s for each replica", round(load), unit, round(perReplica))
		}}
	}
	switch f.Type {
	case function.RPS:
		return by(s.arrivals.rate(s.clock, Tick.Seconds()), "calls a second")
	case function.Capacity:
		return by(s.present(r, perReplica*float64(f.Replicas)), "calls in flight or waiting")
	case function.CPU:
		return by(f.CPUUse.Millicores, "millicores")
	case function.Timeouts:
		return s.byTimeouts(f, r)
	case function.Latency:
		return s.byLatency(f, r)
	}
	return s.byRate(f, r, spareCalls)
}

// present gives the calls in flight or waiting: their mean over ten seconds, which jumps at a burst.
func (s *scaler) present(r reading, provided float64) float64 {
	const burst = 1.5
	calls := r.PresentSeconds / r.Seconds
	s.lately += (calls - s.lately) * r.Seconds / max(min(s.clock, 10), r.Seconds)
	s.justNow += (calls - s.justNow) * min(2*r.Seconds, 1)
	if s.justNow > burst*provided+2*math.Sqrt(provided) {
		s.burstUntil = s.clock + 2
	}
	if s.clock < s.burstUntil {
		s.lately = max(s.lately, s.justNow)
	}
	return s.lately
}

// unit is the shortest time that a rate is taken over. Calls that come together are no rate for longer than one of them lasts.
func (s *scaler) unit() float64 {
	const longest = 60
	return min(max(Tick.Seconds(), s.capacity.callTime()), longest)
}

// byRate holds the arrivals against the rate that replicas have shown, and adds what clears the backlog.
func (s *scaler) byRate(f Function, r reading, spare float64) need {
	c, start := &s.capacity, f.StartTook.Seconds()
	now := s.arrivals.rate(s.clock, s.unit())
	if r.slots == 0 && s.blind() {
		return need{replicas: float64(f.Replicas + 1), load: now, why: func() string {
			return fmt.Sprintf("%d calls are in flight, and one more replica will show whether that slows them", r.inflight)
		}}
	}
	if c.rate == 0 {
		return s.beforeAnyMeasure(f, r, now)
	}
	arriving, rate := max(now, s.arrivals.forecast(s.clock, s.unit(), start)), c.rate
	// Fewer replicas then show whether they can do that much.
	if c.roomy && !c.tested && r.slots == 0 {
		if rate *= 1.5; !c.known {
			rate *= 2
		}
	}
	busy, backlog := arriving/rate, s.backlog(f, r)
	// New replicas can take over the calls that wait here, and so those that will by then, but none that wait at a replica.
	if backlog > 0 && r.slots > 0 {
		backlog += max(now-rate*float64(f.Ready), 0) * max(start-s.startingFor, 0)
	}
	replicas := busy*(1+spareShare) + min(spare/c.atOnce, 4*busy) + backlog/(rate*max(clearWithin, start/2, c.callTime()))
	keepsUp := !c.known || c.roomy && r.slots == 0
	if keepsUp {
		replicas = min(replicas, float64(f.Replicas))
	}
	// A measure that rests on a few calls justifies only a few more replicas.
	replicas = min(replicas, max(float64(2*f.Ready)+2*c.recent.Served, float64(f.Replicas)))
	return need{replicas: replicas, load: now, why: func() string {
		text := fmt.Sprintf("%s calls a second", round(now))
		if arriving > now {
			text += " and rising"
		}
		if r.waiting > 0 && backlog > 0 {
			text += fmt.Sprintf(", %d waiting", r.waiting)
		}
		if keepsUp {
			return text + ", which its replicas keep up with"
		}
		return text + fmt.Sprintf(", and a replica serves %s", round(rate))
	}}
}

// blind tells whether the calls cannot show if they slow each other: each finds as many beside it as the last did,
// as with a fixed set of callers, or most callers give up.
func (s *scaler) blind() bool {
	const leastSeconds, leastCalls, leastVariance = 2, 20, 0.002
	t, c := s.saturated, s.capacity
	if c.known || t.Seconds < leastSeconds || t.Ended < leastCalls {
		return false
	}
	return t.Served < t.Ended/4 || !c.roomy && t.XX-t.X*t.X/t.Answered < leastVariance*t.Answered
}

// beforeAnyMeasure doubles the count while calls wait behind first calls that last.
func (s *scaler) beforeAnyMeasure(f Function, r reading, rate float64) need {
	n := need{load: rate, why: func() string { return fmt.Sprintf("%d calls wait, and none has been measured", r.waiting) }}
	if r.slots > 0 {
		n.replicas = min(float64(r.inflight)/float64(r.slots), float64(f.Replicas))
	}
	if r.slots > 0 && r.waiting > 0 {
		if n.replicas = float64(f.Replicas); f.Ready == f.Replicas && s.clock-s.readySince >= 1 {
			n.replicas = min(2*n.replicas, float64(r.waiting+r.inflight)/float64(r.slots))
		}
	}
	return n
}

// backlog counts the calls that wait, here or at a replica, where they are more than chance piles up.
func (s *scaler) backlog(f Function, r reading) float64 {
	const byChance, callsByChance = 0.5, 2 // Seconds of work, or calls, for each ready replica.
	waiting := float64(r.waiting)
	if c := s.capacity; r.slots == 0 && c.known && !c.roomy {
		waiting += max(float64(r.inflight)-c.atOnce*float64(f.Ready), 0)
	}
	if waiting <= float64(f.Ready)*max(byChance*s.capacity.rate, callsByChance)+1 {
		return 0
	}
	return waiting
}

// byTimeouts is faas-share's rule. It shrinks to what the rate needs.
func (s *scaler) byTimeouts(f Function, r reading) need {
	const factor = 1.8
	n := s.byRate(f, r, spareCalls)
	if f.Target > 0 {
		n.replicas = n.load / f.Target
	}
	if s.capacity.lateAlone(0.5) {
		return n
	}
	free := f.Ready - r.flagged
	if r.waiting > 0 {
		free = 0
	}
	if r.Late+float64(r.overdue) == 0 || free > 1 || f.Ready < f.Replicas || s.clock-s.readySince < max(f.LateAfter.Seconds(), 1) {
		n.replicas = min(n.replicas, float64(f.Replicas))
		return n
	}
	if f.Target == 0 {
		n.replicas = factor * float64(f.Replicas)
	}
	n.replicas = max(n.replicas, float64(f.Replicas))
	n.why = func() string {
		return fmt.Sprintf("calls take over %s at %s a second, and %d of %d replicas are free of timeout flags", f.LateAfter, round(n.load), free, f.Ready)
	}
	return n
}

// round keeps about three digits.
func round(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
