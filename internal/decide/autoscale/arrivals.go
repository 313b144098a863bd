package autoscale

import (
	"math"
	"sort"
)

// arrivals is the count of calls over time, and the rate that follows from it. Times are seconds on the scaler's clock.
type arrivals struct {
	// marks has the running count after each tick that changed it.
	marks []mark
	// before is the count before the first mark.
	before float64
	// last is the last rate that was given.
	last float64
}

type mark struct{ at, count float64 }

const (
	// A rate is judged over windows of one unit, two, four and so on up to this many. A unit is a tick or a call's time.
	longestWindow = 64
	// A window is believed unless a shorter one lies this many standard deviations from it.
	surprise = 4.5
	// A trend is a line through this many stretches of so many units, or of half as many.
	trendBins, trendUnits = 12, 8
	// It is believed where it rises by this many standard errors, and misses the stretches by no more than chance would.
	trendSurprise, trendMisfit = 3.5, 35
)

func (a *arrivals) add(now, calls, unit float64) {
	if calls > 0 {
		a.marks = append(a.marks, mark{at: now, count: a.countAt(now) + calls})
	}
	for len(a.marks) > 0 && a.marks[0].at < now-trendBins*trendUnits*unit {
		a.before, a.marks = a.marks[0].count, a.marks[1:]
	}
}

// countAt rounds to the nearest tick.
func (a *arrivals) countAt(at float64) float64 {
	if i := sort.Search(len(a.marks), func(i int) bool { return a.marks[i].at > at+Tick.Seconds()/2 }); i > 0 {
		return a.marks[i-1].count
	}
	return a.before
}

// rate gives the calls per second over the longest window that all shorter ones agree with.
// So a steady rate is known closely, and a jump is followed within a tick or two.
// It never rises without a call, as it would once a long window holds too few to tell that they have stopped.
func (a *arrivals) rate(now, unit float64) float64 {
	if len(a.marks) == 0 {
		a.last = 0
	} else if rate := a.overWindows(now, unit); rate < a.last || a.marks[len(a.marks)-1].at == now {
		a.last = rate
	}
	return a.last
}

func (a *arrivals) overWindows(now, unit float64) float64 {
	var shorter []mark
	rate, total := 0.0, a.countAt(now)
	for window := unit; window <= longestWindow*unit; window *= 2 {
		calls := total - a.countAt(now-window)
		// The scaler's clock starts when it first sees the function. What came before is unknown, and not none.
		span := max(min(window, now), unit)
		for _, s := range shorter {
			if expected := calls / span * s.at; math.Abs(s.count-expected) > surprise*math.Sqrt(expected+1) {
				return rate
			}
		}
		rate, shorter = calls/span, append(shorter, mark{at: span, count: calls})
	}
	return rate
}

// forecast gives the rate that many seconds ahead where it has been rising steadily, and else 0. A jump is no trend.
func (a *arrivals) forecast(now, unit, ahead float64) float64 {
	return max(a.trend(now, trendUnits*unit, ahead), a.trend(now, trendUnits*unit/2, ahead))
}

func (a *arrivals) trend(now, width, ahead float64) float64 {
	if now < trendBins*width {
		return 0
	}
	const middle = (trendBins - 1) / 2.0
	var (
		bins              [trendBins]float64
		mean, slope, norm float64
	)
	for i := range bins {
		end, x := now-float64(trendBins-1-i)*width, float64(i)-middle
		bins[i] = a.countAt(end) - a.countAt(end-width)
		mean, slope, norm = mean+bins[i]/trendBins, slope+x*bins[i], norm+x*x
	}
	slope /= norm
	misfit := 0.0
	for i, calls := range bins {
		misfit += math.Pow(calls-mean-slope*(float64(i)-middle), 2) / (mean + 1)
	}
	if slope <= trendSurprise*math.Sqrt((mean+1)/norm) || misfit > trendMisfit {
		return 0
	}
	return (mean + slope*(trendBins/2+ahead/width)) / width
}
