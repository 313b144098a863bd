// Package activity records the last five minutes of a provider's calls, and its latest scaling decisions. It merges the
// records of all providers into the fleet's overview, for the web page and the command line.
package activity

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

const (
	// interval is the length of one point of a function's history. Intervals begin at the same moments on all
	// providers, so that their points can be added up.
	interval = 10 * time.Second
	// pastIntervals is how many finished intervals are kept, besides the current one.
	pastIntervals = 30
	// decisionsKept is how many of the latest scaling decisions are kept.
	decisionsKept = 50
)

// Report is what one provider has recorded. Providers of two releases exchange reports during an upgrade, so fields may
// be added but never changed.
type Report struct {
	// Step is the number of the current interval, counted from the Unix epoch.
	Step      int64               `json:"step"`
	Functions []Function          `json:"functions"`
	Decisions []overview.Decision `json:"decisions"`
	// Tokens and MoreTokens are as in overview.Live, for this provider alone.
	Tokens     []overview.TokenUse `json:"tokens,omitempty"`
	MoreTokens bool                `json:"moreTokens,omitempty"`
}

// Function is one function's activity in a Report.
type Function struct {
	Ref      function.Ref `json:"function"`
	Waiting  int          `json:"waiting,omitempty"`
	Replicas []Replica    `json:"replicas,omitempty"`
	// Points has one entry for each interval, oldest first, and ends with the current interval.
	Points []Point `json:"points"`
}

// Replica is one router's view of a replica. The fields mean what those of routing.ReplicaStats do.
type Replica struct {
	Name      string        `json:"name"`
	Flag      routing.Flag  `json:"flag,omitempty"`
	Rate      float64       `json:"rate,omitempty"`
	Trend     routing.Trend `json:"trend,omitempty"`
	PerSecond float64       `json:"perSecond,omitempty"`
	Inflight  int           `json:"inflight,omitempty"`
}

// Point is a function's activity in one interval. A report has many points, so their JSON names are short.
type Point struct {
	Calls  uint64 `json:"c,omitempty"`
	Failed uint64 `json:"f,omitempty"`
	// FirstByte counts the calls by how long they waited for the first byte of their reply.
	FirstByte routing.BucketCounts `json:"b,omitempty"`
	// Ready is the number of ready replicas, parked ones included, at the end of the interval.
	Ready int `json:"r,omitempty"`
}

// Recorder keeps one provider's recent activity, which it reads from the routing table. It is safe for concurrent use.
type Recorder struct {
	table  *routing.Table
	tokens *usage.Ledger

	mu sync.Mutex // guards the fields below
	// current is the number of the interval to which each history's last point belongs.
	current   int64
	histories map[function.Ref]*history
	decisions []overview.Decision
}

// history is one function's recent activity.
type history struct {
	// epoch identifies the router's series of totals. It changes when the function is deleted and deployed again.
	epoch uint64
	// counted is the router's totals as of the last update. Only what has come since is added to a point.
	counted routing.Waits
	points  [pastIntervals + 1]Point
}

// NewRecorder returns a recorder with an empty history.
func NewRecorder(table *routing.Table) *Recorder {
	return &Recorder{table: table, current: intervalAt(time.Now()), histories: map[function.Ref]*history{}}
}

// WithTokens adds a ledger's tokens to the reports, and returns the recorder. It must be called before the recorder is used.
func (r *Recorder) WithTokens(ledger *usage.Ledger) *Recorder {
	r.tokens = ledger
	return r
}

func intervalAt(t time.Time) int64 { return t.UnixNano() / int64(interval) }

// Run updates the histories at the end of each interval, until the context ends.
func (r *Recorder) Run(ctx context.Context) {
	for pause.For(ctx, interval-time.Duration(time.Now().UnixNano())%interval) {
		r.mu.Lock()
		r.catchUp()
		r.mu.Unlock()
	}
}

// catchUp adds the calls since its last run to each function's last point, and then appends a point for each interval
// that has begun since. The caller holds the lock.
func (r *Recorder) catchUp() {
	now := intervalAt(time.Now())
	seen := make(map[function.Ref]bool, len(r.histories))
	r.table.EachWaits(func(ref function.Ref, epoch uint64, waits *routing.Waits, ready int) {
		seen[ref] = true
		h := r.histories[ref]
		// A function that has been deleted and deployed again counts from zero.
		if h == nil || h.epoch != 0 && h.epoch != epoch {
			h = &history{}
			r.histories[ref] = h
		}
		last := &h.points[pastIntervals]
		last.Calls += waits.Queue.Count - h.counted.Queue.Count
		last.Failed += waits.Failed - h.counted.Failed
		last.FirstByte = last.FirstByte.Plus(waits.FirstByte.Since(&h.counted.FirstByte))
		last.Ready = ready
		h.epoch = epoch
		h.counted = *waits
		for range min(now-r.current, pastIntervals+1) {
			copy(h.points[:], h.points[1:])
			*last = Point{Ready: ready}
		}
	})
	maps.DeleteFunc(r.histories, func(ref function.Ref, _ *history) bool { return !seen[ref] })
	r.current = now
}

// Scaled records a scaling decision, unless the number of replicas is unchanged.
func (r *Recorder) Scaled(ref function.Ref, before, after function.Count) {
	if before.Replicas == after.Replicas {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decisions = append(r.decisions[max(len(r.decisions)+1-decisionsKept, 0):], overview.Decision{
		Time: time.Now().UTC(), Function: ref.Name, Namespace: ref.Namespace,
		From: before.Replicas, To: after.Replicas, Reason: after.Reason,
	})
}

// Report returns everything that the recorder has, brought up to date.
func (r *Recorder) Report() Report {
	stats := r.table.Stats()
	tokens, moreTokens := tokenUses(r.tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	report := Report{Step: r.current, Decisions: slices.Clone(r.decisions), Functions: make([]Function, 0, len(stats))}
	report.Tokens, report.MoreTokens = tokens, moreTokens
	for i := range stats {
		s := &stats[i]
		if r.histories[s.Ref] == nil {
			continue
		}
		f := Function{Ref: s.Ref, Waiting: s.Waiting, Points: slices.Clone(r.histories[s.Ref].points[:])}
		for _, replica := range s.Replicas {
			f.Replicas = append(f.Replicas, Replica{
				Name: replica.Name, Flag: replica.Flag, Rate: replica.Rate, Trend: replica.Trend,
				PerSecond: replica.PerSecond, Inflight: replica.Inflight,
			})
		}
		report.Functions = append(report.Functions, f)
	}
	return report
}
