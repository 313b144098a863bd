package metrics

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// Gateway exports the series of the OpenFaaS gateway under their usual names, so that existing dashboards work with a
// standalone provider.
type Gateway struct {
	table *routing.Table
	// functions maps a function.Ref to its *functionSeries.
	functions sync.Map
}

// functionSeries are the gateway's series for one function.
type functionSeries struct {
	started prometheus.Counter
	total   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

// NewGateway returns a Gateway that counts the calls to the table's functions.
func NewGateway(table *routing.Table) *Gateway { return &Gateway{table: table} }

func newSeries(ref function.Ref) *functionSeries {
	name := prometheus.Labels{"function_name": ref.String()}
	return &functionSeries{
		started: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "gateway_function_invocation_started", Help: "Calls that have begun.", ConstLabels: name,
		}),
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gateway_function_invocation_total", Help: "Calls that have ended, by status.", ConstLabels: name,
		}, []string{"code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "gateway_functions_seconds", Help: "How long calls took, waiting included.", ConstLabels: name,
		}, []string{"code"}),
	}
}

// Begin counts the start of a call, and returns a function to call with the call's final status. For a function that is
// not deployed, Begin makes no series and returns nil. Nor does it count a call whose target is a passive path: a
// scrape of a sleeping function is neither use nor a failure.
func (g *Gateway) Begin(ref function.Ref, target string, start time.Time) (done func(status int)) {
	if g.table.IsPassive(ref, target) {
		return nil
	}
	found, known := g.functions.Load(ref)
	if !known {
		if !g.table.Has(ref) {
			return nil
		}
		// A scrape also frees the series of deleted functions, but a provider may never be scraped.
		g.forgetDeleted()
		found, _ = g.functions.LoadOrStore(ref, newSeries(ref))
	}
	s := found.(*functionSeries)
	s.started.Inc()
	return func(status int) {
		code := strconv.Itoa(status)
		s.total.WithLabelValues(code).Inc()
		s.seconds.WithLabelValues(code).Observe(time.Since(start).Seconds())
	}
}

var serviceCount = prometheus.NewDesc("gateway_service_count",
	"Replicas that the function should have.", []string{"function_name"}, nil)

func (g *Gateway) collect(out chan<- prometheus.Metric, functions []routing.FunctionStats) {
	for _, f := range functions {
		out <- gauge(serviceCount, float64(f.Wanted), f.String())
	}
	g.forgetDeleted()
	for _, found := range g.functions.Range {
		s := found.(*functionSeries)
		s.started.Collect(out)
		s.total.Collect(out)
		s.seconds.Collect(out)
	}
}

// forgetDeleted drops the series of the functions that are no longer in the routing table.
func (g *Gateway) forgetDeleted() {
	for ref := range g.functions.Range {
		if !g.table.Has(ref.(function.Ref)) {
			g.functions.Delete(ref)
		}
	}
}
