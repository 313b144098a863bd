package autoscale

import (
	"maps"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model"
)

// reading is one tick of all routers together.
type reading struct {
	// Totals are those of the tick alone.
	model.Totals
	waiting, inflight, overdue, slots int
	// flagged counts the replicas that any router has flagged.
	flagged int
	unheard bool
}

// meter turns the routers' running totals into readings.
type meter struct{ routers map[uint64]router }

type router struct {
	last model.Totals
	// perSecond is by the router's own clock, and stands until it is heard again, so a late report looks like no burst.
	perSecond model.Totals
}

func (m *meter) read(loads []model.Load, ready int, seconds float64) reading {
	var (
		r       reading
		flagged = map[string]bool{}
		// idle is the share of the replicas' time in which no router had a call on them.
		idle, replicas = 1.0, float64(max(ready, 1))
		mostBusy       float64
	)
	if m.routers == nil {
		m.routers = map[uint64]router{}
	}
	maps.DeleteFunc(m.routers, func(epoch uint64, _ router) bool {
		return !slices.ContainsFunc(loads, func(l model.Load) bool { return l.Epoch == epoch })
	})
	for _, load := range loads {
		if r.unheard = r.unheard || load.Unheard; load.Epoch == 0 {
			continue
		}
		one, known := m.routers[load.Epoch]
		// What a router saw long before we first heard of it says nothing about now.
		if !known && load.Seconds > 4*Tick.Seconds() {
			one.last = load.Totals
		}
		if since := load.Plus(-1, one.last); since.Seconds > 0 {
			if !known {
				since.Seconds = max(since.Seconds, seconds)
			}
			one = router{last: load.Totals, perSecond: model.Totals{}.Plus(1/since.Seconds, since)}
		}
		m.routers[load.Epoch] = one
		r.Totals = r.Plus(seconds, one.perSecond)
		idle, mostBusy = idle*max(1-one.perSecond.BusySeconds/replicas, 0), max(mostBusy, one.perSecond.BusySeconds)
		r.waiting, r.inflight, r.overdue, r.slots = r.waiting+load.Waiting, r.inflight+load.Inflight, r.overdue+load.Overdue, max(r.slots, load.Slots)
		for _, id := range load.Flagged {
			flagged[id] = true
		}
	}
	r.Seconds, r.BusySeconds, r.flagged = seconds, seconds*max(replicas*(1-idle), mostBusy), len(flagged)
	return r
}
