package autoscale

import (
	"math"
	"slices"
)

const (
	// flapWithin detects flapping. Replicas were given up too soon if the gap between two needs for them is shorter
	// than this many seconds.
	flapWithin = 150
	// extendFor is the seconds for which the scale-down window stays extended after flapping. The extended window is
	// twice the gap between the two needs.
	extendFor = 30 * 60
	// A window with few calls in it would follow their random bunching. So the window lasts at least windowCalls
	// times the duration of a call, up to longestForCalls seconds. A server that batches has many calls at once, so
	// windowBatches times that duration is enough.
	windowCalls, windowBatches, longestForCalls = 300, 12, 300
)

// stabilizer delays scaling down: it keeps the count at the highest need within the scale-down window, like the
// stabilization window of a HorizontalPodAutoscaler. Times are seconds on the scaler's clock.
type stabilizer struct {
	// peaks lists each need within the window that is higher than all later needs, oldest and highest first.
	peaks []pastNeed
	// shrunkAt is when the count last fell.
	shrunkAt float64
	// neededAt is when the replicas that were last given up had last been needed. It is 0 once the count has grown again.
	neededAt float64
	// extendedWindow is the longer window that applies until extendedUntil, because the load keeps coming back.
	extendedWindow, extendedUntil float64
}

// pastNeed is how many replicas were needed at one time.
type pastNeed struct{ at, replicas float64 }

// count returns the number of replicas for the current need. The count grows at once, and shrinks only to the highest
// need within the window, but not below least. Unless the user has fixed the window, it lasts shortestWindow seconds
// or more.
func (s *stabilizer) count(now float64, f Function, shortestWindow, needed float64, least int) int {
	window := f.DownWindow.Seconds()
	if !f.FixedWindow {
		window = max(window, min(shortestWindow, longestForCalls))
	}
	if now < s.extendedUntil && !f.FixedWindow {
		window = max(window, s.extendedWindow)
	}
	for len(s.peaks) > 0 && s.peaks[len(s.peaks)-1].replicas <= needed {
		s.peaks = s.peaks[:len(s.peaks)-1]
	}
	s.peaks = append(s.peaks, pastNeed{at: now, replicas: needed})
	s.peaks = slices.DeleteFunc(s.peaks, func(peak pastNeed) bool { return now-peak.at > window })

	const (
		// rounding keeps a floating-point error from adding a replica.
		rounding = 1e-6
		// hysteresis is how far below a whole number the need must be before the count shrinks to that number.
		// Without it, the count would follow a need that hovers around a whole number up and down.
		hysteresis = 0.3
		// steps is how many times the count may shrink within one window, as a need ebbs.
		steps = 3
	)
	peak := s.peaks[0].replicas
	fewer := max(int(math.Ceil(peak+min(hysteresis, peak/10))), least)
	switch {
	case needed > float64(f.Replicas)+rounding:
		if gap := now - s.neededAt; s.neededAt > 0 && gap < flapWithin {
			s.extendedWindow = max(window, 2*gap)
			s.extendedUntil = now + extendFor
		}
		s.neededAt = 0
		return int(math.Ceil(needed - rounding))
	case fewer < f.Replicas && f.Starting == 0 && now-s.shrunkAt >= f.DownWindow.Seconds()/steps:
		s.shrunkAt = now
		s.neededAt = now - window
		return fewer
	}
	return f.Replicas
}
