package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

var (
	readyReplicas   = describe("function_ready_replicas", "Replicas that take calls, parked ones too.", "function_name")
	waitingReplicas = describe("function_waiting_replicas",
		"Replicas that have no room, or are held back after a failure.", "function_name")
)

// Counts exports how many of each function's replicas are ready, and how many wait for room or for a back-off to end,
// as of the control loop's last pass. The zero value exports no series.
type Counts struct {
	mu        sync.Mutex // guards functions, which is replaced as a whole and never changed in place
	functions []replicaCounts
}

type replicaCounts struct {
	function.Ref
	ready, waiting int
}

// Observe replaces all series with the counts in the given statuses.
func (c *Counts) Observe(statuses map[function.Ref]function.Status) {
	functions := make([]replicaCounts, 0, len(statuses))
	for ref, status := range statuses {
		functions = append(functions, replicaCounts{Ref: ref, ready: status.Ready, waiting: status.Waiting})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.functions = functions
}

// Forget drops all series. A provider calls it when it stops being the leader.
func (c *Counts) Forget() { c.Observe(nil) }

// Describe implements prometheus.Collector.
func (*Counts) Describe(out chan<- *prometheus.Desc) {
	out <- readyReplicas
	out <- waitingReplicas
}

// Collect implements prometheus.Collector.
func (c *Counts) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	functions := c.functions
	c.mu.Unlock()
	for _, f := range functions {
		out <- gauge(readyReplicas, float64(f.ready), f.String())
		out <- gauge(waitingReplicas, float64(f.waiting), f.String())
	}
}
