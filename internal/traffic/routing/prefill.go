package routing

import (
	"math"
	"time"
)

const (
	// assumedPrefillTime is the seconds per byte of a prompt until calls show otherwise. It is about 10,000 tokens a second.
	assumedPrefillTime = 25e-6
	// prefillWindow is about how many prompts the estimate of the prefill time remembers.
	prefillWindow = 500
	// minPrefillSamples is how many prompts are measured before the estimate may leave assumedPrefillTime.
	minPrefillSamples = 6
)

// prefillQueue estimates how many bytes of prompts a replica still has to prefill. It assumes that the replica takes prompts
// in order, at a steady speed. Each first token corrects the estimate.
type prefillQueue struct {
	// sent is the running total of the uncached bytes that the replica has been sent.
	sent float64
	// done is how much of sent the replica had prefilled at doneAt.
	done   float64
	doneAt time.Time
	// confirmed is how much of sent is known to be prefilled, because a reply has begun.
	confirmed float64
}

// backlog returns the bytes that are left to prefill, if each takes perByte seconds.
func (q *prefillQueue) backlog(perByte float64, now time.Time) float64 {
	if q.done >= q.sent {
		return 0
	}
	return max(q.sent-q.done-now.Sub(q.doneAt).Seconds()/perByte, 0)
}

// add appends a prompt's uncached bytes to the queue.
func (q *prefillQueue) add(bytes int, perByte float64, now time.Time) {
	q.done = q.sent - q.backlog(perByte, now)
	q.doneAt = now
	q.sent += float64(bytes)
}

// confirm notes that a reply has begun, whose prompt ended at the given total. A first token shows that the replica has just
// reached that point. A whole reply shows only that the replica has passed it.
func (q *prefillQueue) confirm(total float64, isFirstToken bool, perByte float64, now time.Time) {
	if total <= q.confirmed || total > q.sent {
		return
	}
	q.confirmed = total
	if !isFirstToken {
		total = max(total, q.sent-q.backlog(perByte, now))
	}
	q.done, q.doneAt = total, now
}

// prefillSpeed learns how long a function's replicas take to prefill. It is a regression of the time until a reply began on
// the bytes that had to be prefilled first. The fields are moving averages.
type prefillSpeed struct {
	samples                   float64
	bytes, seconds            float64
	varBytes, varSeconds, cov float64
	// perByte is the estimate in seconds, or 0 before minPrefillSamples.
	perByte float64
}

// observe adds one call to the regression. The estimate is the value nearest to assumedPrefillTime within two standard errors
// of the slope, so prompts that are too short or too alike to show the speed leave the assumption alone.
func (s *prefillSpeed) observe(bytes, seconds float64) {
	s.samples = min(s.samples+1, prefillWindow)
	weight := 1 / s.samples
	dx, dy := bytes-s.bytes, seconds-s.seconds
	s.bytes += weight * dx
	s.seconds += weight * dy
	s.varBytes = (1 - weight) * (s.varBytes + weight*dx*dx)
	s.varSeconds = (1 - weight) * (s.varSeconds + weight*dy*dy)
	s.cov = (1 - weight) * (s.cov + weight*dx*dy)
	if s.samples < minPrefillSamples || s.varBytes < 1 {
		return
	}
	slope := s.cov / s.varBytes
	margin := 2 * math.Sqrt(max(s.varSeconds-slope*s.cov, 0)/(s.samples-2)/s.varBytes)
	// A server that does not prefill at all has a slope around 0, and the estimate must stay above that.
	const least = assumedPrefillTime / 1000
	s.perByte = max(min(max(assumedPrefillTime, slope-margin), slope+margin), least)
}

// predict returns the seconds until a reply begins, if so many bytes must be prefilled first.
func (s *prefillSpeed) predict(bytes float64) float64 { return s.seconds + s.perByte*(bytes-s.bytes) }

// residualVariance returns the variance of the calls' times around what predict says.
func (s *prefillSpeed) residualVariance() float64 {
	return max(s.varSeconds-2*s.perByte*s.cov+s.perByte*s.perByte*s.varBytes, shortestSeconds*shortestSeconds)
}

func (s *prefillSpeed) secondsPerByte() float64 {
	if s.perByte == 0 {
		return assumedPrefillTime
	}
	return s.perByte
}

// prefillTime returns the seconds that a replica takes to prefill one byte.
func (p *pool) prefillTime(r *replica) float64 {
	return p.batchModel().prefill.secondsPerByte() * p.slowness(r)
}
