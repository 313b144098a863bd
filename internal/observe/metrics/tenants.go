package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

var (
	tenantLabels  = []string{"function_name", "replica", "gpu"}
	tenantMemory  = describe("replica_gpu_memory_bytes", "GPU memory that the replica's processes use together.", tenantLabels...)
	tenantCap     = describe("replica_gpu_memory_cap_bytes", "GPU memory past which the replica is restarted.", tenantLabels...)
	tenantRequest = describe("replica_gpu_request_ratio", "Share of the GPU's time that the gate gives the replica while it is busy.", tenantLabels...)
	tenantLimit   = describe("replica_gpu_limit_ratio", "Most of the GPU's time that the gate gives the replica.", tenantLabels...)
	tenantGiven   = describe("replica_gate_seconds_total", "Time in which the replica was busy and had the gate's token.", tenantLabels...)
)

// Tenants collects what a machine's enforcers know of its replicas.
func Tenants(reports func() map[string]gpu.Report) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, r := range reports() {
			labels := []string{r.Function.String(), r.Name, r.Booking.GPUs.First()}
			out <- gauge(tenantMemory, float64(r.Memory), labels...)
			out <- gauge(tenantCap, float64(r.Booking.Memory), labels...)
			if r.Booking.Mode == slice.Temporal {
				out <- gauge(tenantRequest, r.Booking.Compute.Fraction(), labels...)
				out <- gauge(tenantLimit, r.Booking.Limit.Fraction(), labels...)
				out <- prometheus.MustNewConstMetric(tenantGiven, prometheus.CounterValue, r.Given.Seconds(), labels...)
			}
		}
	})
}

// NodeHandler serves an agent's metrics.
func NodeHandler(reports func() map[string]gpu.Report) http.Handler {
	return serve(Tenants(reports))
}
