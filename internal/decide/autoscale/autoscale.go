// Package autoscale turns a function's load into its count of replicas. The decision is pure: it is told
// the time, and knows no back end. It may import function, group and routing.
package autoscale

import (
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Tick is how often a back end asks for the counts.
const Tick = 250 * time.Millisecond

// Function is one function at one moment.
type Function struct {
	function.Ref
	function.Scaling
	function.Count
	// Starting leaves out replicas that wait for room, and those that fail.
	Ready, Starting int
	// Parked counts the ready replicas that take no calls.
	Parked int
	// StartTook is how long a replica takes to become ready, or 0.
	StartTook time.Duration
	// LateAfter is the call time that the routers count as late.
	LateAfter time.Duration
	// Revision is the last that was ready.
	Revision string
	// Speed is where the measure of a replica starts.
	Speed function.Speed
	// Awaited says that a function which depends on it is being called.
	Awaited bool
	// Loads has an entry for each router.
	Loads []model.Load
	// CPUUse is read only where the type is cpu.
	CPUUse CPUUse
}

// CPUUse is what a function's ready replicas use together, or why that is not known.
type CPUUse struct {
	Millicores float64
	Err        error
}

// Of describes a function, all but its loads.
func Of(f *function.Function, count function.Count, status function.Status) Function {
	return Function{
		Ref: f.Ref, Scaling: f.Scaling, Count: count, LateAfter: f.LateAfter, Ready: status.Ready, Starting: status.Starting, StartTook: status.StartTook,
		Revision: status.ReadyRevision, Parked: status.Parked, Speed: status.Speed,
	}
}

// Decision is the count that a function should have.
type Decision struct {
	function.Count
	// Load is the figure that its type goes by.
	Load float64
	// Note, where set, is for the status.
	Note string
}

// scaler is what is remembered of one function.
type scaler struct {
	began time.Time
	// clock is the seconds since then, and all other times are on it.
	clock float64

	meter    meter
	arrivals arrivals
	capacity capacity
	latency  latency
	// saturated adds up the time in which the same replicas have all had several calls.
	saturated model.Totals
	// lately and justNow are means of the calls that are present. Until burstUntil, the first keeps up with the second.
	lately, justNow, burstUntil float64

	window window
	// seen is the function as of the last tick.
	seen                             Function
	readySince, idleSince, backlogAt float64
	// awaitWakeUntil is until when calls that wait are put down to a parked replica.
	awaitWakeUntil float64
	// startingFor is how long replicas have been starting with none becoming ready.
	startingFor float64
	startTook   time.Duration
}

// newScaler takes the count that it finds for needed, so a new leader does not scale down for lack of history.
func newScaler(now time.Time, f Function) *scaler {
	return &scaler{began: now, seen: f, window: window{held: []heldNeed{{replicas: float64(f.Replicas)}}}}
}

func (s *scaler) decide(now time.Time, f Function) Decision {
	seconds := now.Sub(s.began).Seconds() - s.clock
	if seconds <= 0 {
		s.meter.read(f.Loads, f.Ready, Tick.Seconds())
		return Decision{Count: f.Count}
	}
	s.clock += seconds
	r := s.meter.read(f.Loads, f.Ready, seconds)
	s.observe(&f, r)

	f.Ahead = f.Ahead && r.Arrived == 0 && r.waiting+r.inflight == 0
	n := s.need(f, r)
	d := Decision{Count: f.Count, Load: n.load}
	switch {
	case r.unheard && f.Type != function.CPU:
		n.replicas = max(n.replicas, float64(f.Replicas))
	case f.Type == function.Timeouts && s.capacity.lateAlone(0.5):
		d.Note = fmt.Sprintf("calls take over %s even when they do not wait, so it is scaled by their rate; raise faas-slice/slow-after", f.LateAfter)
	case f.Type == function.CPU && f.CPUUse.Err != nil:
		d.Note, n.replicas = "its count is kept, as "+f.CPUUse.Err.Error(), float64(f.Replicas)
	case f.Type == function.Latency && s.latency.unreachable:
		d.Note = fmt.Sprintf("no count can keep p95 under %s, as calls take longer even when they do not wait", f.LateAfter)
	}
	if s.clock < s.awaitWakeUntil {
		n.replicas = min(n.replicas, float64(f.Replicas))
	}
	if f.Replicas == 0 {
		if s.window = (window{}); !f.Zero && f.Reason != "" && f.FloorSince.IsZero() {
			d.Count = f.To(f.Min, "it no longer scales to zero")
		} else if f.Awaited {
			d.Count = function.Count{Replicas: f.Min, Ahead: true, Reason: "a call to a function that depends on it woke it"}
		}
		return d // Else only a call wakes it.
	}

	least, most := f.Min, f.Max
	floor := f.HasFloor(now)
	if floor {
		least, most = f.Floor, max(most, f.Floor)
	}
	wanted := s.window.count(s.clock, f, s.capacity.callTime(), min(n.replicas, float64(most)), least)
	switch within := min(max(wanted, least), most); {
	case f.Zero && !floor && s.clock-s.idleSince >= f.ZeroAfter.Seconds():
		d.Count = function.Count{Reason: fmt.Sprintf("it had no call for %s", f.ZeroAfter)}
	case within == f.Replicas:
	case wanted < least && within > f.Replicas, wanted > most, f.Replicas > most:
		d.Count = f.To(within, f.Range())
	case within > f.Replicas:
		d.Count = f.To(within, n.why())
	default:
		d.Count = f.To(within, "it has needed no more for a while: "+n.why())
	}
	return d
}

// observe brings the records up to date. It fills in the time of a start where no replica is left to tell it.
func (s *scaler) observe(f *Function, r reading) {
	if f.Revision != s.seen.Revision && s.seen.Revision != "" {
		s.capacity, s.latency = capacity{}, latency{}
	}
	if s.capacity.rate == 0 && f.Speed.Rate > 0 {
		s.capacity = profiled(f.Speed)
	}
	s.capacity.learn(r)
	if s.saturated = s.saturated.Plus(1, r.Totals); f.Ready != s.seen.Ready || f.Ready < f.Replicas || r.inflight < 2*f.Ready {
		s.saturated = model.Totals{}
	}
	s.arrivals.add(s.clock, r.Arrived, s.unit())
	if s.startingFor += r.Seconds; f.Ready != s.seen.Ready || f.Starting == 0 {
		s.startingFor = 0
	}
	if f.Ready != s.seen.Ready {
		s.readySince = s.clock
	}
	if r.Arrived+r.Ended > 0 || r.waiting+r.inflight > 0 || f.Ready == 0 || f.Starting > 0 || r.unheard || f.Awaited {
		s.idleSince = s.clock
	}
	if s.backlog(*f, r) > 0 {
		s.backlogAt = s.clock
	}
	if f.Parked > 0 {
		s.awaitWakeUntil = s.clock + clearWithin
	}
	if f.StartTook > 0 {
		s.startTook = min(f.StartTook, time.Minute)
	}
	f.StartTook = s.startTook
	// Whoever scales by hand, or changes the rule, has overruled what was needed before.
	if !f.FloorSince.Equal(s.seen.FloorSince) && f.Floor > 0 {
		s.window = window{}
	}
	if f.Scaling != s.seen.Scaling {
		s.latency = latency{}
	}
	s.seen = *f
	s.seen.Loads = nil
}
