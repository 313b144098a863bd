package fleet_test

import (
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

func TestFailuresHoldLongerUntilTheyAreForgotten(t *testing.T) {
	at := func(ms int64) time.Time { return time.UnixMilli(ms) }
	var f fleet.Failures
	for _, step := range []struct {
		ms      int64
		failure string
		want    fleet.Hold
	}{
		{0, "", fleet.Hold{}},
		{10, "first", fleet.Hold{Held: "first", HeldSince: at(10)}},
		{200, "beside it", fleet.Hold{Held: "first", HeldSince: at(10)}},
		{260, "", fleet.Hold{}},
		{300, "second", fleet.Hold{Held: "second", HeldSince: at(10)}},
		{799, "", fleet.Hold{Held: "second", HeldSince: at(10)}},
		{70_000, "much later", fleet.Hold{Held: "much later", HeldSince: at(70_000)}},
		{70_250, "", fleet.Hold{}},
	} {
		if step.failure != "" {
			f.Add(at(step.ms), step.failure, false)
		}
		if got := f.Hold(at(step.ms)); got != step.want {
			t.Errorf("at %d ms it is %+v, and not %+v", step.ms, got, step.want)
		}
	}
}
