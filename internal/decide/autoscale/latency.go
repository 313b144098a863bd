package autoscale

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
)

const (
	// lateShare is the share of calls that p95 lets be late.
	lateShare = 0.05
	// A count is judged after this many answers and seconds, or sooner where it is clearly too low.
	judgeAfterCalls, judgeAfterSeconds = 200, 10
	// Headroom that was needed is kept this many seconds before one replica less is tried.
	keepHeadroomFor = 15 * 60
)

// latency finds the least headroom that keeps p95 under the target, by trying.
type latency struct {
	// spare is in calls at once, as spareCalls is. It starts at none.
	spare, raisedAt float64
	// trial holds the calls since the count of ready replicas last changed, or was last judged.
	trial model.Totals
	// unreachable says that calls are late for another reason than load.
	unreachable bool
}

func (s *scaler) byLatency(f Function, r reading) need {
	l, c := &s.latency, &s.capacity
	if f.Ready != f.Replicas || s.clock-s.readySince < 1 || s.clock-s.backlogAt < 1 {
		l.trial = model.Totals{}
	} else {
		l.trial = l.trial.Plus(1, r.Totals)
	}
	t, busy := l.trial, 0.0
	if c.rate > 0 && t.Seconds > 0 {
		busy = t.Arrived / t.Seconds / c.rate
	}

	allowed := lateShare * t.Answered
	if clearly := t.Late > allowed+4*math.Sqrt(allowed+1) && t.Seconds >= 2; clearly || t.Answered >= judgeAfterCalls && t.Seconds >= judgeAfterSeconds {
		late := t.Late > allowed
		l.unreachable = late && (!c.known && c.roomy || c.lateAlone(lateShare))
		switch {
		case l.unreachable:
			l.spare = spareCalls
		case late && c.known && f.Replicas < f.Max:
			// Just enough for one replica more.
			more := (float64(f.Ready) + 0.5 - busy*(1+spareShare)) * c.atOnce
			l.spare, l.raisedAt = min(max(l.spare, more), l.spare+2*c.atOnce), s.clock
		case !late && s.clock-l.raisedAt > keepHeadroomFor:
			l.spare, l.raisedAt = max(l.spare-c.atOnce, 0), s.clock
		}
		l.trial = model.Totals{}
	}

	n := s.byRate(f, r, l.spare)
	if why := n.why; l.spare > 0 && !l.unreachable {
		n.why = func() string { return fmt.Sprintf("%s, with room to keep p95 under %s", why(), f.LateAfter) }
	}
	return n
}
