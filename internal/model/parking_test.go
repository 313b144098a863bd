package model_test

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
)

func TestFailedWakeGetsNoCallUntilItsEndIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		refusal  string
		phase    model.Phase
		restarts int
		want     model.ParkState
	}{
		"woken":             {"", model.Ready, 0, model.Awake},
		"still looks ready": {"no", model.Ready, 0, model.Waking},
		"seen to be down":   {"no", model.Starting, 0, model.Awake},
		"started again":     {"no", model.Ready, 1, model.Awake},
	} {
		now := time.Unix(100, 0)
		r := model.Replica{Phase: c.phase, Restarts: c.restarts, Parking: model.Parking{State: model.Waking, Since: now}}
		r.Applied = model.Applied{Acknowledged: r.Parking.Token(), Refusal: c.refusal}
		if got := r.Advance(now).State; got != c.want {
			t.Errorf("%s: it is %q, and not %q", name, got, c.want)
		}
	}
}
