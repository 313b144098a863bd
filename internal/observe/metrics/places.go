package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

var (
	functionPlace = describe("function_place",
		"1 for where the model is, and 0 for the other places.", "function_name", "place")
	functionNextCall = describe("function_next_call_wait_seconds",
		"About how long the next call will wait for a wake or a load; 0 on a GPU, and where it is not known.", "function_name")
	functionParkedMemory = describe("function_parked_memory_bytes",
		"Host memory that the function's parked replicas take.", "function_name")
	functionUnloads = describe("function_unloads_total",
		"Times that the function left its GPU, by how: parked, or stopped to give way.", "function_name", "how")

	nodeParkedMemory = describe("node_parked_memory_bytes", "Host memory that the machine's parked replicas take.", "node")
	nodeParkBudget   = describe("node_park_memory_budget_bytes",
		"Host memory that the machine's parked replicas may take. A machine with no limit has no series.", "node")
)

// collectHostMemory exports what parking takes of each machine's host memory.
func collectHostMemory(out chan<- prometheus.Metric, gpus []model.Usage) {
	for _, machine := range overview.HostMemoryOf(gpus) {
		out <- gauge(nodeParkedMemory, float64(machine.Parked), machine.Node)
		if machine.Budget != nil {
			out <- gauge(nodeParkBudget, float64(*machine.Budget), machine.Node)
		}
	}
}

// Places exports where each model that gives way is, and counts its unloads by comparing each pass of the control loop
// with the one before. Only one goroutine at a time may call Observe or Forget. The zero value exports no series.
type Places struct {
	mu     sync.Mutex // guards models, which is replaced as a whole and never changed in place
	models map[function.Ref]modelPlace
}

// modelPlace is one function as of the last pass.
type modelPlace struct {
	place         function.Place
	nextCallWaits time.Duration
	hostMemory    slice.Bytes
	// parks and stops count the unloads.
	parks, stops int
	// lastParked is the time of the latest parking that has been seen.
	lastParked time.Time
	// gaveWay says that the function lacks a replica because that was stopped to give way.
	gaveWay bool
}

// Observe records one pass. What happened to a function before the first pass that shows it is not counted, because
// that was the previous leader's to report.
func (p *Places) Observe(snapshot fleet.Snapshot, statuses map[function.Ref]function.Status) {
	models := make(map[function.Ref]modelPlace, len(p.models))
	for ref, status := range statuses {
		if status.Place == "" {
			continue
		}
		before, known := p.models[ref]
		now := before
		now.place, now.nextCallWaits, now.hostMemory = status.Place, status.NextCallWaits, status.HostMemory
		now.countParks(snapshot.Replicas[ref])
		now.countStop(status.Residency)
		if !known {
			now.parks, now.stops = 0, 0
		}
		models[ref] = now
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.models = models
}

// countParks counts the replicas that have been parked since the last pass.
func (m *modelPlace) countParks(replicas []model.Replica) {
	counted := m.lastParked
	for i := range replicas {
		parking := &replicas[i].Parking
		if parking.State != model.Parked || !parking.Since.After(counted) {
			continue
		}
		m.parks++
		if parking.Since.After(m.lastParked) {
			m.lastParked = parking.Since
		}
	}
}

// countStop counts a stop since the last pass. A function that was scaled to zero gave way to nobody, and has no Why.
func (m *modelPlace) countStop(residency function.Residency) {
	gaveWay := residency.Why != ""
	if gaveWay && !m.gaveWay {
		m.stops++
	}
	m.gaveWay = gaveWay
}

// Forget drops all series. A provider calls it when it stops being the leader.
func (p *Places) Forget() { p.Observe(fleet.Snapshot{}, nil) }

// Describe implements prometheus.Collector.
func (*Places) Describe(out chan<- *prometheus.Desc) {
	out <- functionPlace
	out <- functionNextCall
	out <- functionParkedMemory
	out <- functionUnloads
}

// Collect implements prometheus.Collector.
func (p *Places) Collect(out chan<- prometheus.Metric) {
	p.mu.Lock()
	models := p.models
	p.mu.Unlock()
	for ref, m := range models {
		name := ref.String()
		for _, place := range []function.Place{function.PlaceGPU, function.PlaceParked, function.PlaceStopped} {
			out <- gauge(functionPlace, oneIf(place == m.place), name, string(place))
		}
		out <- gauge(functionNextCall, m.nextCallWaits.Seconds(), name)
		out <- gauge(functionParkedMemory, float64(m.hostMemory), name)
		out <- prometheus.MustNewConstMetric(functionUnloads, prometheus.CounterValue, float64(m.parks), name, "parked")
		out <- prometheus.MustNewConstMetric(functionUnloads, prometheus.CounterValue, float64(m.stops), name, "stopped")
	}
}
