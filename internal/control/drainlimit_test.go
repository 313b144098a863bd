package control

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func TestOnlyAnAutoscalersCountMarksReplicasAsScaledDown(t *testing.T) {
	for name, test := range map[string]struct {
		count        function.Count
		hasHPA, want bool
	}{
		"the scaler":            {function.Count{Replicas: 1, ScaledDown: true}, false, true},
		"an HPA":                {function.Count{Replicas: 1}, true, true},
		"kubectl":               {function.Count{Replicas: 1}, false, false},
		"the API":               {function.ByHand(1, epoch), false, false},
		"the API, under an HPA": {function.ByHand(1, epoch), true, false},
		"a lower maximum":       {function.Count{Replicas: 2, ScaledDown: true}.To(1, "its maximum is 1"), false, false},
	} {
		w := newWorld(t)
		f := w.deploy("r1", 1)
		f.Count, f.HasHPA = test.count, test.hasHPA
		w.state.Replicas[refF] = []model.Replica{
			{Name: "a", Revision: "r1", Phase: model.Ready}, {Name: "b", Revision: "r1", Phase: model.Ready},
		}
		if stops := w.at(0).Stop; len(stops) != 1 || stops[0].ScaledDown != test.want {
			t.Errorf("for a count from %s, it stops %+v", name, stops)
		}
	}
}

func TestScaledDownReplicasLimitCountsOnlyWhileItIsAwaited(t *testing.T) {
	w := newWorld(t)
	w.state.Replicas[refF] = []model.Replica{{
		Name: "busy", Revision: "r1", Phase: model.Stopping, AwaitsDrain: true, ScaledDown: true, CallTimeout: 20 * time.Second,
	}}
	w.busy["busy"] = true
	for _, step := range []struct {
		seconds          time.Duration
		awaited, drained bool
	}{
		{0, false, false}, {1000, false, false},
		// The clock starts, and is reset because the wait ends.
		{1001, true, false}, {1020, true, false}, {1021, false, false}, {1040, false, false},
		// The clock starts anew, and runs on through a gap that is shorter than the limit.
		{1050, true, false}, {1052, true, false}, {1053, false, false}, {1068, false, false}, {1069, true, false}, {1070, true, true},
	} {
		// An update waits for the replicas of the old version to go.
		w.deploy(map[bool]string{false: "r1", true: "r2"}[step.awaited], 1)
		decision := w.at(step.seconds * time.Second)
		for _, clock := range decision.DrainClocks {
			w.state.Replicas[refF][0].DrainAwaitedSince = clock.AwaitedSince
		}
		if drained := len(decision.Drained) > 0; drained != step.drained {
			t.Errorf("after %d s, drained is %v", step.seconds, drained)
		}
	}
}
