// Package backoff spaces out retries, with a delay that doubles at each failure.
package backoff

import "time"

const (
	firstDelay   = 250 * time.Millisecond
	longestDelay = 30 * time.Second
	// forgetAfter is how long after the last retry the delay starts again from firstDelay.
	forgetAfter = time.Minute
)

// Backoff spaces out the retries of something that keeps failing. Its zero value has seen no failure.
type Backoff struct {
	delay time.Duration
	// Until is the time of the next retry.
	Until time.Time
}

// Forgotten reports whether the last failure is so long ago that the next failure gets the shortest delay again.
func (b *Backoff) Forgotten(now time.Time) bool { return now.Sub(b.Until) > forgetAfter }

// Fail records a failure, and returns the delay before the next retry.
func (b *Backoff) Fail(now time.Time) time.Duration {
	if b.Forgotten(now) {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, firstDelay), longestDelay)
	b.Until = now.Add(b.delay)
	return b.delay
}
