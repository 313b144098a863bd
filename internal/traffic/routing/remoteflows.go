package routing

import (
	"cmp"
	"slices"
)

// This file tells the other routers of this router's flows, and adds theirs to its own. Its callers hold the pool's lock.

// remoteFlow is one key's calls at all other routers.
type remoteFlow struct {
	// reported says that some report names the key.
	reported bool
	inflight int
	due      int64
	// waiting has the oldest call first.
	waiting []remoteWaiter
}

// remoteWaiter is a call in another router's queue.
type remoteWaiter struct {
	arrived int64
	// winsTies says that the other router's name sorts before this router's.
	winsTies bool
}

// isBefore reports whether the call goes before a call of the same key that came to this router at that time.
func (w remoteWaiter) isBefore(arrived int64) bool {
	return w.arrived < arrived || w.arrived == arrived && w.winsTies
}

// remoteClass is one priority's calls at all other routers.
type remoteClass struct {
	waiting, inflight, unlistedKeys int
	lastGrant                       int64
}

// reportFlows adds the keys and priorities of this router's calls to a report. They matter only while calls wait at some router.
func (p *pool) reportFlows(report *FunctionReport) {
	s := &p.flows
	if !s.hasKeys() || len(p.queue)+len(p.claims) == 0 && !p.anyRemoteCallWaits() {
		return
	}
	nextCalls := map[*flow][]int64{}
	order := p.walkQueue()
	for w := order.next(); w != nil && order.position < maxReportedWaiters; w = order.next() {
		nextCalls[w.flow] = append(nextCalls[w.flow], w.arrived.UnixNano())
	}
	for _, c := range s.classes {
		entry := PriorityReport{Priority: c.priority, LastGrant: c.lastGrant}
		for _, f := range c.flows {
			switch {
			case !f.hasLocalCalls():
			case f.inflight > 0 || f.remote.reported || nextCalls[f] != nil:
				entry.Keys = append(entry.Keys, KeyReport{ID: f.key, Calls: f.inflight, Due: f.due, Waiting: nextCalls[f]})
			default:
				entry.UnlistedKeys++
			}
		}
		report.Priorities = append(report.Priorities, entry)
	}
	report.Grants = slices.Clone(s.grants[max(len(s.grants)-longestRun, 0):])
}

func (p *pool) anyRemoteCallWaits() bool {
	for _, report := range p.remote {
		if len(report.Waiting)+len(report.Claiming) > 0 {
			return true
		}
	}
	return false
}

// recountRemoteFlows adds up the other routers' flows again.
func (p *pool) recountRemoteFlows() {
	s := &p.flows
	earlier := s.reported
	s.reported = nil
	for _, f := range earlier {
		f.remote = remoteFlow{}
	}
	for _, c := range s.classes {
		c.remote = remoteClass{}
	}
	for from, report := range p.remote {
		for _, entry := range report.Priorities {
			s.addRemoteClass(entry, from < p.links.name())
		}
		// This router's next grant must count as later than these, even if the other router's clock is ahead.
		for _, g := range report.Grants {
			if g.At < farFuture {
				s.lastGrant = max(s.lastGrant, g.At)
			}
		}
	}
	if len(p.remote) > 1 {
		for _, f := range s.reported {
			slices.SortFunc(f.remote.waiting, func(a, b remoteWaiter) int { return cmp.Compare(a.rank(), b.rank()) })
		}
	}
	for _, f := range earlier {
		s.dropIfIdle(f)
	}
}

// rank sorts calls by arrival, and those that win ties first.
func (w remoteWaiter) rank() uint64 {
	if w.winsTies {
		return 2 * uint64(w.arrived)
	}
	return 2*uint64(w.arrived) + 1
}

func (s *flowSet) addRemoteClass(entry PriorityReport, winsTies bool) {
	for _, key := range entry.Keys {
		f := s.findOrAdd(flowID{key: key.ID, priority: entry.Priority})
		if !f.remote.reported {
			f.remote.reported = true
			s.reported = append(s.reported, f)
		}
		calls := max(key.Calls, 0)
		f.remote.inflight += calls
		f.remote.due = max(f.remote.due, key.Due)
		for _, arrived := range key.Waiting {
			f.remote.waiting = append(f.remote.waiting, remoteWaiter{arrived: arrived, winsTies: winsTies})
		}
		f.class.remote.inflight += calls
		f.class.remote.waiting += len(key.Waiting)
	}
	if position, found := s.classPosition(entry.Priority); found {
		remote := &s.classes[position].remote
		remote.unlistedKeys += max(entry.UnlistedKeys, 0)
		remote.lastGrant = max(remote.lastGrant, entry.LastGrant)
	}
}
