// Package activity keeps the last minutes of a provider's calls and scaling decisions, and adds those of all providers
// to an overview. It may import routing and overview, and no back end.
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
)

const (
	// The past has so many steps of this length, and the one that is under way. They begin at the same moments on all providers.
	step  = 10 * time.Second
	steps = 30

	decisionsKept = 50
)

// Report is what one provider has seen. Two releases exchange it during an upgrade, so fields may be added, and none changed.
type Report struct {
	// Step numbers the one that is under way.
	Step      int64               `json:"step"`
	Functions []Function          `json:"functions"`
	Decisions []overview.Decision `json:"decisions"`
}

// Function is one function in a Report.
type Function struct {
	Ref      function.Ref `json:"function"`
	Waiting  int          `json:"waiting,omitempty"`
	Replicas []Replica    `json:"replicas,omitempty"`
	// Points has the oldest first, and ends with the step that is under way.
	Points []Point `json:"points"`
}

// Replica is one of its replicas.
type Replica struct {
	Name      string        `json:"name"`
	Flag      routing.Flag  `json:"flag,omitempty"`
	Rate      float64       `json:"rate,omitempty"`
	Trend     routing.Trend `json:"trend,omitempty"`
	PerSecond float64       `json:"perSecond,omitempty"`
	Inflight  int           `json:"inflight,omitempty"`
}

// Point is one step of a function. There are many, so their names are short.
type Point struct {
	Calls     uint64         `json:"c,omitempty"`
	Failed    uint64         `json:"f,omitempty"`
	FirstByte routing.Spread `json:"b,omitempty"`
	Ready     int            `json:"r,omitempty"`
}

// Recorder is safe for concurrent use.
type Recorder struct {
	table *routing.Table

	mu        sync.Mutex // guards all below
	step      int64
	records   map[function.Ref]*record
	decisions []overview.Decision
}

type record struct {
	epoch   uint64
	counted routing.Waits
	points  [steps + 1]Point
}

// NewRecorder has no past.
func NewRecorder(table *routing.Table) *Recorder {
	return &Recorder{table: table, step: stepAt(time.Now()), records: map[function.Ref]*record{}}
}

func stepAt(t time.Time) int64 { return t.UnixNano() / int64(step) }

// Run closes each step as it ends, until the context does.
func (r *Recorder) Run(ctx context.Context) {
	for pause.For(ctx, step-time.Duration(time.Now().UnixNano())%step) {
		r.mu.Lock()
		r.catchUp()
		r.mu.Unlock()
	}
}

// catchUp adds what is new to the step that was under way, and then moves on to the present one.
func (r *Recorder) catchUp() {
	now, seen := stepAt(time.Now()), make(map[function.Ref]bool, len(r.records))
	r.table.EachTally(func(ref function.Ref, epoch uint64, waits *routing.Waits, ready int) {
		// A function that has been deleted and deployed again counts from zero.
		if seen[ref] = true; r.records[ref] == nil || r.records[ref].epoch != 0 && r.records[ref].epoch != epoch {
			r.records[ref] = &record{}
		}
		rec := r.records[ref]
		last := &rec.points[steps]
		last.Calls, last.FirstByte = last.Calls+waits.Queue.Count-rec.counted.Queue.Count, last.FirstByte.Plus(waits.FirstByte.Since(&rec.counted.FirstByte))
		last.Failed += waits.Failed - rec.counted.Failed
		rec.epoch, rec.counted, last.Ready = epoch, *waits, ready
		for range min(now-r.step, steps+1) {
			copy(rec.points[:], rec.points[1:])
			*last = Point{Ready: ready}
		}
	})
	maps.DeleteFunc(r.records, func(ref function.Ref, _ *record) bool { return !seen[ref] })
	r.step = now
}

// Scaled notes a change of a function's count.
func (r *Recorder) Scaled(ref function.Ref, was, is function.Count) {
	if was.Replicas == is.Replicas {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decisions = append(r.decisions[max(len(r.decisions)+1-decisionsKept, 0):], overview.Decision{
		Time: time.Now().UTC(), Function: ref.Name, Namespace: ref.Namespace, From: was.Replicas, To: is.Replicas, Reason: is.Reason,
	})
}

// Report gives all that it has.
func (r *Recorder) Report() Report {
	stats := r.table.Stats()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	report := Report{Step: r.step, Decisions: slices.Clone(r.decisions), Functions: make([]Function, 0, len(stats))}
	for i := range stats {
		s := &stats[i]
		if r.records[s.Ref] == nil {
			continue
		}
		f := Function{Ref: s.Ref, Waiting: s.Waiting, Points: slices.Clone(r.records[s.Ref].points[:])}
		for _, one := range s.Replicas {
			f.Replicas = append(f.Replicas, Replica{
				Name: one.Name, Flag: one.Flag, Rate: one.Rate, Trend: one.Trend, PerSecond: one.PerSecond, Inflight: one.Inflight,
			})
		}
		report.Functions = append(report.Functions, f)
	}
	return report
}
