package control

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
)

// portWorld has one ready replica with no calls, whose port is closed at the times that the test chooses.
type portWorld struct {
	*stallWorld
	closed func(elapsed time.Duration) bool
	checks atomic.Int32
}

func (w *portWorld) PortIsClosed(context.Context, fleet.ReplicaRef, string) bool {
	w.checks.Add(1)
	return w.closed(time.Since(w.start))
}

func TestReplicaIsHungOnceItsPortStaysClosed(t *testing.T) {
	const second = time.Second
	closedWhen := func(closed func(time.Duration) bool) func(*portWorld) {
		return func(w *portWorld) { w.closed = closed }
	}
	for name, test := range map[string]struct {
		arrange   func(*portWorld)
		hungAfter time.Duration
		// checks is how many are made in 65 s, where the replica is left alone.
		checks int32
	}{
		"closed":            {func(*portWorld) {}, 20 * second, 0},
		"open":              {closedWhen(func(time.Duration) bool { return false }), 0, 6},
		"closed for a time": {closedWhen(func(at time.Duration) bool { return at < 19*second }), 0, 10},
		"closed at times":   {closedWhen(func(at time.Duration) bool { return at%(10*second) < 5*second }), 0, 23},
		"starting":          {func(w *portWorld) { w.replica().Phase = model.Starting }, 0, 0},
		"stopping":          {func(w *portWorld) { w.replica().Phase = model.Stopping }, 0, 0},
		"parked":            {func(w *portWorld) { w.replica().Parking.State = model.Parked }, 0, 0},
		"giving way":        {func(w *portWorld) { w.replica().Parking.State = model.Draining }, 0, 0},
		"lost node":         {func(w *portWorld) { w.replica().Lost = true }, 0, 0},
		"long call":         {func(w *portWorld) { w.loads = []model.Load{{LongestCall: time.Minute}} }, 0, 0},
		"long call, and other calls fail": {
			func(w *portWorld) { w.loads = []model.Load{{LongestCall: time.Minute}, {Flagged: []string{"id-0"}}} }, 20 * second, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &portWorld{stallWorld: newStallWorld(t), closed: func(time.Duration) bool { return true }}
				w.config.Backend, w.loads = w, nil
				test.arrange(w)
				w.runFor(65 * second)
				if w.hungAfter != test.hungAfter || w.hungAfter > 0 && !strings.Contains(w.hung.Failure.Text, "closed its port") {
					t.Errorf("after %s, and not %s, it found %+v", w.hungAfter, test.hungAfter, w.hung)
				}
				if checks := w.checks.Load(); w.hungAfter == 0 && checks != test.checks {
					t.Errorf("it made %d checks, and not %d", checks, test.checks)
				}
			})
		})
	}
}
