package metrics

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestNewLeaderCountsOnlyWhatHappensInItsTerm(t *testing.T) {
	s, ref := NewStarts(), function.Ref{Name: "f", Namespace: "ns"}
	r := model.Replica{Name: "f-0", Phase: model.Ready, Restarts: 7, LastFailure: failure.Failure{Reason: failure.Exit}, StartingSince: time.Unix(1, 0)}
	observe := func(series int) {
		t.Helper()
		for range 2 {
			s.Observe(fleet.Snapshot{Functions: []fleet.Function{{Ref: ref}}, Replicas: map[function.Ref][]model.Replica{ref: {r}}})
		}
		if got := testutil.CollectAndCount(s); got != series {
			t.Fatalf("with %+v there are %d series", r, got)
		}
	}
	observe(0)
	r.Phase, r.Restarts, r.LastFailure, r.StartingSince = model.Starting, 8, failure.Failure{}, time.Unix(2, 0)
	observe(0)
	r.Phase, r.LastFailure.Reason = model.Ready, failure.Health
	observe(2)
	if got := testutil.ToFloat64(s.restarts.WithLabelValues("f.ns", "health")); got != 1 {
		t.Errorf("it counts %v", got)
	}
	s.Forget()
	observe(0)
}
