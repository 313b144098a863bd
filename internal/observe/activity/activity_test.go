package activity_test

import (
	"encoding/json"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestEitherProviderGivesTheSumOfBothPasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ref := function.Ref{Name: "f", Namespace: "ns"}
		// Each makes one call after another from its start on.
		provider := func(each time.Duration) *activity.Recorder {
			table := routing.NewTable(routing.DefaultLimits())
			table.Set(ref, model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings(), Endpoints: []model.Endpoint{{ID: "a", Name: "a"}}})
			recorder := activity.NewRecorder(table)
			go recorder.Run(t.Context())
			go func() {
				for time.Sleep(time.Millisecond); t.Context().Err() == nil; {
					lease, _ := table.Lease(t.Context(), ref)
					select {
					case <-time.After(each):
					case <-t.Context().Done():
					}
					lease.ChunkReceived()
					lease.End(routing.Answered)
				}
			}()
			return recorder
		}
		old := provider(40 * time.Millisecond)
		time.Sleep(10 * time.Minute)
		young := provider(200 * time.Millisecond)
		time.Sleep(35 * time.Second)

		for _, order := range [][]*activity.Recorder{{old, young}, {young, old}} {
			var sent activity.Report
			if data, err := json.Marshal(order[1].Report()); err != nil || json.Unmarshal(data, &sent) != nil {
				t.Fatal(err)
			}
			fleet := overview.Fleet{Functions: []overview.Function{{Deployment: types.FunctionDeployment{Service: "f", Namespace: "ns"}}}}
			activity.Collected{Reports: []activity.Report{order[0].Report(), sent}}.AddTo(&fleet)
			c := fleet.Functions[0].Calls
			if want := append(slices.Repeat([]float64{25}, 27), 29.9, 30, 30); !slices.Equal(c.History.PerSecond, want) || !slices.Equal(c.History.Ready, slices.Repeat([]int{1}, 30)) {
				t.Errorf("its past is %+v", c.History)
			}
			if c.PerSecond < 29 || c.PerSecond > 31 || c.Inflight != 2 || c.P50Seconds < 0.03 || c.P50Seconds > 0.04 || c.P99Seconds < 0.19 || c.P99Seconds > 0.25 {
				t.Errorf("now it has %+v", c)
			}
		}
	})
}

func TestFailedCallsAreATroubleForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ref, table := function.Ref{Name: "f"}, routing.NewTable(routing.DefaultLimits())
		table.Set(ref, model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings(), Endpoints: []model.Endpoint{{ID: "a"}}})
		recorder := activity.NewRecorder(table)
		go recorder.Run(t.Context())
		for _, outcome := range []routing.Outcome{routing.Failed, routing.Answered, routing.Rejected, routing.Silent, routing.Cancelled} {
			lease, _ := table.Lease(t.Context(), ref)
			lease.End(outcome)
		}
		for _, want := range []string{"2 of its calls failed in the last minute; faas-cli logs may say why", ""} {
			time.Sleep(45 * time.Second)
			fleet := overview.Fleet{Functions: []overview.Function{{Deployment: types.FunctionDeployment{Service: "f"}, State: function.Ready}}}
			report := recorder.Report()
			activity.Collected{Reports: []activity.Report{report}}.AddTo(&fleet)
			if got := fleet.Functions[0].Trouble; got != want {
				t.Errorf("its trouble is %q, and not %q", got, want)
			}
		}
	})
}
