package routing

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// pool is one function's replicas and the calls that wait for them.
type pool struct {
	ref       function.Ref
	limits    Limits
	wakes     pause.Signal
	modelName function.ModelName

	mu       sync.Mutex // guards all below, and every replica and waiter
	settings function.Calls
	status   function.Status
	refusal  error
	// ready replicas get calls. known holds those, the parked, and the ones that have left but still have calls.
	ready, parked []*replica
	shelves       shelves
	random        *rand.Rand
	known         map[string]*replica
	habits        habits
	tally         tally
	waits         Waits
	queue         []*waiter
	timer         *time.Timer
	// hopelessSince is when the function last came to have no replica ready or on its way; zero while it has.
	hopelessSince time.Time
	// servedSince is when it last came to have a ready replica.
	servedSince time.Time
}

func newPool(ref function.Ref, limits Limits) *pool {
	return &pool{ref: ref, limits: limits, known: map[string]*replica{}, random: rand.New(rand.NewPCG(1, 1))}
}

func (p *pool) set(target model.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings, p.status, p.refusal = target.Calls, target.Status, target.Refusal
	now := time.Now()
	if !p.served() {
		p.servedSince = now
	}
	p.setEndpoints(target.Endpoints)
	if p.served() || p.hopeful() {
		p.hopelessSince = time.Time{}
	} else if p.hopelessSince.IsZero() {
		p.hopelessSince = now
	}
	p.serveQueue(now)
}

// served tells whether there is a replica to count on. A back end offers doubtful ones only where it has no other.
func (p *pool) served() bool { return len(p.ready) > 0 && !p.ready[0].Doubtful }

// hopeful tells whether a replica is on its way, or will be for a call that waits.
func (p *pool) hopeful() bool { return p.status.State == function.Starting || len(p.parked) > 0 }

func (p *pool) setEndpoints(endpoints []model.Endpoint) {
	before := append(p.ready, p.parked...)
	for _, r := range before {
		r.left, r.Parked = true, false
	}
	p.ready, p.parked = make([]*replica, 0, len(endpoints)), nil
	for _, endpoint := range endpoints {
		if p.known[endpoint.ID] == nil {
			p.known[endpoint.ID] = &replica{lastTurn: p.habits.turns}
		}
		r := p.known[endpoint.ID]
		if r.Endpoint, r.left = endpoint, endpoint.Parked; r.Parked {
			p.parked = append(p.parked, r)
		} else {
			p.ready = append(p.ready, r)
		}
	}
	slices.SortFunc(p.ready, byName)
	p.shelves = shelves{}
	for _, r := range p.known {
		r.shelf = nil
	}
	for _, r := range p.ready {
		p.shelve(r)
	}
	for _, r := range before {
		p.forgetIfDrained(r)
	}
}

func (p *pool) forgetIfDrained(r *replica) {
	if r.left && !r.Parked && len(r.calls) == 0 {
		delete(p.known, r.ID)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusal = p.ref.NotFound()
	p.setEndpoints(nil)
	p.serveQueue(time.Now())
}

func (p *pool) holds(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.known[id]
	return r != nil && (!r.Parked || len(r.calls) > 0)
}

func (p *pool) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.known) == 0
}
