package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
)

var (
	keyRefusals      = describe("key_refusals_total", "Calls refused for their API key (401) or its limits (429).", "key", "code")
	accessLogDropped = describe("access_log_dropped_lines_total", "Lines of the access log that could not be written in time.")
)

// Access exports what access control has refused, and what its log has dropped.
func Access(control *access.Control) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for kind, count := range control.Refusals() {
			out <- prometheus.MustNewConstMetric(keyRefusals, prometheus.CounterValue, float64(count), kind.Key, strconv.Itoa(kind.Status))
		}
		if control.Log != nil {
			out <- prometheus.MustNewConstMetric(accessLogDropped, prometheus.CounterValue, float64(control.Log.Dropped(logqueue.Own)))
		}
	})
}
