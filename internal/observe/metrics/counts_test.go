package metrics

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestCountsAreThoseOfTheLastStepAndEndWithTheTerm(t *testing.T) {
	var c Counts
	kept, deleted := function.Ref{Name: "kept", Namespace: "ns"}, function.Ref{Name: "deleted", Namespace: "ns"}
	c.Observe(map[function.Ref]function.Status{kept: {Waiting: 3}, deleted: {Waiting: 1}})
	c.Observe(map[function.Ref]function.Status{kept: {Ready: 1, Waiting: 2}})
	const want = `
# HELP faas_slice_function_ready_replicas Replicas that take calls, parked ones too.
# TYPE faas_slice_function_ready_replicas gauge
faas_slice_function_ready_replicas{function_name="kept.ns"} 1
# HELP faas_slice_function_waiting_replicas Replicas that have no room, or are held back after a failure.
# TYPE faas_slice_function_waiting_replicas gauge
faas_slice_function_waiting_replicas{function_name="kept.ns"} 2
`
	if err := testutil.CollectAndCompare(&c, strings.NewReader(want)); err != nil {
		t.Error(err)
	}
	c.Forget()
	if got := testutil.CollectAndCount(&c); got != 0 {
		t.Errorf("a provider that no longer leads has %d series", got)
	}
}
