package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

// Loop is the metrics of the control loop, which only a provider that leads has series for.
type Loop struct {
	starts       *Starts
	counts       Counts
	places       Places
	passSeconds  prometheus.Histogram
	failedWrites *prometheus.CounterVec
}

// NewLoop has seen no pass.
func NewLoop() *Loop {
	return &Loop{
		starts: NewStarts(),
		passSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "faas_slice_control_pass_seconds", Help: "Time that one pass of the control loop took, without its writes.",
			Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10},
		}),
		failedWrites: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "faas_slice_control_failed_writes_total",
			Help: "The control loop's writes to the API server or the state directory that failed or timed out, by their kind.",
		}, []string{"kind"}),
	}
}

// Passed records one pass, with the starts, restarts, places and counts of replicas that the pass saw.
func (l *Loop) Passed(snapshot fleet.Snapshot, plan fleet.Plan, took time.Duration) {
	l.starts.Observe(snapshot)
	l.counts.Observe(plan.Statuses)
	l.places.Observe(snapshot, plan.Statuses)
	l.passSeconds.Observe(took.Seconds())
}

// WriteFailed counts one failed write.
func (l *Loop) WriteFailed(kind string) { l.failedWrites.WithLabelValues(kind).Inc() }

// Forget drops the series of all functions, for a provider that no longer leads.
func (l *Loop) Forget() {
	l.starts.Forget()
	l.counts.Forget()
	l.places.Forget()
}

// Collectors lists what is to be registered.
func (l *Loop) Collectors() []prometheus.Collector {
	return []prometheus.Collector{l.starts, &l.counts, &l.places, l.passSeconds, l.failedWrites}
}
