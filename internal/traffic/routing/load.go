package routing

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// servedAfter gives a replica's node the time to see a process that first used the GPU during a call.
const servedAfter = 5 * time.Second

// tally keeps a pool's totals.
type tally struct {
	model.Totals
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
func (p *pool) load() (model.Load, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tally.epoch == 0 {
		return model.Load{}, false
	}
	now := time.Now()
	p.accrue(now)
	load := model.Load{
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
