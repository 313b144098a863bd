package autoscale

import (
	"math"
	"sort"
)

// arrivals records how many calls have arrived over time, and estimates the current and the future rate from that.
// Times are seconds on the scaler's clock. The methods take a unit, which is the shortest window that a rate is
// measured over: one tick, or one call's duration if that is longer.
type arrivals struct {
	// samples has the running count of calls after each tick that changed the count, oldest first.
	samples []countSample
	// countBefore is the running count before the first sample.
	countBefore float64
	// lastRate is the rate that was last returned.
	lastRate float64
}

// countSample is the running count of calls at one time.
type countSample struct{ at, count float64 }

const (
	// longestWindow is the longest window that a rate is measured over, in units. The windows are 1, 2, 4 and so on
	// units long.
	longestWindow = 64
	// maxDeviations is how many standard deviations a shorter window's count may lie from a longer window's rate before
	// the longer window is rejected.
	maxDeviations = 4.5
	// A trend is a straight line fitted to the counts in trendBins consecutive bins. Each bin is trendUnits units wide,
	// or half of that.
	trendBins, trendUnits = 12, 8
	// A trend counts only if its slope is over minSlopeErrors standard errors, and its chi-squared misfit to the bins
	// is at most maxMisfit, which is about what chance would cause.
	minSlopeErrors, maxMisfit = 3.5, 35
)

// add records the calls of one tick, and drops the samples that are too old to matter.
func (a *arrivals) add(now, calls, unit float64) {
	if calls > 0 {
		a.samples = append(a.samples, countSample{at: now, count: a.countAt(now) + calls})
	}
	for len(a.samples) > 0 && a.samples[0].at < now-trendBins*trendUnits*unit {
		a.countBefore = a.samples[0].count
		a.samples = a.samples[1:]
	}
}

// countAt returns the running count of calls at the tick that is nearest to the given time.
func (a *arrivals) countAt(at float64) float64 {
	if i := sort.Search(len(a.samples), func(i int) bool { return a.samples[i].at > at+Tick.Seconds()/2 }); i > 0 {
		return a.samples[i-1].count
	}
	return a.countBefore
}

// rate returns the current calls per second. The result never rises in a tick without a call. It otherwise would, once
// a long window has too few calls left to show that calls have stopped.
func (a *arrivals) rate(now, unit float64) float64 {
	if len(a.samples) == 0 {
		a.lastRate = 0
	} else if rate := a.rateOverWindows(now, unit); rate < a.lastRate || a.samples[len(a.samples)-1].at == now {
		a.lastRate = rate
	}
	return a.lastRate
}

// rateOverWindows returns the calls per second over the longest window that all shorter windows agree with. A steady
// rate is therefore measured precisely, and a jump is followed within a tick or two.
func (a *arrivals) rateOverWindows(now, unit float64) float64 {
	type windowCount struct{ seconds, calls float64 }
	var shorter []windowCount
	rate := 0.0
	total := a.countAt(now)
	for window := unit; window <= longestWindow*unit; window *= 2 {
		calls := total - a.countAt(now-window)
		// The scaler's clock starts when the scaler first sees the function. The time before that is unknown, and must
		// not count as time without calls.
		span := max(min(window, now), unit)
		for _, s := range shorter {
			expected := calls / span * s.seconds
			if math.Abs(s.calls-expected) > maxDeviations*math.Sqrt(expected+1) {
				return rate
			}
		}
		rate = calls / span
		shorter = append(shorter, windowCount{seconds: span, calls: calls})
	}
	return rate
}

// forecast returns the rate that is expected ahead seconds from now if the rate has been rising steadily, and otherwise
// 0. A sudden jump does not count as a steady rise.
func (a *arrivals) forecast(now, unit, ahead float64) float64 {
	return max(a.extrapolate(now, trendUnits*unit, ahead), a.extrapolate(now, trendUnits*unit/2, ahead))
}

// extrapolate fits a line to the counts in bins of the given width, and returns the line's rate ahead seconds from now.
// It returns 0 unless the line clearly rises and fits well.
func (a *arrivals) extrapolate(now, width, ahead float64) float64 {
	if now < trendBins*width {
		return 0
	}
	const middle = (trendBins - 1) / 2.0
	var (
		bins              [trendBins]float64
		mean, slope, norm float64
	)
	for i := range bins {
		end := now - float64(trendBins-1-i)*width
		x := float64(i) - middle
		bins[i] = a.countAt(end) - a.countAt(end-width)
		mean += bins[i] / trendBins
		slope += x * bins[i]
		norm += x * x
	}
	slope /= norm
	misfit := 0.0
	for i, calls := range bins {
		misfit += math.Pow(calls-mean-slope*(float64(i)-middle), 2) / (mean + 1)
	}
	if slope <= minSlopeErrors*math.Sqrt((mean+1)/norm) || misfit > maxMisfit {
		return 0
	}
	return (mean + slope*(trendBins/2+ahead/width)) / width
}
