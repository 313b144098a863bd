package autoscale

import (
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// scaler decides the number of replicas for one function, and remembers that function's past from tick to tick.
type scaler struct {
	// began is when the scaler first saw the function.
	began time.Time
	// clock is the seconds from began to the current tick. Every other time that is a float64 is on this clock.
	clock float64

	meter      meter
	arrivals   arrivals
	capacity   capacity
	batches    batches
	headroom   latencyHeadroom
	stabilizer stabilizer
	// saturated adds up the ticks of the current period in which the ready replicas have not changed, and have had
	// at least two calls each on average.
	saturated model.Totals
	// slowConcurrency and fastConcurrency are moving averages of the calls in flight or waiting, over about ten
	// seconds and about half a second.
	slowConcurrency, fastConcurrency float64
	// burstUntil is the time until which slowConcurrency is raised to match fastConcurrency.
	burstUntil float64

	// previous is the function as of the last tick.
	previous Function
	// readyChangedAt is when the number of ready replicas last changed.
	readyChangedAt float64
	// idleSince is when the function was last in use or starting. Scaling to zero counts from then.
	idleSince float64
	// lastBacklogAt is when the function last had a backlog of waiting calls.
	lastBacklogAt float64
	// noScaleUpUntil is the time until which waiting calls are blamed on a wake or a load, and so add no replicas.
	noScaleUpUntil float64
	// startingFor is the seconds for which replicas have been starting without any becoming ready.
	startingFor float64
	// startTook is the last known time that a replica took to start, capped at a minute.
	startTook time.Duration
}

// newScaler assumes that the function's current replicas are needed, so that a new leader does not scale the
// function down just for lack of history.
func newScaler(now time.Time, f Function) *scaler {
	return &scaler{began: now, previous: f, stabilizer: stabilizer{peaks: []pastNeed{{replicas: float64(f.Replicas)}}}}
}

// decide runs one tick. It updates the records, works out the replicas that the load needs, and then applies the
// scale-down window, the function's range and scaling to zero.
func (s *scaler) decide(now time.Time, f Function) Decision {
	seconds := now.Sub(s.began).Seconds() - s.clock
	if seconds <= 0 {
		// No time has passed, as on the first tick, so the routers' totals only serve as a baseline.
		s.meter.read(f.Loads, f.Ready, Tick.Seconds())
		s.batches.recall(f.Loads)
		return Decision{Count: f.Count}
	}
	s.clock += seconds
	r := s.meter.read(f.Loads, f.Ready, seconds)
	s.observe(&f, r)

	// A prewarmed function stops counting as prewarmed with its first call.
	f.Prewarmed = f.Prewarmed && r.Arrived == 0 && r.waiting+r.inflight == 0
	n := s.need(f, r)
	d := Decision{Count: f.Count, Load: n.load}
	switch {
	case r.routerMissing && f.Type != function.CPU:
		// Part of the load is unknown, so the function may grow but not shrink.
		n.replicas = max(n.replicas, float64(f.Replicas))
	case f.Type == function.Timeouts && s.capacity.lateWithoutWaiting(0.5):
		d.Note = fmt.Sprintf(
			"calls take over %s even when they do not wait, so it is scaled by their rate; raise faas-slice/slow-after",
			f.LateAfter)
	case f.Type == function.CPU && f.CPUUse.Err != nil:
		d.Note = "its count is kept, as " + f.CPUUse.Err.Error()
		n.replicas = float64(f.Replicas)
	case f.Type == function.Latency && n.targetUnreachable:
		d.Note = fmt.Sprintf("no count can keep p95 under %s, as calls take longer even when they do not wait", f.LateAfter)
	}
	if s.clock < s.noScaleUpUntil {
		n.replicas = min(n.replicas, float64(f.Replicas))
	}
	if f.Replicas == 0 {
		s.stabilizer = stabilizer{}
		d.Count = countFromZero(f)
	} else {
		d.Count = s.countForNeed(now, f, n)
	}
	return d
}

// countFromZero returns the count for a function that has no replicas. Apart from the two cases here, only a call
// wakes such a function, and the autoscaler has no part in that.
func countFromZero(f Function) function.Count {
	// A count with a reason and no floor time was chosen by the autoscaler, and not by a user.
	scaledToZeroByAutoscaler := f.Reason != "" && f.FloorSince.IsZero()
	switch {
	case !f.Zero && scaledToZeroByAutoscaler:
		return f.To(f.Min, "it no longer scales to zero")
	case f.CallerActive:
		return function.Count{Replicas: f.Min, Prewarmed: true, Reason: "a call to a function that depends on it woke it"}
	}
	return f.Count
}

// countForNeed returns the count for a function that has replicas. The count stays within the function's range.
// A count that a user has recently set by hand replaces the minimum, and prevents scaling to zero.
func (s *scaler) countForNeed(now time.Time, f Function, n need) function.Count {
	least, most := f.Min, f.Max
	hasFloor := f.HasFloor(now)
	if hasFloor {
		least, most = f.Floor, max(most, f.Floor)
	}
	shortestWindow := windowCalls * s.capacity.callTime()
	if s.scalesByBatches(f) {
		shortestWindow = windowBatches * s.batches.callTime()
	}
	wanted := s.stabilizer.count(s.clock, f, shortestWindow, min(n.replicas, float64(most)), least)
	clamped := min(max(wanted, least), most)
	switch {
	case f.Zero && !hasFloor && s.clock-s.idleSince >= f.ZeroAfter.Seconds():
		return function.Count{Reason: fmt.Sprintf("it had no call for %s", f.ZeroAfter)}
	case clamped == f.Replicas:
		return f.Count
	case wanted < least && clamped > f.Replicas, wanted > most, f.Replicas > most:
		return f.To(clamped, f.RangeReason())
	case clamped > f.Replicas:
		return f.To(clamped, n.reason())
	}
	return f.To(clamped, "it has needed no more for a while: "+n.reason())
}

// observe updates the scaler's records with one tick. It also sets f.StartTook to the last known start time, which
// the back end cannot report once no replica is left.
func (s *scaler) observe(f *Function, r reading) {
	if f.Revision != s.previous.Revision && s.previous.Revision != "" {
		s.capacity = capacity{}
		s.batches = batches{}
		s.headroom = latencyHeadroom{}
	}
	if s.capacity.rate == 0 && f.Speed.Rate > 0 {
		s.capacity = capacityFromProfile(f.Speed)
	}
	s.capacity.learn(r)
	readyChanged := f.Ready != s.previous.Ready
	s.saturated = s.saturated.Plus(1, r.Totals)
	if readyChanged || f.Ready < f.Replicas || r.inflight < 2*f.Ready {
		s.saturated = model.Totals{}
	}
	s.arrivals.add(s.clock, r.Arrived, s.rateUnit())
	s.startingFor += r.Seconds
	if readyChanged || f.Starting == 0 {
		s.startingFor = 0
	}
	if readyChanged {
		s.readyChangedAt = s.clock
	}
	s.batches.learn(*f, r, s.clock-s.readyChangedAt)
	hasCalls := r.Arrived+r.Ended > 0 || r.waiting+r.inflight > 0
	if hasCalls || f.Ready == 0 && !f.Unloaded || f.Starting > 0 || r.routerMissing || f.CallerActive {
		s.idleSince = s.clock
	}
	if s.backlog(*f, r) > 0 {
		s.lastBacklogAt = s.clock
	}
	if f.Parked > 0 || f.Unloaded {
		s.noScaleUpUntil = s.clock + clearBacklogWithin
	}
	if f.StartTook > 0 {
		s.startTook = min(f.StartTook, time.Minute)
	}
	f.StartTook = s.startTook
	// A user who scales by hand, or changes the scaling rule, overrules what was needed before.
	if !f.FloorSince.Equal(s.previous.FloorSince) && f.Floor > 0 {
		s.stabilizer = stabilizer{}
	}
	if f.Scaling != s.previous.Scaling {
		s.headroom = latencyHeadroom{}
	}
	s.previous = *f
	s.previous.Loads = nil
}
