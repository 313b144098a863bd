package autoscale

import (
	"math"

	"github.com/faas-slice/faas-slice/internal/model"
)

const (
	// A level's record is compared with new calls once it has establishedCalls calls.
	establishedCalls = 8
	// The comparison remembers about driftCalls calls, and needs minDriftCalls.
	driftCalls, minDriftCalls = 12, 4
)

// drift notices that the calls themselves have become slower to begin, as when prompts get longer. New calls are then slow
// even at levels that are known to be quick. The old records would make the change look like a queue at every higher level.
type drift struct {
	// actual has the recent calls at quick levels. expected has what the records of their levels said of them.
	actual, expected model.LevelTotals
}

// shows adds one tick's calls, and reports whether the records no longer describe the calls. knee is the lowest level that
// is known to be slow, or 0.
func (d *drift) shows(tick, records []model.LevelTotals, knee int) bool {
	// The highest level with a record may be where a queue begins, so it says nothing about the calls themselves.
	quickLevels := 0
	for level, record := range records {
		if record.Timed >= establishedCalls && (knee == 0 || level < knee) {
			quickLevels = level
		}
	}
	for level, calls := range tick[:min(len(tick), quickLevels)] {
		if record := records[level]; calls.Timed > 0 && record.Timed >= establishedCalls {
			keep := math.Exp(-calls.Timed / driftCalls)
			d.actual = calls.Plus(keep, d.actual)
			d.expected = model.LevelTotals{}.Plus(calls.Timed/record.Timed, record).Plus(keep, d.expected)
		}
	}
	if d.actual.Timed < minDriftCalls {
		return false
	}
	usual := typicalWait(d.expected)
	chance := math.Exp(minStandardErrors * math.Sqrt(logVariance(d.expected)/d.actual.Timed))
	return typicalWait(d.actual) > max(queueFactor*chance*usual, usual+queueSeconds/2)
}
