package autoscale

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
)

const (
	// Calls queue in a server if they wait queueFactor times as long for their reply to begin as under a light load, and
	// also queueSeconds longer.
	queueFactor, queueSeconds = 1.5, 0.5
	// Tokens are slow if they take slowTokenFactor times as long as under the lightest load, and also over
	// slowTokenSeconds.
	slowTokenFactor, slowTokenSeconds = 2, 0.025
	// The higher levels must be risesBy times as slow as a slow level, or tokensRiseBy for tokens. If they are not, load
	// is not the cause: the calls themselves have changed since the lower levels were measured.
	risesBy, tokensRiseBy = 1.3, 1.1
	// minStandardErrors is how far apart two means must be to count as different. They are compared at every tick, so
	// the usual two would often be exceeded by chance.
	minStandardErrors = 4
	// A level is judged once it has minLevelCalls calls, or minLevelTokens tokens.
	minLevelCalls, minLevelTokens = 2.5, 20
	// Each level remembers about levelCalls calls and levelTokens tokens. Late calls are rare, so their share rests on
	// levelLateCalls calls.
	levelCalls, levelTokens, levelLateCalls = 40, 5000, 300
	// A level's quick calls are answered first, so the level looks too quick while it has over awaitedShare as many
	// calls that are not answered yet.
	awaitedShare = 0.1
)

// curve records how quickly a function's replicas answer at each level of concurrency. Its methods find the knee, which
// is the lowest level at which callers feel the load. They return 0 if no such level is known. A level
// changes only with its own calls, so an overload is remembered for as long as the scaler avoids it.
type curve struct {
	// waits, tokens and late are decaying sums of the same totals, indexed by model.Level. Each decays at its own pace.
	waits, tokens, late []model.LevelTotals
}

// add records new totals.
func (c *curve) add(levels []model.LevelTotals) {
	c.waits = addLevels(c.waits, 1, levels)
	c.tokens = addLevels(c.tokens, 1, levels)
	c.late = addLevels(c.late, 1, levels)
	for level := range c.waits {
		// The longest calls of a batch are answered last, so a memory of under a few batches could hold only those.
		calls := levelCalls + 3*model.MostCallsAt(level)
		scale(&c.waits[level], calls/max(c.waits[level].Timed, calls))
		scale(&c.tokens[level], levelTokens/max(c.tokens[level].Tokens, levelTokens))
		scale(&c.late[level], levelLateCalls/max(c.late[level].Timed, levelLateCalls))
	}
}

// queueKnee finds the level from which calls wait markedly longer for their reply to begin. A long prompt or a long
// reply is slow at any level, and so does not make a knee. awaited has the calls whose reply has not begun.
func (c *curve) queueKnee(awaited []model.LevelTotals) int {
	var (
		waits, open [model.LevelCount]model.LevelTotals
		// below has the complete levels under the present one. light is what below was when it was most surely quick.
		below, light model.LevelTotals
		lightBound   = math.Inf(1)
	)
	copy(waits[:], c.waits)
	copy(open[:], awaited)
	var complete [model.LevelCount]bool
	for level, t := range waits {
		complete[level] = open[level].Timed <= awaitedShare*t.Timed
		// The awaited calls count where they already show that a level is slower than its answered calls were.
		if typicalWait(open[level]) > typicalWait(t) {
			waits[level] = t.Plus(1, open[level])
		}
	}
	for level, t := range waits {
		if t.Timed >= minLevelCalls && light.Timed > 0 && startsQueueing(waits[level:], light) {
			return level
		}
		if complete[level] {
			below = below.Plus(1, t)
		}
		if below.Timed >= minLevelCalls && boundOnWait(below, minStandardErrors) < lightBound {
			light, lightBound = below, boundOnWait(below, minStandardErrors)
		}
	}
	return 0
}

// startsQueueing reports whether the first of these levels is markedly slower than the light load, because of its calls'
// number and not by chance.
func startsQueueing(levels []model.LevelTotals, light model.LevelTotals) bool {
	first, usual := levels[0], boundOnWait(light, 1)
	if boundOnWait(first, -1) <= max(queueFactor*usual, usual+queueSeconds) {
		return false
	}
	slowest := slowestOf(levels[1:])
	if slowest.Timed == 0 {
		return surelySlower(sum(levels), light)
	}
	return typicalWait(slowest) > risesBy*typicalWait(first) && (surelySlower(slowest, light) || surelySlower(sum(levels), light))
}

// tokenKnee finds the level from which tokens come markedly more slowly.
func (c *curve) tokenKnee() int {
	quickest := math.Inf(1)
	for level, t := range c.tokens {
		if t.Tokens < minLevelTokens {
			continue
		}
		gap := t.TokenSeconds / t.Tokens
		above := sum(c.tokens[min(level+2, len(c.tokens)):])
		rises := above.Tokens < minLevelTokens || above.TokenSeconds/above.Tokens > tokensRiseBy*gap
		if gap > max(slowTokenFactor*quickest, slowTokenSeconds) && rises {
			return level
		}
		quickest = min(quickest, gap)
	}
	return 0
}

// needsLighterTokens reports whether tokens are slow at a level, and none has been timed at half its calls or fewer.
// That happens when a fixed set of callers starts all at once.
func (c *curve) needsLighterTokens(level int) bool {
	if level < 2 || level >= len(c.tokens) {
		return false
	}
	t := c.tokens[level]
	return t.Tokens >= levelTokens/2 && t.TokenSeconds > slowTokenSeconds*t.Tokens && sum(c.tokens[:level-1]).Tokens < minLevelTokens
}

// expectedLate returns how many of the calls that were sent at each level will be late, going by that level's record.
func (c *curve) expectedLate(sent levelCounts) (late float64) {
	for level, record := range c.late {
		if record.Timed > 0 {
			late += sent[level] * record.Late / record.Timed
		}
	}
	return late
}

// lateKnee finds the level from which too many calls miss a latency target that the calls below that level meet.
func (c *curve) lateKnee() int {
	const standardErrors = 3
	var below model.LevelTotals
	for level, t := range c.late {
		if below.Timed >= minLevelCalls && t.Late > lateShare*t.Timed+0.5 && below.Late <= lateShare*below.Timed+1 {
			above := sum(c.late[level:])
			share := (above.Late + below.Late) / (above.Timed + below.Timed)
			stdErr := math.Sqrt(share * (1 - share) * (1/above.Timed + 1/below.Timed))
			if above.Late/above.Timed-below.Late/below.Timed > standardErrors*stdErr {
				return level
			}
		}
		below = below.Plus(1, t)
	}
	return 0
}

// lightWait returns the typical seconds until a reply begins under a light load.
func (c *curve) lightWait() float64 { return typicalWait(lowerHalf(c.waits)) }

// lateUnderLightLoad reports whether too many calls miss the latency target even under a light load.
func (c *curve) lateUnderLightLoad() bool {
	light := lowerHalf(c.late)
	return light.Late > lateShare*light.Timed
}
