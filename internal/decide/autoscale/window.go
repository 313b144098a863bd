package autoscale

import (
	"math"
	"slices"
)

const (
	// A count that is needed again within this many seconds was given back too soon.
	soonAgain = 150
	// The window is then twice that gap, for this many seconds.
	longerFor = 30 * 60
	// A window that holds few calls follows their chance. So it lasts this many calls' time, up to this many seconds.
	windowCalls, longestForCalls = 300, 300
)

// window holds a count up for as long as it has lately been needed.
type window struct {
	// held has the needs of the past that are higher than all since, oldest first.
	held []heldNeed
	// shrunkAt is when the count last fell, and neededAt when what it gave back was last needed; 0 once it has grown since.
	shrunkAt, neededAt float64
	// longer is the window that load which keeps coming back has earned, until longerUntil.
	longer, longerUntil float64
}

type heldNeed struct{ at, replicas float64 }

// count gives the count for a need. It grows at once, and shrinks to the most that was needed within the window.
func (w *window) count(now float64, f Function, callTime, needed float64, least int) int {
	length := f.DownWindow.Seconds()
	if !f.FixedWindow {
		length = max(length, min(windowCalls*callTime, longestForCalls))
	}
	if now < w.longerUntil && !f.FixedWindow {
		length = max(length, w.longer)
	}
	for len(w.held) > 0 && w.held[len(w.held)-1].replicas <= needed {
		w.held = w.held[:len(w.held)-1]
	}
	w.held = append(w.held, heldNeed{at: now, replicas: needed})
	w.held = slices.DeleteFunc(w.held, func(h heldNeed) bool { return now-h.at > length })

	// A need that hovers about a whole number must not make the count follow it up and down,
	// and one that ebbs takes it down in a few steps.
	const rounding, clearly, steps = 1e-6, 0.3, 3
	most := w.held[0].replicas
	switch fewer := max(int(math.Ceil(most+min(clearly, most/10))), least); {
	case needed > float64(f.Replicas)+rounding:
		if gap := now - w.neededAt; w.neededAt > 0 && gap < soonAgain {
			w.longer, w.longerUntil = max(length, 2*gap), now+longerFor
		}
		w.neededAt = 0
		return int(math.Ceil(needed - rounding))
	case fewer < f.Replicas && f.Starting == 0 && now-w.shrunkAt >= f.DownWindow.Seconds()/steps:
		w.shrunkAt, w.neededAt = now, now-length
		return fewer
	}
	return f.Replicas
}
