package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
)

var (
	outputDropped = describe("output_dropped_lines_total",
		"Lines of the process's output that were dropped, as they were not read in time or could not be written.", "source")
	logMemory        = describe("log_memory_bytes", "Memory that the replicas' log lines take.")
	openFilesRefused = describe("open_files_refusals_total", "Calls and connections refused at the limit of open files.")
)

// Output exports how many lines of the process's output were dropped.
func Output(queue *logqueue.Queue) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for source, label := range map[logqueue.Source]string{logqueue.Own: "own", logqueue.Relayed: "replica"} {
			out <- prometheus.MustNewConstMetric(outputDropped, prometheus.CounterValue, float64(queue.Dropped(source)), label)
		}
	})
}

// LogMemory exports how much of the budget for logs is in use.
func LogMemory(budget *logstore.Budget) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { out <- gauge(logMemory, float64(budget.Used())) })
}

// OpenFilesRefusals exports how many requests were refused for lack of file descriptors.
func OpenFilesRefusals(count func() uint64) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(openFilesRefused, prometheus.CounterValue, float64(count()))
	})
}
