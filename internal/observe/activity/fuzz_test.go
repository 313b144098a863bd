package activity_test

import (
	"encoding/json"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
)

// A report comes from another provider, which may run another release.
func FuzzAnyReportMergesIntoAFleet(f *testing.F) {
	const fleetText = `{"functions": [{"name": "f", "namespace": "ns"}],
		"replicas": [{"name": "r", "function": "f", "namespace": "ns", "state": "ready"}]}`
	var fleet overview.Fleet
	if err := json.Unmarshal([]byte(fleetText), &fleet); err != nil {
		f.Fatal(err)
	}
	seed := activity.Function{Ref: fleet.Functions[0].Ref(), Points: make([]activity.Point, 2)}
	seed.Replicas = []activity.Replica{{Name: "r", Rate: 2}}
	seed.Points[0].Calls = 1
	text, _ := json.Marshal(activity.Report{Step: 1, Functions: []activity.Function{seed}})
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		var (
			report activity.Report
			fleet  overview.Fleet
		)
		if json.Unmarshal(text, &report) != nil {
			return
		}
		_ = json.Unmarshal([]byte(fleetText), &fleet)
		activity.Collected{Reports: []activity.Report{{}, report}}.AddTo(&fleet)
		if calls := fleet.Functions[0].Calls; calls == nil || len(calls.History.Ready) == 0 {
			t.Fatalf("the function's calls are %+v", calls)
		}
	})
}
