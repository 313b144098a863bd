// Package metrics exports the provider's state to Prometheus: the router's measurements, the scaling load, the
// replicas' starts and the GPUs' bookings. Most values are read at each scrape, so a replica's series disappear with
// the replica.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// Handler serves a provider's metrics. gateway is nil when the provider runs behind an OpenFaaS gateway, which exports
// the gateway_* series itself.
func Handler(
	table *routing.Table, scalers *autoscale.Scalers, usage func() []model.Usage, gateway *Gateway,
	more ...prometheus.Collector,
) http.Handler {
	return handlerFor(append(more, prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		functions := table.Stats()
		collectRouting(out, functions)
		collectWaits(out, functions)
		if gateway != nil {
			gateway.collect(out, functions)
		}
		scalers.EachLoad(func(ref function.Ref, by function.ScaleType, load float64) {
			out <- gauge(functionLoad, load, ref.String(), string(by))
		})
		gpus := usage()
		collectGPUs(out, gpus)
		collectHostMemory(out, gpus)
	}))...)
}

// handlerFor serves the given collectors, along with the metrics of the Go runtime and the process.
func handlerFor(own ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(own...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// NewLeader returns the gauge that shows which of a cluster's providers runs the controller.
func NewLeader() prometheus.Gauge {
	return prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "faas_slice_leader", Help: "1 on the provider that runs the controller.",
	})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("faas_slice_"+name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

var (
	functionWaiting   = describe("function_waiting_calls", "Calls that wait for a replica.", "function_name")
	functionWanted    = describe("function_wanted_replicas", "Replicas that the function should have.", "function_name")
	functionCallLimit = describe("function_max_inflight",
		"Calls that one replica is given at once: max_inflight, or a model server's slots. 0 stands for no limit.", "function_name")
	functionLoad = describe("function_load",
		"What the function is scaled by: millicores for the type cpu, calls present for capacity, and else calls per second.",
		"function_name", "type")
	replicaRate = describe("replica_rate",
		"Calls per second that the replica has shown that it can serve; 0 until it has answered one.",
		"function_name", "replica")
	replicaTrend = describe("replica_rate_trend",
		"1 where the rate rose by over a fifth in the last 15 s, -1 where it fell by as much, else 0.",
		"function_name", "replica")
	replicaInflight = describe("replica_inflight", "Calls that the replica is working on.", "function_name", "replica")
	replicaParked   = describe("replica_parked",
		"1 while the replica is parked, or on its way there or back.", "function_name", "replica")
	replicaState = describe("replica_state",
		"1 for the replica's timeout flag, and 0 for the others.", "function_name", "replica", "state")
	replicaInvocations = describe("replica_invocations_total",
		"Calls sent to the replica, by how they ended.", "function_name", "replica", "outcome")
)

func collectRouting(out chan<- prometheus.Metric, functions []routing.FunctionStats) {
	for _, f := range functions {
		name := f.String()
		out <- gauge(functionWaiting, float64(f.Waiting), name)
		out <- gauge(functionCallLimit, float64(f.CallLimit), name)
		out <- gauge(functionWanted, float64(f.Wanted), name)
		for _, r := range f.Replicas {
			out <- gauge(replicaRate, r.Rate, name, r.Name)
			out <- gauge(replicaTrend, float64(r.Trend), name, r.Name)
			out <- gauge(replicaInflight, float64(r.Inflight), name, r.Name)
			out <- gauge(replicaParked, oneIf(r.Parked), name, r.Name)
			for flag := routing.Healthy; flag <= routing.TimedOut; flag++ {
				out <- gauge(replicaState, oneIf(flag == r.Flag), name, r.Name, flag.String())
			}
			for outcome, count := range r.Ended {
				out <- prometheus.MustNewConstMetric(replicaInvocations, prometheus.CounterValue, float64(count),
					name, r.Name, routing.Outcome(outcome).String())
			}
		}
	}
}

var (
	gpuLabels        = []string{"gpu", "node", "model", "simulated"}
	gpuBookedCompute = describe("gpu_booked_compute_ratio",
		"Share of the GPU's compute that is booked, from 0 to 1.", gpuLabels...)
	gpuBookedMemory  = describe("gpu_booked_memory_bytes", "GPU memory that is booked.", gpuLabels...)
	gpuBookable      = describe("gpu_bookable_memory_bytes", "GPU memory that can be booked in all.", gpuLabels...)
	gpuForeignMemory = describe("gpu_held_by_others_memory_bytes",
		"GPU memory that programs other than the replicas hold.", gpuLabels...)
	gpuReplicas = describe("gpu_replicas", "Replicas on the GPU, parked ones too.", gpuLabels...)
	gpuHealthy  = describe("gpu_healthy",
		"0 where the driver has lost the GPU, or has reported a fault of the card itself.", gpuLabels...)
	gpuAvailable = describe("gpu_available", "1 where the GPU and its node can take new replicas.", gpuLabels...)
)

func collectGPUs(out chan<- prometheus.Metric, gpus []model.Usage) {
	for _, gpu := range gpus {
		labels := []string{gpu.UUID, gpu.Node, gpu.Model, strconv.FormatBool(gpu.Simulated)}
		out <- gauge(gpuBookedCompute, gpu.Booked.Compute.Fraction(), labels...)
		out <- gauge(gpuBookedMemory, float64(gpu.Booked.Memory), labels...)
		out <- gauge(gpuBookable, float64(gpu.Memory), labels...)
		out <- gauge(gpuForeignMemory, float64(gpu.UsedByOthers), labels...)
		out <- gauge(gpuReplicas, float64(gpu.Replicas), labels...)
		out <- gauge(gpuAvailable, oneIf(gpu.Available()), labels...)
		out <- gauge(gpuHealthy, oneIf(gpu.Fault == ""), labels...)
	}
}
