package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

var (
	functionQueue     = describe("function_queue_seconds", "How long calls waited until they had a replica.", "function_name")
	functionFirstByte = describe("function_first_byte_seconds",
		"How long calls waited until the reply's body began, the queue included.", "function_name")
)

// collectWaits exports each function's wait histograms. It leaves out the functions that have had no call, because
// there may be thousands of them.
func collectWaits(out chan<- prometheus.Metric, functions []routing.FunctionStats) {
	for _, f := range functions {
		if f.Queue.Count > 0 {
			out <- waitHistogram(functionQueue, &f.Queue, f.String())
			out <- waitHistogram(functionFirstByte, &f.FirstByte, f.String())
		}
	}
}

func waitHistogram(desc *prometheus.Desc, h *routing.Histogram, functionName string) prometheus.Metric {
	return prometheus.MustNewConstHistogram(desc, h.Count, h.Seconds, h.Buckets(), functionName)
}
