package autoscale

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// reading is one function's load during one tick, added up over all routers.
type reading struct {
	// Totals cover this tick alone.
	model.Totals
	// levels cover this tick alone too. They are indexed by model.Level.
	levels []model.LevelTotals
	// awaited has the calls whose reply has not begun, with their waits so far.
	awaited []model.LevelTotals
	// streaming counts the calls whose reply has begun and has not ended.
	streaming float64
	// waiting and inflight count the calls that are now in the routers' queues and on the replicas.
	waiting, inflight int
	// fewestCalls is the number of calls on the emptiest replica that works, by the router that knows of the most.
	fewestCalls int
	// overdue counts the calls that are already late and still unanswered.
	overdue int
	// slots is how many calls a replica takes at once, or 0 if there is no limit.
	slots int
	// flagged counts the replicas that any router has flagged as suspect or timed out.
	flagged int
	// routerMissing says that a router did not report, so part of the load is unknown.
	routerMissing bool
}

// meter turns the routers' running totals into one reading for each tick.
type meter struct {
	// routers is keyed by the epoch of each router's load.
	routers map[uint64]routerState
}

// routerState is what a meter remembers of one router.
type routerState struct {
	// last is the running totals in the router's latest report.
	last model.Totals
	// perSecond is the growth of the totals between the router's last two reports, by the router's own clock. It is
	// assumed to continue until the next report, so that a late report does not look like a burst.
	perSecond model.Totals
	// levels is the running totals by level of concurrency in the router's latest report.
	levels []model.LevelTotals
}

// read returns the load during a tick of the given length in seconds. ready is the number of ready replicas.
func (m *meter) read(loads []model.Load, ready int, seconds float64) reading {
	var (
		r       reading
		flagged = map[string]bool{}
		// idleShare is the share of the replicas' time in which no router had a call on them. It is estimated as if the
		// routers chose replicas independently.
		idleShare = 1.0
		// mostBusy is the highest average number of busy replicas that any one router has seen.
		mostBusy float64
		// sharedBusy is the number of busy replicas as routers that know each other's calls count it. Such routers pick
		// different idle replicas, so their time adds up.
		sharedBusy float64
		allShare   = true
		replicas   = float64(max(ready, 1))
	)
	if m.routers == nil {
		m.routers = map[uint64]routerState{}
	}
	maps.DeleteFunc(m.routers, func(epoch uint64, _ routerState) bool {
		return !slices.ContainsFunc(loads, func(l model.Load) bool { return l.Epoch == epoch })
	})
	for _, load := range loads {
		r.routerMissing = r.routerMissing || load.RouterUnreachable
		if load.Epoch == 0 {
			continue
		}
		router, known := m.routers[load.Epoch]
		// What a router counted long before its first report here says nothing about the present load.
		if !known && load.Seconds > 4*Tick.Seconds() {
			router.last = load.Totals
			router.levels = load.Levels
		}
		r.levels = addLevels(addLevels(r.levels, 1, load.Levels), -1, router.levels)
		if growth := load.Plus(-1, router.last); growth.Seconds > 0 {
			if !known {
				growth.Seconds = max(growth.Seconds, seconds)
			}
			router = routerState{last: load.Totals, perSecond: model.Totals{}.Plus(1/growth.Seconds, growth)}
		}
		router.levels = load.Levels
		m.routers[load.Epoch] = router
		r.Totals = r.Plus(seconds, router.perSecond)
		idleShare *= max(1-router.perSecond.BusySeconds/replicas, 0)
		mostBusy = max(mostBusy, router.perSecond.BusySeconds)
		sharedBusy += router.perSecond.BusySeconds - load.BusyForOthers
		allShare = allShare && load.Shares
		r.awaited = addLevels(r.awaited, 1, load.Awaited)
		// A router of an earlier release reports no levels, and so does not say which calls are awaited.
		if len(load.Levels) > 0 {
			r.streaming += float64(load.Inflight-load.Silent) - sum(load.Awaited).Timed
		}
		r.waiting += load.Waiting
		r.inflight += load.Inflight
		r.fewestCalls = max(r.fewestCalls, load.FewestCalls)
		r.overdue += load.Overdue
		r.slots = max(r.slots, load.Slots)
		for _, id := range load.Flagged {
			flagged[id] = true
		}
	}
	r.Seconds = seconds
	r.BusySeconds = seconds * max(replicas*(1-idleShare), mostBusy)
	if allShare && mostBusy > 0 {
		r.BusySeconds = seconds * max(min(sharedBusy, replicas), mostBusy)
	}
	r.flagged = len(flagged)
	return r
}
