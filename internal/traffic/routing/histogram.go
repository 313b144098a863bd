package routing

import (
	"slices"
	"time"
)

// bounds are in seconds. They reach to a model server's slow start, which the first calls wait for.
var bounds = [...]float64{
	0.001, 0.0015, 0.002, 0.0025, 0.003, 0.004, 0.005, 0.006, 0.008, 0.01, 0.0125, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05, 0.06, 0.08,
	0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60, 90, 120, 200, 300, 600,
}

// exported are those that Prometheus gets, since each costs it a series.
var exported = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// Histogram counts times. It is plain numbers under a lock that a call holds anyway, so it costs a call no allocation.
type Histogram struct {
	Count   uint64
	Seconds float64
	// within ends with the times past the last bound.
	within [len(bounds) + 1]uint64
}

func (h *Histogram) observe(took time.Duration) {
	seconds := took.Seconds()
	h.Count, h.Seconds = h.Count+1, h.Seconds+seconds
	i, _ := slices.BinarySearch(bounds[:], seconds)
	h.within[i]++
}

// Buckets counts the times up to each of a few bounds.
func (h *Histogram) Buckets() map[float64]uint64 {
	buckets, sum := make(map[float64]uint64, len(exported)), uint64(0)
	for i, bound := range bounds {
		if sum += h.within[i]; slices.Contains(exported, bound) {
			buckets[bound] = sum
		}
	}
	return buckets
}

// Waits are how long a function's calls have waited since they came to the router. A call counts once, however often it is retried.
type Waits struct {
	// Queue is until a call had its replica, and FirstByte until the body of the reply began.
	Queue, FirstByte Histogram
	// Failed counts the calls that a replica gave a server error, a broken reply or none.
	Failed uint64
}

// answer counts a call whose reply has begun.
func (w *Waits) answer(l *Lease, now time.Time) {
	w.Queue.observe(l.waited)
	w.FirstByte.observe(now.Sub(l.arrived))
}

// end counts a call that is over. One of which nothing was heard has no first byte: a quick failure must not pass for a quick answer.
func (w *Waits) end(l *Lease, outcome Outcome) {
	if outcome == Failed || outcome == Silent || outcome == Unreachable {
		w.Failed++
	}
	if l.first == nil {
		w.Queue.observe(l.waited)
	}
}

// Spread counts some times by their bucket, up to the last that has any.
type Spread []uint64

// Since gives the times that have come after an earlier state of the histogram.
func (h *Histogram) Since(earlier *Histogram) (spread Spread) {
	for i := range h.within {
		if count := h.within[i] - earlier.within[i]; count > 0 {
			spread = append(append(spread, make(Spread, i-len(spread))...), count)
		}
	}
	return spread
}

// Plus adds two up, and changes neither.
func (s Spread) Plus(other Spread) Spread {
	if len(s) == 0 {
		return other
	}
	sum := make(Spread, max(len(s), len(other)))
	copy(sum, s)
	for i, count := range other {
		sum[i] += count
	}
	return sum
}

// Quantile gives seconds, as if each bucket's times were spread evenly over it. It is 0 for no times.
func (s Spread) Quantile(q float64) float64 {
	var left, lower float64
	for _, count := range s {
		left += q * float64(count)
	}
	for i, count := range s[:min(len(s), len(bounds))] {
		if count > 0 && left <= float64(count) {
			return lower + (bounds[i]-lower)*left/float64(count)
		}
		left, lower = left-float64(count), bounds[i]
	}
	return lower
}
