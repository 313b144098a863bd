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

// Starts counts replicas' restarts and times their starts, by comparing each snapshot of the fleet with the one before.
// Only one goroutine at a time may call Observe or Forget.
type Starts struct {
	restarts     *prometheus.CounterVec
	startSeconds *prometheus.HistogramVec
	// counted records what has already been counted for each replica. It is nil before the first snapshot. Events from
	// before that snapshot are not counted, because they were the previous leader's to report.
	counted map[replicaKey]countedEvents
	// exported is the set of functions that have series.
	exported map[function.Ref]bool
}

// replicaKey identifies a replica. The creation time tells it from a later replica with the same name.
type replicaKey struct {
	namespace, name string
	created         time.Time
}

// countedEvents records which of a replica's events are already in the metrics.
type countedEvents struct {
	restarts int
	// started is when the last start that was timed began.
	started time.Time
	// ended says that the replica's end has been counted as a restart.
	ended bool
}

// NewStarts returns a Starts that has seen no snapshot.
func NewStarts() *Starts {
	return &Starts{
		restarts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "faas_slice_function_restarts_total",
			Help: "Times that a replica was started again after a failure, by its reason.",
		}, []string{"function_name", "reason"}),
		startSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "faas_slice_function_start_seconds",
			Help:    "Time from a replica's start, its pull included, until it was ready.",
			Buckets: []float64{0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600},
		}, []string{"function_name"}),
		exported: map[function.Ref]bool{},
	}
}

// Describe implements prometheus.Collector.
func (s *Starts) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(s, out) }

// Collect implements prometheus.Collector.
func (s *Starts) Collect(out chan<- prometheus.Metric) {
	s.restarts.Collect(out)
	s.startSeconds.Collect(out)
}

// Observe counts what has happened since the last snapshot, and drops the series of functions that are gone.
func (s *Starts) Observe(snapshot fleet.Snapshot) {
	before := s.counted
	gone := s.exported // The loop takes out each function that still exists.
	s.counted = make(map[replicaKey]countedEvents, len(before))
	s.exported = make(map[function.Ref]bool, len(gone))
	for i := range snapshot.Functions {
		ref := snapshot.Functions[i].Ref
		if gone[ref] {
			s.exported[ref] = true
			delete(gone, ref)
		}
		for _, r := range snapshot.Replicas[ref] {
			key := replicaKey{ref.Namespace, r.Name, r.Created}
			if before == nil {
				s.counted[key] = countedEvents{restarts: r.Restarts, started: r.StartingSince, ended: r.Phase == model.Ended}
				if r.Phase == model.Starting {
					s.counted[key] = countedEvents{restarts: r.Restarts}
				}
				continue
			}
			s.counted[key] = s.countNewEvents(ref, r, before[key])
		}
	}
	for ref := range gone {
		s.restarts.DeletePartialMatch(prometheus.Labels{"function_name": ref.String()})
		s.startSeconds.DeleteLabelValues(ref.String())
	}
}

// countNewEvents adds the replica's events that c does not cover to the metrics, and returns the updated c.
func (s *Starts) countNewEvents(ref function.Ref, r model.Replica, c countedEvents) countedEvents {
	restarted := func(times int, reason failure.Reason) {
		s.exported[ref] = true
		s.restarts.WithLabelValues(ref.String(), string(reason)).Add(float64(times))
	}
	if r.Restarts > c.restarts && r.LastFailure.Reason != "" {
		restarted(r.Restarts-c.restarts, r.LastFailure.Reason)
		c.restarts = r.Restarts
	}
	// A replica that has ended counts as a restart, because a new replica takes its place.
	if r.Phase == model.Ended && !c.ended {
		restarted(1, cmp.Or(r.LastFailure.Reason, failure.Other))
		c.ended = true
	}
	if r.Phase == model.Ready && !r.StartingSince.Equal(c.started) {
		s.exported[ref] = true
		c.started = r.StartingSince
		s.startSeconds.WithLabelValues(ref.String()).Observe(r.StartTook.Seconds())
	}
	return c
}

// Forget drops all series. A provider calls it when it stops being the leader.
func (s *Starts) Forget() {
	s.Observe(fleet.Snapshot{})
	s.counted = nil
}
