package autoscale

import (
	"cmp"
	"fmt"
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// Batches keep spareDeviations standard deviations of their calls' number free, or spareBatchShare if that is more.
	spareDeviations, spareBatchShare = 2, 0.2
	// keepShare is the share of its replicas that a function keeps at each step down, while no limit is known.
	keepShare = 2.0 / 3
	// emptyShare is the share of their limit below which replicas have room to spare, whatever rate they once showed.
	emptyShare = 1.0 / 3
	// doubleAfter is the most seconds for which replicas must have been ready before firstStep doubles them.
	doubleAfter = 15
)

// scalesByBatches reports whether byBatches works out the function's need.
func (s *scaler) scalesByBatches(f Function) bool {
	return (f.Type == function.Auto || f.Type == function.Latency) && s.batches.seen()
}

// byBatches works out the need of replicas that batch long calls. The need exceeds the present count only while the
// replicas are crowded.
func (s *scaler) byBatches(f Function, r reading) need {
	b := &s.batches
	arriving := s.arrivals.rate(s.clock, s.rateUnit())
	n := need{load: arriving, targetUnreachable: b.missesTarget && !b.crowded && b.curve.lateUnderLightLoad()}
	switch {
	case b.crowded:
		n.replicas = b.neededWhileCrowded(f, r, arriving, s.clock-s.readyChangedAt)
	case b.limit > 0:
		n.replicas = min(b.neededWithinLimit(arriving), float64(f.Replicas))
	case b.curve.needsLighterTokens(b.levelInUse()) && b.settled.Seconds > 0 && f.Ready == f.Replicas:
		return probe(f, r, arriving)
	default:
		// Only fewer replicas can show where the limit is. The half keeps the need clear of the stabilizer's hysteresis.
		n.replicas = min(math.Floor(keepShare*float64(f.Replicas))-0.5, b.present/b.mostCallsSeen())
	}
	n.reason = func() string { return b.reason(f, r, arriving) }
	return n
}

// neededWhileCrowded returns the replicas that would end the crowding. readyFor is the seconds since the ready
// replicas last changed.
func (b *batches) neededWhileCrowded(f Function, r reading, arriving, readyFor float64) float64 {
	// No estimate justifies more replicas than would hold every call that is there.
	// The calls that were refused within one call's time would be there too.
	holdAll := b.withHeadroom((float64(r.inflight+r.waiting) + b.recent.Refused) / b.limit)
	rate := cmp.Or(b.rate, f.Speed.Rate)
	if rate == 0 {
		return max(min(b.firstStep(f, readyFor), holdAll), float64(f.Replicas))
	}
	// New replicas can take over the calls in the routers' queues, but not those that wait in a server.
	clearSeconds := max(f.StartTook.Seconds(), 4*b.callTime())
	replicas := b.withHeadroom(arriving/rate) + float64(r.waiting)/(rate*clearSeconds)
	// A fixed set of callers sends calls only as fast as they are answered, so its rate hides how many replicas it needs.
	if b.hasFixedCallers() {
		replicas = max(replicas, min(float64(2*f.Ready), float64(r.inflight+r.waiting)/b.limit))
	}
	return max(min(replicas, holdAll), float64(f.Replicas))
}

// firstStep returns the count for crowded replicas whose rate is not known yet. A refusal, or a queue in front of first
// tokens, is a sure sign and is soon relieved, so it doubles the count. Any other symptom adds one replica at a time.
func (b *batches) firstStep(f Function, readyFor float64) float64 {
	queues := b.symptom == queueInRouter || b.symptom == refusals || b.symptom == queueInServer && b.streams()
	switch {
	case queues && readyFor >= min(b.callTime(), doubleAfter):
		return float64(2 * f.Ready)
	case readyFor >= b.callTime():
		return float64(f.Ready + 1)
	}
	return 0
}

// neededWithinLimit returns the replicas that keep the calls within a known limit.
func (b *batches) neededWithinLimit(arriving float64) float64 {
	byCalls := b.withHeadroom(b.present / b.limit)
	if b.rate == 0 {
		return byCalls
	}
	// The rate is out of date if calls have become shorter since the replicas were crowded.
	byRate := min(b.withHeadroom(arriving/b.rate), b.present/(emptyShare*b.limit))
	return max(byCalls, byRate)
}

// withHeadroom adds room for random bunching to a number of full replicas.
func (b *batches) withHeadroom(full float64) float64 {
	return full + max(spareBatchShare*full, spareDeviations*math.Sqrt(full/b.limit))
}

// mostCallsSeen returns about the most calls that a replica has had at once in the recent past.
func (b *batches) mostCallsSeen() float64 {
	most := 1.0
	for level, t := range b.curve.waits {
		if t.Timed >= minLevelCalls {
			most = max(most, model.MostCallsAt(level-1))
		}
	}
	return most
}

// reason words the need for users.
func (b *batches) reason(f Function, r reading, arriving float64) string {
	text := fmt.Sprintf("%s calls a second", formatFigure(arriving))
	if r.waiting > 0 {
		text += fmt.Sprintf(", %d waiting", r.waiting)
	}
	switch b.symptom {
	case queueInRouter:
		return text + fmt.Sprintf(", and a replica takes %.0f at once", b.limit)
	case queueInServer:
		return text + fmt.Sprintf(", and a replica makes calls wait when it has over about %.0f", b.limit)
	case slowTokens:
		return text + fmt.Sprintf(", and tokens slow down when a replica has over about %.0f calls", b.limit)
	case refusals:
		return text + fmt.Sprintf(", and a replica refuses calls when it has about %.0f", b.limit)
	case lateFirstTokens:
		return text + fmt.Sprintf(", and replies take over %s to begin when a replica has over about %.0f calls",
			f.LateAfter, b.limit)
	}
	return text + ", which its replicas keep up with"
}
