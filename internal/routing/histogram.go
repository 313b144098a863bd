package routing

import (
	"slices"
	"time"
)

// bounds are in seconds. They reach to a model server's slow start, which the first calls wait for.
var bounds = [...]float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// Histogram counts times. It is plain numbers under a lock that a call holds anyway, so it costs a call no allocation.
type Histogram struct {
	Count   uint64
	Seconds float64
	within  [len(bounds)]uint64
}

func (h *Histogram) observe(took time.Duration) {
	seconds := took.Seconds()
	h.Count, h.Seconds = h.Count+1, h.Seconds+seconds
	if i, _ := slices.BinarySearch(bounds[:], seconds); i < len(bounds) {
		h.within[i]++
	}
}

// Buckets counts the times up to each bound.
func (h *Histogram) Buckets() map[float64]uint64 {
	buckets, sum := make(map[float64]uint64, len(bounds)), uint64(0)
	for i, bound := range bounds {
		sum += h.within[i]
		buckets[bound] = sum
	}
	return buckets
}

// Waits are how long a function's calls have waited since they came to the router. A call counts once, however often it is retried.
type Waits struct {
	// Queue is until a call had its replica, and FirstByte until the body of the reply began.
	Queue, FirstByte Histogram
}

// answer counts a call whose reply has begun.
func (w *Waits) answer(l *Lease, now time.Time) {
	w.Queue.observe(l.waited)
	w.FirstByte.observe(now.Sub(l.arrived))
}

// end counts a call of which nothing was heard before its end. A quick failure must not pass for a quick answer.
func (w *Waits) end(l *Lease) {
	if l.first == nil {
		w.Queue.observe(l.waited)
	}
}
