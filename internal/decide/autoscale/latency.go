package autoscale

import (
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
)

const (
	// lateShare is the share of calls that may be late under a p95 target.
	lateShare = 0.05
	// A number of replicas is judged after this many answers and this many seconds, or sooner if it is clearly too low.
	judgeAfterCalls, judgeAfterSeconds = 200, 10
	// keepHeadroomFor is the seconds for which headroom that proved necessary is kept before one replica less is tried.
	keepHeadroomFor = 15 * 60
)

// latencyHeadroom searches, by trial and error, for the least spare capacity that keeps a function's p95 latency under
// its target.
type latencyHeadroom struct {
	// spare is the capacity that is kept free, as a number of concurrent calls. It starts at 0.
	spare float64
	// changedAt is when spare was last raised or lowered, on the scaler's clock.
	changedAt float64
	// trial adds up the load since the number of ready replicas last changed, or was last judged.
	trial model.Totals
	// targetUnreachable says that calls are late for another reason than load, so more replicas would not help.
	targetUnreachable bool
}

// byLatency works out the need for the scaling type latency, which is the need by rate plus some headroom. The headroom
// grows when a trial has too many late calls, and shrinks after a long time in which it has not had to grow.
func (s *scaler) byLatency(f Function, r reading) need {
	h, c := &s.headroom, &s.capacity
	// A trial counts only while the replicas are settled and no backlog is being cleared.
	if f.Ready != f.Replicas || s.clock-s.readyChangedAt < 1 || s.clock-s.lastBacklogAt < 1 {
		h.trial = model.Totals{}
	} else {
		h.trial = h.trial.Plus(1, r.Totals)
	}
	t := h.trial
	busyReplicas := 0.0
	if c.rate > 0 && t.Seconds > 0 {
		busyReplicas = t.Arrived / t.Seconds / c.rate
	}

	allowedLate := lateShare * t.Answered
	clearlyLate := t.Late > allowedLate+4*math.Sqrt(allowedLate+1) && t.Seconds >= 2
	if clearlyLate || t.Answered >= judgeAfterCalls && t.Seconds >= judgeAfterSeconds {
		late := t.Late > allowedLate
		h.targetUnreachable = late && (!c.limitKnown && c.hasSpareConcurrency || c.lateWithoutWaiting(lateShare))
		switch {
		case h.targetUnreachable:
			h.spare = spareCalls
		case late && c.limitKnown && f.Replicas < f.Max:
			// This much headroom is just enough to call for one more replica.
			more := (float64(f.Ready) + 0.5 - busyReplicas*(1+spareShare)) * c.concurrency
			h.spare = min(max(h.spare, more), h.spare+2*c.concurrency)
			h.changedAt = s.clock
		case !late && s.clock-h.changedAt > keepHeadroomFor:
			h.spare = max(h.spare-c.concurrency, 0)
			h.changedAt = s.clock
		}
		h.trial = model.Totals{}
	}

	n := s.byRate(f, r, h.spare)
	n.targetUnreachable = h.targetUnreachable
	if h.spare > 0 && !h.targetUnreachable {
		rateReason := n.reason
		n.reason = func() string { return fmt.Sprintf("%s, with room to keep p95 under %s", rateReason(), f.LateAfter) }
	}
	return n
}
