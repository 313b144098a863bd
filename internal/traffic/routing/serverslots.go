package routing

import (
	"cmp"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/engine"
)

// A model server accepts any number of calls, and queues those that it has no slot for in the order of their arrival. Priorities
// and fair shares hold only in the router's queue, so a replica is given no more calls than it has slots. The number comes
// from the server's flags, or else from a slotSearch.
//
// Unlike max_inflight, this limit promises the replica nothing: a call too many only waits in the server. So routers keep it
// together by their reports alone, and no call waits for a claim. The callers of this file's functions hold the pool's lock.

// serverSlots is a pool's part of that.
type serverSlots struct {
	// limit is the number in force, or 0 for none.
	limit int
	// keyed says that the function has had a call with a stored key, at any router. Until then, the order of its calls hardly matters.
	keyed bool
	// lifted says that calls go straight to the servers, because the router's queue would have refused some.
	lifted bool
	search slotSearch
}

// slotCall is a lease's part.
type slotCall struct {
	// exempt says that the call is to a path for which the server needs no slot. counted says that it does need one.
	exempt, counted bool
	// The other fields serve the slotSearch. phase is the search's phaseCount when the call was sent.
	phase int
	// earlier is how many calls had clearly reached the replica before this one, and endsBefore is the replica's count of
	// ends at that time.
	earlier    int
	endsBefore uint64
	// streaming says that the reply has shown itself to be a stream of tokens.
	streaming bool
	// firstToken is when the reply's first token came, or zero. begunBefore is how many other replies had begun and not ended by then,
	// and endsAtFirstToken the replica's count of ends.
	firstToken       time.Time
	begunBefore      int
	endsAtFirstToken uint64
}

// occupancy is a replica's part.
type occupancy struct {
	// exempt and streaming count this router's calls in flight that are so marked, and begun those that have had a token.
	exempt, streaming, begun int
	// ownEnds counts this router's calls that have freed a slot, and ends those of all routers.
	ownEnds, ends uint64
	// sent and answered have the times at which all routers' latest calls began, and ended.
	sent, answered recentTimes
}

// slotsTaken counts the calls of all routers that have one of the replica's slots, or wait in the server for one.
func (r *replica) slotsTaken() int { return r.inflight() - r.occupancy.exempt - r.remote.exempt }

// needsSlot reports whether a call to this path and query may run the model. Table.Lease names no path.
func needsSlot(target string) bool { return target == "" || engine.MayRunModel(target) }

// keepsServerSlots reports whether the function is a model server whose user has set no limit.
func (p *pool) keepsServerSlots() bool { return p.settings.ServesModel && p.settings.MaxInflight == 0 }

// callLimit returns the most calls that a replica is given at once, or 0 where there is no limit.
func (p *pool) callLimit() int { return cmp.Or(p.settings.MaxInflight, p.serverSlots.limit) }

// applySlotLimit works out the limit that is in force. Its caller serves the queue afterwards.
func (p *pool) applySlotLimit() {
	s := &p.serverSlots
	if s.keyed && p.keepsServerSlots() {
		// A new version's first replica ends the old search, and may find a whole backlog waiting.
		s.lifted = false
		p.beginSlotSearch()
	}
	limit := p.settings.Slots.Most
	switch {
	case !p.keepsServerSlots() || s.lifted:
		limit = 0
	case p.searchesSlots() && limit > 0:
		limit = min(limit, s.search.widenedLimit())
	case p.searchesSlots():
		limit = s.search.widenedLimit()
	}
	if limit == s.limit {
		return
	}
	s.limit = limit
	for _, r := range p.ready {
		p.reindex(r)
	}
}

// admitToServer notes a new call's key. If the call needs no slot, it returns a replica that the call may go to at once,
// however many calls wait.
func (p *pool) admitToServer(call request, now time.Time) *replica {
	if !p.keepsServerSlots() {
		return nil
	}
	s := &p.serverSlots
	if !s.keyed && call.key != nil && call.key.Name != apikey.FileKeyName {
		s.keyed = true
		p.applySlotLimit()
	}
	if s.limit == 0 || len(p.queue)+len(p.index.full) == 0 || needsSlot(call.target) {
		return nil
	}
	r := p.replicaThatStored(call)
	if r == nil {
		r = p.choosePassive(nil, now)
	}
	if r == nil || now.Before(r.backoffUntil) || r.learnedLimit > 0 {
		return nil // The call is being retried, or a watchdog would refuse it.
	}
	return r
}

// othersWaitForSlots reports whether a free slot of a model server may be due to another router's call.
func (p *pool) othersWaitForSlots() bool {
	if p.serverSlots.limit == 0 {
		return false
	}
	for _, report := range p.remote {
		if len(report.Waiting) > 0 {
			return true
		}
	}
	return false
}

// reviewSlotLimit runs before the queue is served. A server's own queue has no bounds, so where no key is there to be served
// first, the limit is lifted before the router's queue would refuse a call. It returns once the function has been idle.
func (p *pool) reviewSlotLimit(now time.Time) {
	s := &p.serverSlots
	switch {
	case s.lifted:
		s.lifted = p.counters.inflight+len(p.queue) > 0
	case s.limit == 0 || !p.hasUsableReplica():
		return
	case len(p.queue) == 0:
		s.search.lastProgress = now
	case !s.keyed && p.queueIsAtItsLimits(now):
		s.lifted = true
	case p.searchesSlots():
		p.widenIfStalled(now)
	}
	p.applySlotLimit()
}

// queueIsAtItsLimits reports whether the queue is full, or a call has used up half of its time to wait for a free replica.
func (p *pool) queueIsAtItsLimits(now time.Time) bool {
	waited := min(now.Sub(p.queue[0].arrived), now.Sub(p.usableSince))
	return len(p.queue) >= p.limits.MaxWaiting || waited > p.settings.CallTimeout/2
}

// takeSlot counts a call that is about to be added to its replica's calls.
func (p *pool) takeSlot(l *Lease, now time.Time) {
	switch {
	case !p.keepsServerSlots():
	case needsSlot(l.target):
		l.slot.counted = true
		p.slotCallSent(l, now)
	default:
		l.slot.exempt = true
		l.replica.occupancy.exempt++
	}
}

// free undoes takeSlot.
func (u *occupancy) free(l *Lease) {
	if l.slot.exempt {
		u.exempt--
	}
	if l.slot.streaming {
		u.streaming--
	}
	if !l.slot.firstToken.IsZero() {
		u.begun--
	}
	if l.slot.counted {
		u.ownEnds++
		u.ends++
	}
}

// slotsForScaling returns the number of slots that the autoscaler may rely on, or 0 while a search has found none yet.
func (p *pool) slotsForScaling() int {
	s := &p.serverSlots
	if s.limit == 0 || !p.searchesSlots() {
		return s.limit
	}
	return s.search.Found
}

// applySlotReport takes in what another router's report says of slots. earlier has the replicas of its report before.
func (p *pool) applySlotReport(report FunctionReport, earlier map[string]ReplicaReport, now time.Time) {
	if !p.keepsServerSlots() {
		return
	}
	p.adoptSlotSearch(report.SlotSearch, now)
	if report.Keyed && !p.serverSlots.keyed {
		p.serverSlots.keyed = true
		p.applySlotLimit()
	}
	if !p.searchesSlots() {
		return
	}
	for id, entry := range report.Replicas {
		r := p.known[id]
		if r == nil {
			continue
		}
		before, wasReported := earlier[id]
		ends := 0
		if wasReported && entry.Ends > before.Ends {
			ends = int(min(entry.Ends-before.Ends, mostSearchedSlots))
			p.serverSlots.search.noteProgress(now)
		}
		keep := p.serverSlots.search.timesToKeep()
		r.occupancy.ends += uint64(ends)
		r.occupancy.answered.add(now, ends, keep)
		r.occupancy.sent.add(now, entry.Calls-before.Calls+ends, keep)
	}
}
