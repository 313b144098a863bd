package routing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// answeringAfter is how long after its first answer a replica is reported as answering. The delay gives the replica's
// node time to see a process that first used the GPU during that call.
const answeringAfter = 5 * time.Second

// loadCounters keeps the running totals of one function's calls, from which the autoscaler works out the load. A
// replica is warm once a call has ended on it. Its first call is often slow, and is left out of the speed figures.
type loadCounters struct {
	model.Totals
	levels   levels
	refusals refusals
	// epoch is a random ID for this series of totals. It is 0 until the first call.
	epoch uint64
	// accruedUntil is the time up to which the totals have been added up.
	accruedUntil time.Time
	// lastActive is when the function last had a call in flight or in the queue. An upgraded connection moves it only
	// with each message.
	lastActive time.Time
	// busyWarmReplicas counts the warm replicas that have a call, and warmCalls counts the calls on those replicas.
	busyWarmReplicas, warmCalls int
	// inflight counts the calls on all replicas, and upgraded counts the upgraded connections among those.
	inflight, upgraded int
	// popularity is the function's popularity as of lastArrival.
	popularity  model.Popularity
	lastArrival time.Time
}

// addCallsOf adds a replica's calls to the counts when sign is 1, and subtracts them when sign is -1.
func (c *loadCounters) addCallsOf(r *replica, sign int) {
	c.inflight += sign * len(r.calls)
	if r.tried && len(r.calls) > 0 {
		c.busyWarmReplicas += sign
		c.warmCalls += sign * len(r.calls)
	}
}

// accrue adds the time since its last run to the totals. It must run before the queue or the calls in flight change.
func (p *pool) accrue(now time.Time) {
	c := &p.counters
	if c.epoch == 0 {
		return
	}
	seconds := now.Sub(c.accruedUntil).Seconds()
	c.accruedUntil = now
	if c.inflight-c.upgraded+len(p.queue) > 0 {
		c.lastActive = now
	}
	c.Seconds += seconds
	c.BusySeconds += seconds * float64(c.busyWarmReplicas)
	c.InflightSeconds += seconds * float64(c.warmCalls)
	c.PresentSeconds += seconds * float64(c.inflight+len(p.queue))
}

func (c *loadCounters) recordArrival(now time.Time) {
	c.lastActive = now
	c.Arrived++
	c.popularity = c.popularityAt(now).WithCall()
	c.lastArrival = now
	if c.epoch == 0 {
		c.beginEpoch(now)
	}
}

func (c *loadCounters) beginEpoch(now time.Time) {
	c.epoch = rand.Uint64() | 1 // The low bit keeps the epoch from being 0.
	c.accruedUntil = now
}

func (c *loadCounters) popularityAt(now time.Time) model.Popularity {
	return c.popularity.After(now.Sub(c.lastArrival))
}

// recordFirstChunk counts a call whose reply has begun. The totals leave out a call that met a cold replica, because
// its latency reflects the replica's start and not the load.
func (c *loadCounters) recordFirstChunk(l *Lease, lateAfter time.Duration) {
	c.levels.addWait(l, l.firstChunk.latency, lateAfter)
	if l.coldReplica {
		return
	}
	// These sums feed a regression of the latency on the number of calls on the replica, both as logarithms.
	x := math.Log(float64(l.callsAhead + 1))
	y := math.Log(l.firstChunk.latency)
	c.X += x
	c.Y += y
	c.XX += x * x
	c.XY += x * y
	c.YY += y * y
	c.Answered++
	if lateAfter > 0 && l.queueTime.Seconds()+l.firstChunk.latency > lateAfter.Seconds() {
		c.Late++
	}
}

// recordServed counts a call that has ended on a warm replica, unless the replica showed no work for the call.
func (c *loadCounters) recordServed(l *Lease, outcome Outcome, lateAfter time.Duration, now time.Time) {
	if outcome == Cancelled && l.firstChunk == nil {
		c.levels.addWait(l, l.awaitedFor(now).Seconds(), lateAfter)
		return
	}
	if outcome == Full || outcome == Unreachable {
		return
	}
	if c.refusals.observe(l, now) {
		c.Refused++
		c.RefusedAhead += float64(c.refusals.mostAccepted)
		return
	}
	c.Served++
	if outcome == Answered && l.callsAhead == 0 {
		c.Alone++
		c.AloneSeconds += (now.Sub(l.arrived) - l.queueTime).Seconds()
		if lateAfter > 0 && l.firstChunk.latency > lateAfter.Seconds() {
			c.LateAlone++
		}
	}
}

// load describes the function's calls as of now. It returns false if the function has had no call.
func (p *pool) load() (model.Load, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counters.epoch == 0 {
		return model.Load{}, false
	}
	now := time.Now()
	p.accrue(now)
	load := model.Load{
		Epoch: p.counters.epoch, Totals: p.counters.Totals, Waiting: len(p.queue), Inflight: p.counters.inflight,
		Slots: p.settings.MaxInflight, Quiet: now.Sub(p.counters.lastActive), Popularity: p.counters.popularityAt(now),
		Levels: slices.Clone(p.counters.levels), Awaited: p.awaited(now), Shares: p.links.anyAnswers(),
		FewestCalls: p.fewestCalls(now),
	}
	lateAfter := p.settings.LateAfter
	learnedLimit := 0
	for _, r := range p.ready {
		if p.flag(r, now) != Healthy {
			load.Flagged = append(load.Flagged, r.ID)
		}
		if !r.firstAnswer.IsZero() && now.Sub(r.firstAnswer) >= answeringAfter {
			load.Answering = append(load.Answering, r.ID)
		}
		if p.stalled(r, now) {
			load.Stalled = append(load.Stalled, r.ID)
		}
		if lateAfter > 0 && len(r.calls) > 0 && r.calls[0].awaitedFor(now) > lateAfter {
			load.Overdue++
		}
		learnedLimit = max(learnedLimit, r.learnedLimit)
	}
	for _, r := range p.known {
		r.addUseTo(&load, now)
		if r.tried && len(r.calls) > 0 {
			load.BusyForOthers += float64(r.remote.count) / float64(r.inflight())
		}
	}
	if load.Inflight > load.Silent {
		load.Quiet = 0
	}
	if len(p.queue) > 0 {
		load.OldestWait = now.Sub(p.queue[0].arrived)
	}
	p.flows.addPrioritiesTo(&load, now)
	load.Needed = p.neededReplicas()
	if lateAfter > 0 && len(p.ready) > 0 && load.OldestWait > lateAfter {
		load.Overdue++
	}
	// A learned limit creeps up while no call runs into it, so it is reported only while it keeps calls waiting.
	if load.Slots == 0 && len(p.queue) > 0 {
		load.Slots = cmp.Or(learnedLimit, p.slotsForScaling())
	}
	return load, true
}

// addUseTo adds the replica's silent connections and the ages of its other calls to a load, and the replica's idle time
// if it may give way.
func (r *replica) addUseTo(load *model.Load, now time.Time) {
	idle := now.Sub(r.usedAt)
	for _, l := range r.calls {
		if l.isSilent(now) {
			load.Silent++
			continue
		}
		idle = 0
		load.LongestCall = max(load.LongestCall, now.Sub(l.arrived)-l.queueTime)
	}
	if (r.GivesWay || r.Parked) && (len(r.calls) > 0 || !r.usedAt.IsZero()) {
		if load.Idle == nil {
			load.Idle = map[string]time.Duration{}
		}
		load.Idle[r.ID] = idle
	}
}
