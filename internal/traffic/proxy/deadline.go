package proxy

import "time"

// graceFor returns how much later than its timeout a deadline is set. Moving the deadlines for every token would be a
// tenth of the work of relaying the token, so they are moved only once their grace is used up.
func graceFor(timeout time.Duration) time.Duration { return min(timeout/64, 250*time.Millisecond) }

// deadlineAfter returns the deadline for a wait that begins now, with its grace.
func deadlineAfter(timeout time.Duration) time.Time {
	return time.Now().Add(timeout).Add(graceFor(timeout))
}

// renewal remembers when a deadline was last moved. The zero value is due.
type renewal struct{ last time.Time }

// due reports whether less than the timeout may be left of the deadline. If so, the caller must move the deadline.
func (r *renewal) due(timeout time.Duration) bool {
	if time.Since(r.last) < graceFor(timeout) {
		return false
	}
	r.last = time.Now()
	return true
}
