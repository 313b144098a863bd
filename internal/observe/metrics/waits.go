package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

var (
	functionQueue     = describe("function_queue_seconds", "How long calls waited until they had a replica.", "function_name")
	functionFirstByte = describe("function_first_byte_seconds", "How long calls waited until the reply's body began, the queue included.", "function_name")
)

// collectWaits leaves out the functions that have had no call, of which there may be thousands.
func collectWaits(out chan<- prometheus.Metric, functions []routing.FunctionStats) {
	for _, f := range functions {
		if f.Queue.Count > 0 {
			out <- prometheus.MustNewConstHistogram(functionQueue, f.Queue.Count, f.Queue.Seconds, f.Queue.Buckets(), f.String())
			out <- prometheus.MustNewConstHistogram(functionFirstByte, f.FirstByte.Count, f.FirstByte.Seconds, f.FirstByte.Buckets(), f.String())
		}
	}
}
