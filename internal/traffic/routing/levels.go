package routing

import (
	"math"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

// levels has totals for each level of concurrency. It is indexed by model.Level, and grows on demand.
type levels []model.LevelTotals

// at returns the totals for a replica that has this many calls.
func (ls *levels) at(calls int) *model.LevelTotals {
	level := model.Level(calls)
	for len(*ls) <= level {
		*ls = append(*ls, model.LevelTotals{})
	}
	return &(*ls)[level]
}

// addWait counts the seconds for which a call has waited on its replica for its reply to begin.
func (ls *levels) addWait(l *Lease, seconds float64, lateAfter time.Duration) {
	level := ls.at(l.callsAhead + 1)
	logWait := math.Log(max(seconds, shortestSeconds))
	level.Timed++
	level.LogWait += logWait
	level.LogWaitSquared += logWait * logWait
	if lateAfter > 0 && seconds > lateAfter.Seconds() {
		level.Late++
	}
	if l.firstChunk != nil && len(l.replica.calls) > 0 && l.replica.calls[0] != l {
		level.Overtook++
	}
}

// recordTokens counts tokens that came after the first chunk of their reply.
func (c *loadCounters) recordTokens(l *Lease, tokens int, waited time.Duration) {
	level := c.levels.at(l.replica.inflight())
	level.Tokens += float64(tokens)
	level.TokenSeconds += waited.Seconds()
}

// awaited returns how long the calls whose reply has not begun have waited so far.
func (p *pool) awaited(now time.Time) (awaited levels) {
	for _, r := range p.known {
		for _, l := range r.calls {
			if l.firstChunk == nil {
				awaited.addWait(l, l.awaitedFor(now).Seconds(), p.settings.LateAfter)
			}
		}
	}
	return awaited
}

// fewestCalls returns the number of calls on the emptiest ready replica that is not timed out. If all are timed out, it
// returns the number of this router's calls.
func (p *pool) fewestCalls(now time.Time) int {
	fewest := -1
	for _, r := range p.ready {
		if !p.timedOut(r, now) && (fewest < 0 || r.inflight() < fewest) {
			fewest = r.inflight()
		}
	}
	if fewest < 0 {
		return p.counters.inflight
	}
	return fewest
}
