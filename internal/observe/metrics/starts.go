package metrics

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Starts counts restarts and times starts, from one snapshot to the next. One goroutine at a time may give it those.
type Starts struct {
	restarts *prometheus.CounterVec
	took     *prometheus.HistogramVec
	// counted is nil before the first snapshot, whose past is another provider's to tell.
	counted map[replicaKey]counted
	// shown are the functions that have series.
	shown map[function.Ref]bool
}

// replicaKey differs from that of a later replica with the same name.
type replicaKey struct {
	namespace, name string
	created         time.Time
}

type counted struct {
	restarts int
	started  time.Time
	ended    bool
}

// NewStarts has seen no snapshot.
func NewStarts() *Starts {
	return &Starts{
		restarts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "faas_slice_function_restarts_total", Help: "Times that a replica was started again after a failure, by its reason.",
		}, []string{"function_name", "reason"}),
		took: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "faas_slice_function_start_seconds", Help: "Time from a replica's start, its pull included, until it was ready.",
			Buckets: []float64{0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600},
		}, []string{"function_name"}),
		shown: map[function.Ref]bool{},
	}
}

// Describe implements prometheus.Collector.
func (s *Starts) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(s, out) }

// Collect implements prometheus.Collector.
func (s *Starts) Collect(out chan<- prometheus.Metric) {
	s.restarts.Collect(out)
	s.took.Collect(out)
}

// Observe counts what has happened since the last snapshot, and drops the series of functions that are gone.
func (s *Starts) Observe(snapshot fleet.Snapshot) {
	before, gone := s.counted, s.shown
	s.counted, s.shown = make(map[replicaKey]counted, len(before)), make(map[function.Ref]bool, len(gone))
	for i := range snapshot.Functions {
		ref := snapshot.Functions[i].Ref
		if gone[ref] {
			s.shown[ref] = true
			delete(gone, ref)
		}
		for _, r := range snapshot.Replicas[ref] {
			key := replicaKey{ref.Namespace, r.Name, r.Created}
			if before == nil {
				s.counted[key] = counted{restarts: r.Restarts, started: r.StartingSince, ended: r.Phase == model.Ended}
				if r.Phase == model.Starting {
					s.counted[key] = counted{restarts: r.Restarts}
				}
				continue
			}
			s.counted[key] = s.count(ref, r, before[key])
		}
	}
	for ref := range gone {
		s.restarts.DeletePartialMatch(prometheus.Labels{"function_name": ref.String()})
		s.took.DeleteLabelValues(ref.String())
	}
}

func (s *Starts) count(ref function.Ref, r model.Replica, c counted) counted {
	restarted := func(times int, reason failure.Reason) {
		s.shown[ref] = true
		s.restarts.WithLabelValues(ref.String(), string(reason)).Add(float64(times))
	}
	if r.Restarts > c.restarts && r.LastFailure.Reason != "" {
		restarted(r.Restarts-c.restarts, r.LastFailure.Reason)
		c.restarts = r.Restarts
	}
	// Another takes its place.
	if r.Phase == model.Ended && !c.ended {
		restarted(1, cmp.Or(r.LastFailure.Reason, failure.Other))
		c.ended = true
	}
	if r.Phase == model.Ready && !r.StartingSince.Equal(c.started) {
		s.shown[ref], c.started = true, r.StartingSince
		s.took.WithLabelValues(ref.String()).Observe(r.StartTook.Seconds())
	}
	return c
}

// Forget drops all series, for a provider that no longer leads.
func (s *Starts) Forget() {
	s.Observe(fleet.Snapshot{})
	s.counted = nil
}
