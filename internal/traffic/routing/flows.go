package routing

import (
	"cmp"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// This file keeps a function's calls by key and by priority, and order.go works out from that which call is next. A key is
// remembered only while some router has a call of it. Times are in Unix nanoseconds, because routers exchange them.

// flowID tells a function's flows apart. The zero value stands for the calls without a key.
type flowID struct {
	key      string
	priority int
}

// flow is one key's calls to one function.
type flow struct {
	key   string
	class *class
	// index is the flow's position among the flows of its class.
	index int
	// first and last are the ends of the list of the key's calls in this router's queue, oldest first.
	first, last *waiter
	// waiting counts those calls, and inflight the key's calls that this router has on replicas, claims included.
	waiting, inflight int
	// due is when the other keys of the class will have had as much of the replicas' time as this key. See charge.
	due    int64
	remote remoteFlow
	cursor flowCursor
}

func (f *flow) hasLocalCalls() bool { return f.waiting+f.inflight > 0 }
func (f *flow) isIdle() bool        { return !f.hasLocalCalls() && !f.remote.reported }

// class is the flows that have one priority.
type class struct {
	priority int
	flows    []*flow
	// waiting and inflight are the sums of the flows' counts.
	waiting, inflight int
	// lastGrant is when this router last gave a slot to a call of the class.
	lastGrant int64
	remote    remoteClass
	cursor    classCursor
}

// flowSet has a function's flows. The pool's lock guards it.
type flowSet struct {
	// keyless is the flow of the calls without a key. It is never dropped, so that those calls need no look-up.
	keyless *flow
	keyed   map[flowID]*flow
	// classes has the highest priority first.
	classes []*class
	// reported lists the flows that other routers' reports name.
	reported []*flow
	// grants are this router's latest grants, oldest first. They are recorded only while some call has a key.
	grants []Grant
	// lastGrant is the time of the latest grant that is known, from any router. Each new grant is given a later time.
	lastGrant int64
	// lastEnd is when a call last ended. peak is the highest priority among the calls that ended of late, as of peakAt.
	lastEnd, peakAt time.Time
	peak            int
}

func newFlowSet() flowSet {
	var s flowSet
	s.keyless = s.addFlow(flowID{})
	return s
}

// hasKeys reports whether any router has a call with a key. If none has, calls are served in the order of their arrival.
func (s *flowSet) hasKeys() bool { return len(s.keyed) > 0 }

func flowIDOf(key *apikey.Key) flowID {
	if key == nil {
		return flowID{}
	}
	return flowID{key: key.ID(), priority: key.Priority}
}

// find returns a flow, or nil.
func (s *flowSet) find(id flowID) *flow {
	if id == (flowID{}) {
		return s.keyless
	}
	return s.keyed[id]
}

func (s *flowSet) findOrAdd(id flowID) *flow {
	if f := s.find(id); f != nil {
		return f
	}
	if s.keyed == nil {
		s.keyed = map[flowID]*flow{}
	}
	f := s.addFlow(id)
	s.keyed[id] = f
	return f
}

func (s *flowSet) classPosition(priority int) (position int, found bool) {
	return slices.BinarySearchFunc(s.classes, priority, func(c *class, priority int) int { return cmp.Compare(priority, c.priority) })
}

func (s *flowSet) addFlow(id flowID) *flow {
	position, found := s.classPosition(id.priority)
	if !found {
		s.classes = slices.Insert(s.classes, position, &class{priority: id.priority})
	}
	c := s.classes[position]
	f := &flow{key: id.key, class: c, index: len(c.flows)}
	c.flows = append(c.flows, f)
	return f
}

// dropIfIdle forgets a key that has no calls left, so that it comes back with neither credit nor debt.
func (s *flowSet) dropIfIdle(f *flow) {
	if !f.isIdle() {
		return
	}
	if f == s.keyless {
		f.due = 0
		return
	}
	c := f.class
	delete(s.keyed, flowID{key: f.key, priority: c.priority})
	last := len(c.flows) - 1
	c.Swap(f.index, last)
	c.flows = slices.Delete(c.flows, last, last+1)
	if last == 0 {
		position, _ := s.classPosition(c.priority)
		s.classes = slices.Delete(s.classes, position, position+1)
	}
}

// addWaiter puts a waiter among its key's calls, by its arrival.
func (s *flowSet) addWaiter(w *waiter) {
	f := s.findOrAdd(flowIDOf(w.key))
	f.waiting++
	f.class.waiting++
	w.flow, w.older, w.newer = f, f.last, nil
	for w.older != nil && w.older.arrived.After(w.arrived) {
		w.older, w.newer = w.older.older, w.older
	}
	f.link(w.older, w)
	f.link(w, w.newer)
}

func (s *flowSet) removeWaiter(w *waiter) {
	f := w.flow
	f.waiting--
	f.class.waiting--
	f.link(w.older, w.newer)
	w.flow, w.older, w.newer = nil, nil, nil
	s.dropIfIdle(f)
}

// link makes two waiters neighbours. A nil waiter stands for an end of the list.
func (f *flow) link(older, newer *waiter) {
	if older == nil {
		f.first = newer
	} else {
		older.newer = newer
	}
	if newer == nil {
		f.last = older
	} else {
		newer.older = older
	}
}

// slotUse is what a lease counts for among the flows.
type slotUse struct {
	flow *flow
	// grantedAt identifies the lease's grant. It is 0 once the grant has been charged or taken back.
	grantedAt int64
	// exempt says that the call needs none of a model server's slots, and so costs its key and its priority no turn.
	exempt bool
}

// grant counts a call that has been given a replica.
func (s *flowSet) grant(key *apikey.Key, exempt bool, now time.Time) slotUse {
	f := s.findOrAdd(flowIDOf(key))
	f.inflight++
	f.class.inflight++
	s.lastGrant = max(s.lastGrant+1, now.UnixNano())
	if exempt {
		return slotUse{flow: f, grantedAt: s.lastGrant, exempt: true}
	}
	f.class.lastGrant = s.lastGrant
	if s.hasKeys() {
		// More grants are kept than are needed, as some may be taken back.
		if len(s.grants) == 2*longestRun {
			s.grants = slices.Delete(s.grants, 0, 1)
		}
		s.grants = append(s.grants, Grant{At: s.lastGrant, Priority: f.class.priority})
	}
	return slotUse{flow: f, grantedAt: s.lastGrant}
}

// takeBack undoes the grant of a call that did not run, so that the call costs its key and its priority no turn.
func (s *flowSet) takeBack(use *slotUse) {
	if use.grantedAt == 0 {
		return
	}
	s.grants = slices.DeleteFunc(s.grants, func(g Grant) bool { return g.At == use.grantedAt })
	if c := use.flow.class; c.lastGrant == use.grantedAt {
		c.lastGrant = 0
	}
	use.grantedAt = 0
}

// charge moves a key's due time on for a call that has ended, as in the Virtual Clock algorithm. With n keys on s slots, a key's
// share is s/n slots, so a call of length d uses up d×n/s of the key's time. Due times are on the wall clock, and so can be compared
// with arrivals and between routers. A key is never due before the call's end, so it saves up no credit. It never owes more
// than this call, so it runs up no debt by using slots that the others have left free.
func (s *flowSet) charge(use *slotUse, began, now time.Time) {
	if use.grantedAt == 0 {
		return
	}
	use.grantedAt = 0
	f, c := use.flow, use.flow.class
	s.lastEnd = now
	if c.priority >= s.peak || now.Sub(s.peakAt) >= model.PriorityLasts {
		s.peak, s.peakAt = c.priority, now
	}
	if !s.hasKeys() || use.exempt {
		return
	}
	keys := len(c.flows) + c.remote.unlistedKeys
	if c == s.keyless.class && s.keyless.isIdle() {
		keys--
	}
	cost := int64(float64(now.Sub(began)) * float64(keys) / float64(c.inflight+c.remote.inflight))
	due, end := cmp.Or(max(f.due, f.remote.due), began.UnixNano()), now.UnixNano()
	f.due = max(min(due, end)+cost, end, due+1)
}

// release counts a call that has left its slot.
func (s *flowSet) release(use *slotUse) {
	s.takeBack(use)
	f := use.flow
	f.inflight--
	f.class.inflight--
	s.dropIfIdle(f)
}

// addPrioritiesTo describes the priorities of this router's calls in a load.
func (s *flowSet) addPrioritiesTo(load *model.Load, now time.Time) {
	if !s.lastEnd.IsZero() {
		load.SinceServed = max(now.Sub(s.lastEnd), 1)
	}
	hasPriority := now.Sub(s.peakAt) < model.PriorityLasts
	if hasPriority {
		load.Priority = s.peak
	}
	for _, c := range s.classes {
		if c.waiting+c.inflight > 0 && (!hasPriority || c.priority > load.Priority) {
			load.Priority, hasPriority = c.priority, true
		}
		if c.waiting == 0 || !s.hasKeys() {
			continue
		}
		wait := model.PriorityWait{Priority: c.priority}
		for _, f := range c.flows {
			if f.first != nil {
				wait.OldestWait = max(wait.OldestWait, now.Sub(f.first.arrived))
			}
		}
		load.WaitsByPriority = append(load.WaitsByPriority, wait)
	}
}
