package routing_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// routeCalls gives the time of one lease and its end, while that share of the replicas has a call.
func routeCalls(b *testing.B, replicas int, busy float64) float64 {
	table, target := routing.NewTable(routing.DefaultLimits()), model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
	for i := range replicas {
		target.Endpoints = append(target.Endpoints, model.Endpoint{ID: fmt.Sprint(i), Name: fmt.Sprint(i)})
	}
	table.Set(ref, target)

	const calls = 500_000
	inflight, start := make(chan *routing.Lease, int(busy*float64(replicas))+1), time.Now()
	for range calls {
		lease, err := table.Lease(b.Context(), ref)
		if err != nil {
			b.Fatal(err)
		}
		if inflight <- lease; len(inflight) == cap(inflight) {
			(<-inflight).End(routing.Answered)
		}
	}
	return float64(time.Since(start)) / calls
}

// BenchmarkRoutingCost compares a choice among 1,000 replicas with one among 10. The target is at most 3 times.
func BenchmarkRoutingCost(b *testing.B) {
	for name, busy := range map[string]float64{"idle": 0, "half-busy": 0.5, "two-calls-each": 2} {
		b.Run(name, func(b *testing.B) {
			var few, many float64
			for b.Loop() {
				few, many = routeCalls(b, 10, busy), routeCalls(b, 1000, busy)
			}
			b.ReportMetric(many, "ns/op")
			b.ReportMetric(many/few, "of-10")
		})
	}
}
