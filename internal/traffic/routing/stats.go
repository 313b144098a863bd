package routing

import (
	"maps"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// FunctionStats is what the router knows about a function.
type FunctionStats struct {
	function.Ref
	// Waiting counts the calls in the function's queue.
	Waiting int
	// CallLimit is the most calls that a replica is given at once, or 0 where there is no limit.
	CallLimit int
	// Wanted is how many replicas the function should have.
	Wanted int
	// Replicas lists the ready and parked replicas, and those that are finishing their last calls, by name.
	Replicas []ReplicaStats
	Waits
	// CachedShare has, for each prompt, the share that its replica was expected to have cached.
	CachedShare Ratios
}

// ReplicaStats is what the router has measured of one replica.
type ReplicaStats struct {
	Name string
	// Rate is the calls per second that the replica can serve. Until the replica has answered a call, Rate comes from
	// its profile, or is 0. While the replica is timed out, Rate reflects the slow or failed calls that timed it out.
	Rate     float64
	Trend    Trend
	Flag     Flag
	Inflight int
	// PerSecond is how many calls per second the replica has been getting in the last few seconds.
	PerSecond float64
	Parked    bool
	// Ended counts the replica's finished calls, indexed by Outcome.
	Ended [outcomeCount]uint64
}

// EachWaits calls visit for every function with the epoch of its model.Load, its wait histograms, and its number of
// ready replicas, parked ones included. It costs far less than Stats.
func (t *Table) EachWaits(visit func(ref function.Ref, epoch uint64, waits *Waits, ready int)) {
	for _, p := range t.allPools() {
		p.mu.Lock()
		epoch := p.counters.epoch
		waits := p.waits
		ready := len(p.ready) + len(p.parked)
		p.mu.Unlock()
		visit(p.ref, epoch, &waits, ready)
	}
}

func (p *pool) stats() FunctionStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	stats := FunctionStats{Ref: p.ref, Waiting: len(p.queue), Wanted: p.status.Wanted, Waits: p.waits, CachedShare: p.cachedShare}
	stats.CallLimit = p.callLimit()
	if p.status.State == function.Stopped {
		stats.Wanted = 0 // The function keeps its count, but lacks no replica until it is called.
	}
	// A replica that is finishing its calls may share its name with its successor. Only one of the two is reported,
	// because metric series must have distinct labels.
	named := map[string]*replica{}
	for _, r := range p.known {
		if named[r.Name] == nil || !r.withdrawn {
			named[r.Name] = r
		}
	}
	for _, r := range slices.SortedFunc(maps.Values(named), byName) {
		rate := r.rate()
		if p.timedOut(r, now) && r.penalty > 0 {
			rate = min(rate, 1/r.penalty)
		}
		stats.Replicas = append(stats.Replicas, ReplicaStats{
			Name: r.Name, Rate: rate, Trend: r.history.direction(now, rate), Flag: p.flag(r, now),
			Inflight: len(r.calls), Ended: r.ended, Parked: r.Parked, PerSecond: r.granted.asOf(now),
		})
	}
	return stats
}
