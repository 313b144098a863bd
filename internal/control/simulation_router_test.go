package control_test

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/workload"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// servedModel is one function as the simulation's router sees it. It keeps the counts that package routing keeps.
type servedModel struct {
	workload.Model
	ref    function.Ref
	status function.Status
	// priority is that of all the model's calls. slots is how many calls its replica takes at once, or 0 for any number.
	priority, slots int
	// lastEnd is when a call last ended, or 0.
	lastEnd time.Duration
	// queue has the indexes of the waiting calls.
	queue []int
	// endpoints has the replicas that have been ready, by ID. open is the one that takes calls now, or nil.
	endpoints map[string]*endpoint
	open      *endpoint
	// expectedAt is the last pass after which the function had a ready replica, or the router expected one.
	expectedAt time.Duration

	// totals, popularity and lastActive are as of accruedUntil.
	totals                   model.Totals
	popularity               model.Popularity
	lastActive, accruedUntil time.Duration
}

type endpoint struct {
	// calls has the time at which each call in flight began, the oldest first.
	calls []time.Duration
	// warm says that a call has ended here, and usedAt is when the last one did.
	warm   bool
	usedAt time.Duration
}

// accrue brings the totals up to now. It must run before the queue or the calls in flight change.
func (m *servedModel) accrue(now time.Duration) {
	elapsed := now - m.accruedUntil
	m.accruedUntil = now
	if m.totals.Arrived == 0 {
		return
	}
	present := len(m.queue)
	for _, e := range m.endpoints {
		present += len(e.calls)
		if e.warm && len(e.calls) > 0 {
			m.totals.BusySeconds += elapsed.Seconds()
			m.totals.InflightSeconds += elapsed.Seconds() * float64(len(e.calls))
		}
	}
	if present > 0 {
		m.lastActive = now
	}
	m.totals.Seconds += elapsed.Seconds()
	m.totals.PresentSeconds += elapsed.Seconds() * float64(present)
	m.popularity = m.popularity.After(elapsed)
}

// arrive takes one call, and schedules the next.
func (s *simulation) arrive(call int) {
	if next := call + 1; next < len(s.calls) {
		s.after(s.calls[next].At-s.now, func() { s.arrive(next) })
	}
	m := s.served[s.calls[call].Model]
	m.accrue(s.now)
	m.totals.Arrived++
	m.popularity, m.lastActive = m.popularity.WithCall(), s.now
	if m.hasFreeSlot() {
		s.serve(m, call)
		return
	}
	m.queue = append(m.queue, call)
	if len(m.queue) == 1 {
		s.passIn(passDelay) // The product also runs a pass for each further call, which mostly changes nothing.
	}
}

func (m *servedModel) hasFreeSlot() bool {
	return m.open != nil && (m.slots == 0 || len(m.open.calls) < m.slots)
}

// serveQueue gives the free slots to the waiting calls.
func (s *simulation) serveQueue(m *servedModel) {
	for len(m.queue) > 0 && m.hasFreeSlot() {
		m.accrue(s.now)
		s.serve(m, m.queue[0])
		m.queue = m.queue[1:]
	}
}

func (s *simulation) serve(m *servedModel, call int) {
	e, began := m.open, s.now
	e.calls = append(e.calls, began)
	s.waits[call] = began - s.calls[call].At
	s.after(s.calls[call].Lasts, func() {
		m.accrue(s.now)
		i := slices.Index(e.calls, began)
		e.calls = slices.Delete(e.calls, i, i+1)
		m.totals.Ended++
		if e.warm {
			m.totals.Served++
		}
		e.warm, e.usedAt = true, s.now
		m.lastEnd = s.now
		s.unanswered--
		s.serveQueue(m)
		if len(e.calls) == 0 {
			s.lastCallEnded = s.now
			s.passAtNextPoll()
		}
	})
}

// route finds the replica that takes a function's calls after a pass, and gives it those that wait.
func (s *simulation) route(m *servedModel) {
	m.open = nil
	replicas := s.state.Replicas[m.ref]
	s.checkNotRefused(m)
	for i := range replicas {
		if r := &replicas[i]; r.Phase == model.Ready && r.Parking.State == model.Awake {
			if m.endpoints[r.ID] == nil {
				m.endpoints[r.ID] = &endpoint{}
			}
			m.open = m.endpoints[r.ID]
		}
	}
	s.serveQueue(m)
}

// checkNotRefused fails the run where the real router would give up on a function's oldest waiting call.
func (s *simulation) checkNotRefused(m *servedModel) {
	if m.status.State == function.Starting || m.status.LoadsOnCall() || m.status.Ready > 0 {
		m.expectedAt = s.now
	}
	if len(m.queue) > 0 && s.now-max(m.expectedAt, s.calls[m.queue[0]].At) >= routing.DefaultLimits().NoReplicaTimeout {
		s.fail("a call to %s is refused: %s", m.ref, m.status.Message())
	}
}

// Loads implements control.Routers.
func (s *simulation) Loads(ref function.Ref) []model.Load {
	m := s.byRef[ref]
	if m.totals.Arrived == 0 {
		return []model.Load{{}}
	}
	m.accrue(s.now)
	load := model.Load{Epoch: 1, Totals: m.totals, Popularity: m.popularity, Waiting: len(m.queue), Quiet: s.now - m.lastActive}
	if len(m.queue) > 0 {
		load.OldestWait = s.now - s.calls[m.queue[0]].At
		load.WaitsByPriority = []model.PriorityWait{{Priority: m.priority, OldestWait: load.OldestWait}}
	}
	if load.Quiet < model.PriorityLasts {
		load.Priority = m.priority
	}
	if m.lastEnd > 0 {
		load.SinceServed = max(s.now-m.lastEnd, 1)
	}
	if len(m.endpoints) > 0 {
		load.Idle = map[string]time.Duration{}
	}
	for id, e := range m.endpoints {
		switch {
		case len(e.calls) > 0:
			load.Inflight += len(e.calls)
			load.LongestCall = max(load.LongestCall, s.now-e.calls[0])
			load.Idle[id] = 0
		case e.warm:
			load.Idle[id] = s.now - e.usedAt
		}
	}
	return []model.Load{load}
}

// Drained implements control.Routers.
func (s *simulation) Drained(_ context.Context, replicas []control.Drain) []control.Drain {
	drained := slices.DeleteFunc(slices.Clone(replicas), func(d control.Drain) bool {
		m := s.byRef[d.Function]
		e := m.endpoints[d.ID]
		return e != nil && (len(e.calls) > 0 || e == m.open)
	})
	if len(drained) > 0 {
		s.passIn(passDelay)
	}
	return drained
}
