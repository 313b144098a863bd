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
	// Waiting counts the calls in its queue.
	Waiting int
	// Wanted is its count of replicas.
	Wanted int
	// Replicas are the ready ones and those that are finishing their calls, by name.
	Replicas []ReplicaStats
	Waits
}

// ReplicaStats is what one replica has shown.
type ReplicaStats struct {
	Name string
	// Rate is the calls per second that it can serve; its profile's, or 0, until it has answered one.
	// While it is timed out, it is that of the calls which timed it out.
	Rate     float64
	Trend    Trend
	Flag     Flag
	Inflight int
	// PerSecond is how many calls it has lately been getting.
	PerSecond float64
	Parked    bool
	// Ended counts its calls, indexed by Outcome.
	Ended [outcomes]uint64
}

func (p *pool) stats() FunctionStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	stats := FunctionStats{Ref: p.ref, Waiting: len(p.queue), Wanted: p.status.Wanted, Waits: p.waits}
	// A replica that is finishing its calls may share its name with its successor, and series must differ.
	named := map[string]*replica{}
	for _, r := range p.known {
		if named[r.Name] == nil || !r.left {
			named[r.Name] = r
		}
	}
	for _, r := range slices.SortedFunc(maps.Values(named), byName) {
		rate := r.rate()
		if p.timedOut(r, now) && r.penalty > 0 {
			rate = min(rate, 1/r.penalty)
		}
		stats.Replicas = append(stats.Replicas, ReplicaStats{
			Name: r.Name, Rate: rate, Trend: r.trend.of(now, rate),
			Flag: p.flag(r, now), Inflight: len(r.calls), Ended: r.ended, Parked: r.Parked, PerSecond: r.granted.of(now),
		})
	}
	return stats
}
