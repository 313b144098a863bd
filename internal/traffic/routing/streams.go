package routing

import (
	"math"
	"slices"
)

const (
	// widthSettledAfter is how many streams must fail to widen a batch before the batch is taken to be as wide as it gets.
	widthSettledAfter = 12
	// widthProbe is how many times wider than it has shown a batch is assumed to be until then, plus one call.
	widthProbe = 1.15
)

// streamStats describe a function's streams.
type streamStats struct {
	// share is the share of the answered calls that were streams.
	share float64
	// tokens is the mean length of the streams that have ended, and ended counts those.
	tokens float64
	ended  uint64
	width  batchWidth
}

// batchWidth learns the batch size from first tokens. A stream that begins while older calls are open shows that its replica
// serves all of them at once.
type batchWidth struct {
	// widest is the most calls that a replica has shown it serves at once.
	widest int
	// misses counts the streams since then that found that many calls ahead, and began only once one of those had ended.
	// It leaves out those whose wait is explained by prefill.
	misses int
}

// observe adds a stream whose first token has just come.
func (w *batchWidth) observe(l *Lease) {
	r := l.replica
	// The other routers' calls may be younger than this one, so they count only up to the calls that it found ahead.
	width := 1 + min(slices.Index(r.calls, l)+r.remote.count, l.callsAhead)
	switch {
	case width > w.widest:
		*w = batchWidth{widest: width}
	case l.callsAhead >= w.widest && l.firstChunk.latency > 2*l.prefillBytes*l.pool.prefillTime(r):
		w.misses++
	}
}

// limit returns the batch size. Until that has settled, it assumes a little more than has shown, in order to find out.
func (w *batchWidth) limit() float64 {
	if w.misses >= widthSettledAfter {
		return float64(w.widest)
	}
	return math.Floor(widthProbe*float64(w.widest)) + 1
}

// usualTokens returns how many tokens a usual stream has.
func (p *pool) usualTokens() float64 {
	if p.streams.ended == 0 {
		return sampleTokens
	}
	return p.streams.tokens
}

// recordLength adds an answered call to the function's streamStats.
func (p *pool) recordLength(l *Lease) {
	isStream := 0.0
	if l.kind() == tokenStream {
		isStream = 1
		p.streams.ended++
		updateAverage(&p.streams.tokens, float64(l.laterTokens), p.streams.ended)
	}
	updateAverage(&p.streams.share, isStream, p.latency.answers)
}
