package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestEachUnloadOfThisTermIsCountedOnce(t *testing.T) {
	var p Places
	ref, pinned := function.Ref{Name: "f", Namespace: "ns"}, function.Ref{Name: "pinned", Namespace: "ns"}
	pass := func(place function.Place, residency function.Residency, parkedAt ...int64) {
		var replicas []model.Replica
		for _, second := range parkedAt {
			replicas = append(replicas, model.Replica{Parking: model.Parking{State: model.Parked, Since: time.Unix(second, 0)}})
		}
		status := function.Status{Details: function.Details{Place: place}, History: function.History{Residency: residency}}
		for range 2 {
			p.Observe(fleet.Snapshot{Replicas: map[function.Ref][]model.Replica{ref: replicas}},
				map[function.Ref]function.Status{ref: status, pinned: {}})
		}
	}
	pass(function.PlaceParked, function.Residency{Why: "under the last leader"}, 2)
	pass(function.PlaceGPU, function.Residency{})
	pass(function.PlaceParked, function.Residency{}, 3, 3)
	pass(function.PlaceStopped, function.Residency{Why: "to make room for g"})
	pass(function.PlaceStopped, function.Residency{Unloaded: true})
	const want = `
# HELP faas_slice_function_place 1 for where the model is, and 0 for the other places.
# TYPE faas_slice_function_place gauge
faas_slice_function_place{function_name="f.ns",place="gpu"} 0
faas_slice_function_place{function_name="f.ns",place="parked"} 0
faas_slice_function_place{function_name="f.ns",place="stopped"} 1
# HELP faas_slice_function_unloads_total Times that the function left its GPU, by how: parked, or stopped to give way.
# TYPE faas_slice_function_unloads_total counter
faas_slice_function_unloads_total{function_name="f.ns",how="parked"} 2
faas_slice_function_unloads_total{function_name="f.ns",how="stopped"} 1
`
	err := testutil.CollectAndCompare(&p, strings.NewReader(want), "faas_slice_function_place", "faas_slice_function_unloads_total")
	if err != nil {
		t.Error(err)
	}
	p.Forget()
	if got := testutil.CollectAndCount(&p); got != 0 {
		t.Errorf("a provider that no longer leads has %d series", got)
	}
}
