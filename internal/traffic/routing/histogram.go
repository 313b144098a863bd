package routing

import (
	"slices"
	"time"
)

// bucketBounds are the upper bounds of a Histogram's buckets, in seconds. They reach to ten minutes, because the first
// calls to a model server wait for its slow start.
var bucketBounds = [...]float64{
	0.001, 0.0015, 0.002, 0.0025, 0.003, 0.004, 0.005, 0.006, 0.008,
	0.01, 0.0125, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05, 0.06, 0.08,
	0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8,
	1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60, 90, 120, 200, 300, 600,
}

// prometheusBounds are the few bucket bounds that Prometheus gets, because each bound costs a series.
var prometheusBounds = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// Histogram counts durations by bucket. It has no lock of its own: it is updated under the pool's lock, which a call
// takes anyway, and an update allocates nothing.
type Histogram struct {
	// Count is the number of durations, and Seconds is their sum.
	Count   uint64
	Seconds float64
	// counts has an entry for each bound, and a last entry for the durations past the last bound.
	counts [len(bucketBounds) + 1]uint64
}

func (h *Histogram) observe(took time.Duration) { h.observeEach(took, 1) }

// observeEach counts several durations of the same length.
func (h *Histogram) observeEach(took time.Duration, count int) {
	seconds := took.Seconds()
	h.Count += uint64(count)
	h.Seconds += seconds * float64(count)
	i, _ := slices.BinarySearch(bucketBounds[:], seconds)
	h.counts[i] += uint64(count)
}

// Buckets returns the cumulative count at each of the bounds that Prometheus gets.
func (h *Histogram) Buckets() map[float64]uint64 {
	buckets := make(map[float64]uint64, len(prometheusBounds))
	var sum uint64
	for i, bound := range bucketBounds {
		sum += h.counts[i]
		if slices.Contains(prometheusBounds, bound) {
			buckets[bound] = sum
		}
	}
	return buckets
}

// Waits records how long a function's calls have waited, measured from their arrival at the router. A call counts once,
// however often it is retried.
type Waits struct {
	// Queue is the wait until a call had its replica. FirstByte is the wait until the body of the reply began.
	Queue, FirstByte Histogram
	// BetweenTokens is the wait for each token of a stream after its first. Tokens that come together share their wait.
	BetweenTokens Histogram
	// Failed counts the calls that got a server error, a broken reply or no reply from their replica.
	Failed uint64
}

// recordFirstChunk counts a call whose reply has begun.
func (w *Waits) recordFirstChunk(l *Lease, now time.Time) {
	w.Queue.observe(l.queueTime)
	w.FirstByte.observe(now.Sub(l.arrived))
}

// recordEnd counts a call that has ended. A call whose reply never began adds nothing to FirstByte, so that a quick
// failure does not look like a quick answer.
func (w *Waits) recordEnd(l *Lease, outcome Outcome) {
	if outcome == Failed || outcome == Silent || outcome == Unreachable {
		w.Failed++
	}
	if l.firstChunk == nil {
		w.Queue.observe(l.queueTime)
	}
}

// BucketCounts counts durations by Histogram bucket. Empty buckets at the end are left out.
type BucketCounts []uint64

// Since returns the durations that have been observed since an earlier copy of the histogram.
func (h *Histogram) Since(earlier *Histogram) (added BucketCounts) {
	for i := range h.counts {
		if count := h.counts[i] - earlier.counts[i]; count > 0 {
			added = append(append(added, make(BucketCounts, i-len(added))...), count)
		}
	}
	return added
}

// Plus returns the sum of two sets of counts, and changes neither.
func (c BucketCounts) Plus(other BucketCounts) BucketCounts {
	if len(c) == 0 {
		return other
	}
	sum := make(BucketCounts, max(len(c), len(other)))
	copy(sum, c)
	for i, count := range other {
		sum[i] += count
	}
	return sum
}

// Quantile estimates the q-quantile in seconds, by linear interpolation within a bucket. It returns 0 if there are no
// durations.
func (c BucketCounts) Quantile(q float64) float64 {
	var remaining, lower float64
	for _, count := range c {
		remaining += q * float64(count)
	}
	for i, count := range c[:min(len(c), len(bucketBounds))] {
		if count > 0 && remaining <= float64(count) {
			return lower + (bucketBounds[i]-lower)*remaining/float64(count)
		}
		remaining -= float64(count)
		lower = bucketBounds[i]
	}
	return lower
}
