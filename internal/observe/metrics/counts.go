package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

var (
	readyReplicas   = describe("function_ready_replicas", "Replicas that take calls, parked ones too.", "function_name")
	waitingReplicas = describe("function_waiting_replicas", "Replicas that have no room, or are held back after a failure.", "function_name")
)

// Counts shows how many replicas the fleet's last step found ready and waiting. The zero value has seen no step.
type Counts struct {
	mu        sync.Mutex // guards functions, which is replaced and never changed
	functions []count
}

type count struct {
	function.Ref
	ready, waiting int
}

// Observe replaces all series with those of one step's statuses.
func (c *Counts) Observe(statuses map[function.Ref]function.Status) {
	functions := make([]count, 0, len(statuses))
	for ref, status := range statuses {
		functions = append(functions, count{Ref: ref, ready: status.Ready, waiting: status.Waiting})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.functions = functions
}

// Forget drops all series, for a provider that no longer leads.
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
