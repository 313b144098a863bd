package autoscale

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
)

// levelCounts has a number of calls for each level of concurrency.
type levelCounts [model.LevelCount]float64

// from returns the number of calls at a level and above.
func (c *levelCounts) from(level int) (calls float64) {
	for _, count := range c[level:] {
		calls += count
	}
	return calls
}

// addLevels adds factor × addends to sums, level by level, and returns sums.
func addLevels(sums []model.LevelTotals, factor float64, addends []model.LevelTotals) []model.LevelTotals {
	for level, addend := range addends[:min(len(addends), model.LevelCount)] {
		if level == len(sums) {
			sums = append(sums, model.LevelTotals{})
		}
		sums[level] = sums[level].Plus(factor, addend)
	}
	return sums
}

// lowerHalf adds up the lowest levels, until those have half of the calls.
func lowerHalf(levels []model.LevelTotals) (lower model.LevelTotals) {
	half := sum(levels).Timed / 2
	for _, t := range levels {
		if lower.Timed < half {
			lower = lower.Plus(1, t)
		}
	}
	return lower
}

func sum(levels []model.LevelTotals) (total model.LevelTotals) {
	for _, t := range levels {
		total = total.Plus(1, t)
	}
	return total
}

func scale(t *model.LevelTotals, factor float64) { *t = model.LevelTotals{}.Plus(factor, *t) }

// boundOnWait returns typicalWait plus a number of standard errors.
func boundOnWait(t model.LevelTotals, standardErrors float64) float64 {
	return typicalWait(t) * math.Exp(standardErrors*math.Sqrt(logVariance(t)/t.Timed))
}

// typicalWait returns the geometric mean of the seconds until a reply begins, or 0 if there are no calls.
func typicalWait(t model.LevelTotals) float64 {
	if t.Timed == 0 {
		return 0
	}
	return math.Exp(t.LogWait / t.Timed)
}

// logVariance returns the variance of the logarithms of the waits. A few calls may be alike by chance, so the variance
// starts from a guess that counts as two calls.
func logVariance(t model.LevelTotals) float64 {
	const guess, guessCalls = 0.5, 2
	return (t.LogWaitSquared - t.LogWait*t.LogWait/t.Timed + guess*guessCalls) / (t.Timed - 1 + guessCalls)
}

// surelySlower reports whether the calls of a waited longer than those of b, by more than chance explains.
func surelySlower(a, b model.LevelTotals) bool {
	stdErr := math.Sqrt(logVariance(a)/a.Timed + logVariance(b)/b.Timed)
	return a.LogWait/a.Timed-b.LogWait/b.Timed > minStandardErrors*stdErr
}

// slowestOf returns the slowest of the levels that have enough calls, or zero totals if none has.
func slowestOf(levels []model.LevelTotals) (slowest model.LevelTotals) {
	for _, t := range levels {
		if t.Timed >= minLevelCalls && typicalWait(t) > typicalWait(slowest) {
			slowest = t
		}
	}
	return slowest
}
