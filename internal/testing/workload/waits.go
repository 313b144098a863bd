package workload

import (
	"slices"
	"time"
)

// Waits has how long each of a run's calls waited for its model, in the order of the calls.
type Waits []time.Duration

// From leaves out the waits of the calls that arrived before start, during a warm-up.
func (w Waits) From(start time.Duration, calls []Call) Waits {
	first := slices.IndexFunc(calls, func(call Call) bool { return call.At >= start })
	if first < 0 {
		return nil
	}
	return w[first:]
}

// Mean returns the mean wait. There must be at least one wait.
func (w Waits) Mean() time.Duration {
	var sum time.Duration
	for _, wait := range w {
		sum += wait
	}
	return sum / time.Duration(len(w))
}

// P99 returns the shortest wait that at least 99% of the waits do not exceed. There must be at least one wait.
func (w Waits) P99() time.Duration {
	return slices.Sorted(slices.Values(w))[(99*len(w)-1)/100]
}
