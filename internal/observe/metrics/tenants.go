package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

var (
	tenantLabels = []string{"function_name", "replica", "gpu"}
	tenantMemory = describe("replica_gpu_memory_bytes",
		"GPU memory that the replica's processes use together.", tenantLabels...)
	tenantMemoryCap = describe("replica_gpu_memory_cap_bytes",
		"GPU memory past which the replica is restarted.", tenantLabels...)
	tenantRequest = describe("replica_gpu_request_ratio",
		"Share of the GPU's time that the gate gives the replica while it is busy.", tenantLabels...)
	tenantLimit = describe("replica_gpu_limit_ratio",
		"Most of the GPU's time that the gate gives the replica.", tenantLabels...)
	tenantGateSeconds = describe("replica_gate_seconds_total",
		"Time in which the replica was busy and had the gate's token.", tenantLabels...)
)

// Tenants returns a collector for the GPU memory and GPU time of each replica on one machine, as reported by the
// enforcers of the machine's GPUs. A replica on several GPUs has its series of memory for each.
func Tenants(reports func() map[string]gpu.ReplicaReport) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, r := range reports() {
			for uuid, memory := range r.MemoryByGPU {
				out <- gauge(tenantMemory, float64(memory), r.Function.String(), r.Name, uuid)
				out <- gauge(tenantMemoryCap, float64(r.Booking.Memory), r.Function.String(), r.Name, uuid)
			}
			if r.Booking.IsGated() {
				labels := []string{r.Function.String(), r.Name, r.Booking.GPUs.First()}
				out <- gauge(tenantRequest, r.Booking.Compute.Fraction(), labels...)
				out <- gauge(tenantLimit, r.Booking.Limit.Fraction(), labels...)
				out <- prometheus.MustNewConstMetric(tenantGateSeconds, prometheus.CounterValue, r.TurnTime.Seconds(), labels...)
			}
		}
	})
}

// NodeHandler serves the metrics of a cluster's node agent.
func NodeHandler(reports func() map[string]gpu.ReplicaReport, more ...prometheus.Collector) http.Handler {
	return handlerFor(append(more, Tenants(reports))...)
}
