package routing

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// pool is one function's replicas, and the queue of calls that wait for those replicas.
type pool struct {
	ref    function.Ref
	limits Limits
	// wakes tells the back end that a call waits while a replica is parked, or none is ready.
	wakes pause.Signal
	// prefixes and links belong to the table. prefixKey keeps this function's prompts apart in prefixes.
	prefixes  *prefix.Index
	prefixKey uint64
	links     *links
	// stored belongs to the table too.
	stored *storedIndex
	// modelNames are the OpenAI model names that the function claims. Once the pool is published, a write needs both
	// the pool's lock and the table's lock, so either lock is enough for a read.
	modelNames []function.ModelName
	// pathPrefix is that of the pool's leases.
	pathPrefix string
	// pass is set only in a pool whose replica is the provider's successor.
	pass calltrace.Pass

	mu sync.Mutex // guards the fields below, and every replica and waiter
	// closed is set once the function has been removed. A closed pool takes no new target.
	closed bool
	// successor is set once the table has been handed over, and then takes all of this pool's calls.
	successor *pool
	settings  function.CallSettings
	status    function.Status
	// refusal, if set, is the answer to every call.
	refusal error
	// passivePaths are the paths whose calls neither wait nor count as use.
	passivePaths function.PathList
	// hidden lists the paths that callers must not reach. It joins the lists in hiddenByRevision.
	hidden           []function.HiddenPath
	hiddenByRevision map[string][]function.HiddenPath
	// silenceLimit is how long an upgraded connection may carry no message before it counts as idle.
	silenceLimit time.Duration
	// evictable is the set of the passive calls and upgraded connections in flight.
	evictable map[*Lease]bool
	// evictionTimer, if set, is due to evict one of those.
	evictionTimer *time.Timer
	// ready lists the replicas that get calls, by name. parked lists the replicas that must be woken first.
	ready, parked []*replica
	// known maps an ID to each ready or parked replica, and to each withdrawn replica that still has calls.
	known map[string]*replica
	// index sorts the ready replicas into idle, open and full, for a quick choice.
	index   replicaIndex
	random  *rand.Rand
	latency latencyStats
	// models describe the replicas as servers that batch, indexed by replyKind. modelRevision is the version that they describe.
	models        [replyKinds]batchModel
	modelRevision string
	streams       streamStats
	cacheSize     cacheSize
	// serverSlots keeps a model server without a max_inflight to the calls that it works on at once.
	serverSlots serverSlots
	// prompts counts the prompts that all routers have sent, and byCache finds the replica that has a cache.
	prompts uint32
	byCache map[prefix.CacheID]*replica
	// counters are what the autoscaler reads, and waits are what metrics and the web page read.
	counters loadCounters
	waits    Waits
	// cachedShare counts the prompts by how much of each was expected to be cached.
	cachedShare Ratios
	// queue lists the calls that wait for a replica, oldest first. flows has the same calls, and those in flight, by key.
	queue []*waiter
	flows flowSet
	// claims lists the calls that have left the queue, and wait for the other routers to see their slots.
	claims []*waiter
	// yieldingSince is when a free slot began to be left for another router's call, or zero.
	yieldingSince time.Time
	// version grows with each change that the other routers are told of. seenVersions has the latest that each has
	// received, and remote has the latest report of each. Both are keyed by the routers' names.
	version      int64
	seenVersions map[string]int64
	remote       map[string]*remoteReport
	// timer, if set, is due to serve the queue again.
	timer *time.Timer
	// noReplicaSince is when the function came to have no replica that is usable or expected.
	// It is zero while the function has such a replica.
	noReplicaSince time.Time
	// usableSince is when the function last went from having no usable replica to having one.
	usableSince time.Time
}

func (t *Table) newPool(ref function.Ref) *pool {
	return &pool{
		ref: ref, limits: t.limits, wakes: t.wakes, prefixes: t.prefixes, prefixKey: rand.Uint64(), links: &t.links,
		random: rand.New(rand.NewPCG(1, 1)), models: newBatchModels(), flows: newFlowSet(),
		known: map[string]*replica{}, evictable: map[*Lease]bool{}, byCache: map[prefix.CacheID]*replica{},
		seenVersions: map[string]int64{}, remote: map[string]*remoteReport{}, stored: t.stored,
	}
}

// setTarget applies what the back end knows of the function, and then serves the calls that wait. The caller holds the
// pool's lock, or has not published the pool yet.
func (p *pool) setTarget(target model.Target) {
	// MaxInflight decides which replicas are full, so a change to it also needs a new index.
	needsRebuild := target.MaxInflight != p.settings.MaxInflight || !p.hasExactly(target.Endpoints)
	p.settings = target.CallSettings
	p.status = target.Status
	p.refusal = target.Refusal
	p.passivePaths = target.PassivePaths
	p.silenceLimit = silenceLimit(target.ParkAfter)
	now := time.Now()
	p.accrue(now)
	p.setHiddenPaths(target)
	if !p.hasUsableReplica() {
		p.usableSince = now
	}
	if needsRebuild {
		p.setEndpoints(target.Endpoints, now)
	}
	p.applySlotLimit()
	if p.hasUsableReplica() || p.expectsReplica() {
		p.noReplicaSince = time.Time{}
	} else if p.noReplicaSince.IsZero() {
		p.noReplicaSince = now
	}
	p.serveQueue(now)
	p.evictDue(now)
}

// hasUsableReplica reports whether the function has a ready replica whose node is not suspected of being
// lost. A back end offers replicas on such nodes only if it has no others, so the first replica speaks for all.
func (p *pool) hasUsableReplica() bool { return len(p.ready) > 0 && !p.ready[0].NodeMayBeLost }

// expectsReplica reports whether a replica is starting, or will be woken or loaded for a call that waits.
func (p *pool) expectsReplica() bool {
	return p.status.State == function.Starting || p.status.LoadsOnCall() || len(p.parked) > 0
}

// hasExactly reports whether the pool's ready and parked replicas are exactly the given endpoints, in any order.
// It relies on the endpoints having distinct IDs.
func (p *pool) hasExactly(endpoints []model.Endpoint) bool {
	if len(endpoints) != len(p.ready)+len(p.parked) {
		return false
	}
	for _, endpoint := range endpoints {
		r := p.known[endpoint.ID]
		if r == nil || r.Endpoint != endpoint || r.withdrawn && !r.Parked {
			return false
		}
	}
	return true
}

// setEndpoints rebuilds the lists of replicas and the index. A replica that is no longer among the endpoints gets no
// new calls, and is forgotten once its calls have ended.
func (p *pool) setEndpoints(endpoints []model.Endpoint, now time.Time) {
	wasReady := make(map[*replica]bool, len(p.ready))
	for _, r := range p.ready {
		wasReady[r] = true
		r.withdrawnAt = now // This counts only for those that do not stay ready.
	}
	previous := append(p.ready, p.parked...)
	for _, r := range previous {
		r.withdrawn = true
		r.Parked = false
	}
	p.ready = make([]*replica, 0, len(endpoints))
	p.parked = nil
	for _, endpoint := range endpoints {
		if p.known[endpoint.ID] == nil {
			p.addReplica(endpoint)
		}
		r := p.known[endpoint.ID]
		if !wasReady[r] || !r.ReadySince.Equal(endpoint.ReadySince) {
			p.forgetCache(r)
			r.silence = silenceRecord{}
		}
		r.Endpoint = endpoint
		r.withdrawn = endpoint.Parked
		if r.Parked {
			p.parked = append(p.parked, r)
		} else {
			p.ready = append(p.ready, r)
		}
	}
	slices.SortFunc(p.ready, byName)
	p.index = replicaIndex{}
	for _, r := range p.known {
		r.indexList = nil
	}
	for _, r := range p.ready {
		p.reindex(r)
	}
	for _, r := range previous {
		p.forgetIfDrained(r)
	}
}

// addReplica begins the record of a replica that the pool does not know.
func (p *pool) addReplica(endpoint model.Endpoint) {
	p.known[endpoint.ID] = &replica{answersAtUpdate: p.latency.answers, remote: p.remoteCallsOn(endpoint.ID)}
	if endpoint.Revision != p.modelRevision {
		p.modelRevision = endpoint.Revision
		p.forgetLimits()
	}
}

// forgetIfDrained drops a withdrawn replica that has no calls left. A parked replica is kept, along with its record.
func (p *pool) forgetIfDrained(r *replica) {
	if r.withdrawn && !r.Parked && !r.hasAnyCall() {
		delete(p.known, r.ID)
		delete(p.byCache, r.cache)
	}
}

// close withdraws every replica, and refuses all waiting and future calls. The caller holds the pool's lock.
func (p *pool) close() {
	p.closed = true
	p.refusal = p.ref.NotFound()
	now := time.Now()
	p.setEndpoints(nil, now)
	p.serveQueue(now)
	p.evictDue(now)
}

// inUse reports whether the replica with this ID has calls in flight, or may be given a call by this pool.
func (p *pool) inUse(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.known[id]
	return r != nil && (!r.Parked || r.hasAnyCall())
}

// empty reports whether the pool has no replica at all, not even a withdrawn one that is finishing its calls.
func (p *pool) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.known) == 0
}
