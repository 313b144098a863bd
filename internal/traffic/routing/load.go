package routing

import (
	"math"
	"math/rand/v2"
	"time"
)

// servedAfter gives a replica's node the time to see a process that first used the GPU during a call.
const servedAfter = 5 * time.Second

// Load is what one router has seen of a function's calls.
type Load struct {
	// Epoch tells this series of totals from that of another router, or of an earlier function of the name.
	Epoch uint64 `json:"epoch"`
	Totals
	// Unheard stands in for the load of a router that does not answer.
	Unheard bool `json:"-"`
	// Waiting and Inflight count the calls that are there now, and Overdue those that have been for longer than LateAfter.
	Waiting  int `json:"waiting,omitempty"`
	Inflight int `json:"inflight,omitempty"`
	Overdue  int `json:"overdue,omitempty"`
	// Slots is how many calls a replica takes at once, by max_inflight or by what watchdogs have turned away; 0 is any number.
	Slots int `json:"slots,omitempty"`
	// Flagged holds the IDs of the ready replicas that have a timeout flag.
	Flagged []string `json:"flagged,omitempty"`
	// Answering holds the IDs of the ready replicas whose first answer is at least servedAfter old.
	Answering []string `json:"answering,omitempty"`
	// OldestWait is that of the first call in the queue.
	OldestWait time.Duration `json:"oldestWait,omitempty"`
	// Quiet is the time since a call was last there.
	Quiet time.Duration `json:"quiet,omitempty"`
	// Idle is the time since each replica that parks has had a call, by ID. One that has had none is left out.
	Idle map[string]time.Duration `json:"idle,omitempty"`
}

// QuietFor gives the time since any router had a call for a function, which is very long where none ever has.
func QuietFor(loads []Load) time.Duration {
	quiet := time.Duration(math.MaxInt64)
	for _, load := range loads {
		if load.Epoch != 0 {
			quiet = min(quiet, load.Quiet)
		}
	}
	return quiet
}

// Totals only grow, from the function's first call on, so the difference of two describes the time between them.
type Totals struct {
	Seconds float64 `json:"seconds"`
	// Arrived counts all calls, and Ended those that reached a replica and are over.
	Arrived float64 `json:"arrived"`
	Ended   float64 `json:"ended"`
	// PresentSeconds adds up, over time, the calls in flight or in the queue.
	PresentSeconds float64 `json:"presentSeconds"`

	// Served counts the calls that ended on a warm replica, which is one past its first call, as that is often slow.
	// The other two add up, over time, the warm replicas that had a call, and those calls.
	Served          float64 `json:"served"`
	BusySeconds     float64 `json:"busySeconds"`
	InflightSeconds float64 `json:"inflightSeconds"`

	// Late counts the answers that began more than LateAfter after their call arrived.
	Answered float64 `json:"answered"`
	Late     float64 `json:"late"`
	// Alone counts the answered calls that found a warm replica idle, AloneSeconds adds up their whole times there,
	// and LateAlone counts those that would have been late without any wait.
	Alone        float64 `json:"alone"`
	AloneSeconds float64 `json:"aloneSeconds"`
	LateAlone    float64 `json:"lateAlone"`

	// The sums of a regression over the answered calls: X is the logarithm of the calls on the replica
	// when it got one more, and Y that of the time until its reply began.
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	XX float64 `json:"xx"`
	XY float64 `json:"xy"`
	YY float64 `json:"yy"`
}

// Plus gives t + factor × other.
func (t Totals) Plus(factor float64, other Totals) Totals {
	theirs := other.fields()
	for i, ours := range t.fields() {
		*ours += factor * *theirs[i]
	}
	return t
}

func (t *Totals) fields() [17]*float64 {
	return [...]*float64{
		&t.Seconds, &t.Arrived, &t.Ended, &t.PresentSeconds, &t.Served, &t.BusySeconds, &t.InflightSeconds,
		&t.Answered, &t.Late, &t.Alone, &t.AloneSeconds, &t.LateAlone, &t.X, &t.Y, &t.XX, &t.XY, &t.YY,
	}
}

// tally keeps a pool's totals.
type tally struct {
	Totals
	// epoch is 0 until the first call, and accrued is the time that the totals reach to.
	epoch   uint64
	accrued time.Time
	// present is when a call was last there.
	present time.Time
	// busy counts the warm replicas that have a call, and warm those calls.
	busy, warm, inflight int
}

// count adds a replica's calls, or with a sign of -1 takes them off.
func (t *tally) count(r *replica, sign int) {
	t.inflight += sign * len(r.calls)
	if r.tried && len(r.calls) > 0 {
		t.busy, t.warm = t.busy+sign, t.warm+sign*len(r.calls)
	}
}

// accrue is called before the queue or the calls in flight change.
func (p *pool) accrue(now time.Time) {
	t := &p.tally
	if t.epoch == 0 {
		return
	}
	seconds := now.Sub(t.accrued).Seconds()
	if t.accrued = now; t.inflight+len(p.queue) > 0 {
		t.present = now
	}
	t.Seconds += seconds
	t.BusySeconds += seconds * float64(t.busy)
	t.InflightSeconds += seconds * float64(t.warm)
	t.PresentSeconds += seconds * float64(t.inflight+len(p.queue))
}

func (t *tally) arrive(now time.Time) {
	t.present = now
	if t.Arrived++; t.epoch == 0 {
		t.epoch, t.accrued = rand.Uint64()|1, now
	}
}

// answer counts a call whose reply has begun. One that met a cold replica tells of its start, and not of its load.
func (t *tally) answer(l *Lease, lateAfter time.Duration) {
	if l.cold {
		return
	}
	x, y := math.Log(float64(l.ahead+1)), math.Log(l.first.latency)
	t.X, t.Y, t.XX, t.XY, t.YY = t.X+x, t.Y+y, t.XX+x*x, t.XY+x*y, t.YY+y*y
	t.Answered++
	if lateAfter > 0 && l.waited.Seconds()+l.first.latency > lateAfter.Seconds() {
		t.Late++
	}
}

// serve counts a call that ends on a warm replica.
func (t *tally) serve(l *Lease, outcome Outcome, lateAfter time.Duration, now time.Time) {
	if outcome == Full || outcome == Unreachable || outcome == Cancelled && l.first == nil {
		return
	}
	if t.Served++; outcome == Answered && l.ahead == 0 {
		t.Alone, t.AloneSeconds = t.Alone+1, t.AloneSeconds+(now.Sub(l.arrived)-l.waited).Seconds()
		if lateAfter > 0 && l.first.latency > lateAfter.Seconds() {
			t.LateAlone++
		}
	}
}

// load gives false where the function has had no call.
func (p *pool) load() (Load, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tally.epoch == 0 {
		return Load{}, false
	}
	now := time.Now()
	p.accrue(now)
	load := Load{
		Epoch: p.tally.epoch, Totals: p.tally.Totals, Waiting: len(p.queue), Inflight: p.tally.inflight, Slots: p.settings.MaxInflight,
		Quiet: now.Sub(p.tally.present),
	}
	lateAfter, ceiling := p.settings.LateAfter, 0
	for _, r := range p.ready {
		if p.flag(r, now) != Healthy {
			load.Flagged = append(load.Flagged, r.ID)
		}
		if !r.firstAnswer.IsZero() && now.Sub(r.firstAnswer) >= servedAfter {
			load.Answering = append(load.Answering, r.ID)
		}
		if lateAfter > 0 && len(r.calls) > 0 && r.calls[0].owedFor(now) > lateAfter {
			load.Overdue++
		}
		ceiling = max(ceiling, r.ceiling)
		if r.Parks && (len(r.calls) > 0 || !r.usedAt.IsZero()) {
			if load.Idle == nil {
				load.Idle = map[string]time.Duration{}
			}
			if load.Idle[r.ID] = 0; len(r.calls) == 0 {
				load.Idle[r.ID] = now.Sub(r.usedAt)
			}
		}
	}
	if len(p.queue) > 0 {
		load.OldestWait = now.Sub(p.queue[0].arrived)
	}
	if lateAfter > 0 && len(p.ready) > 0 && load.OldestWait > lateAfter {
		load.Overdue++
	}
	// A ceiling creeps up while nothing meets it, so it is believed only while it keeps calls waiting.
	if load.Slots == 0 && len(p.queue) > 0 {
		load.Slots = ceiling
	}
	return load, true
}
