package control

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/sys/probe"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

var errSilent = errors.New("no answer")

// stallWorld has one ready replica that its router reports as stalled. It runs the loop in a synctest bubble.
type stallWorld struct {
	*world
	// answer is the result of a probe at some time after the start. A probe that gets errSilent takes its whole timeout.
	answer func(elapsed time.Duration) error
	start  time.Time

	results sync.Mutex // guards all below
	probes  []probe.Request
	// hungAfter is when a pass first named the replica as hung, or 0.
	hungAfter time.Duration
	hung      Hung
}

func newStallWorld(t *testing.T) *stallWorld {
	w := &stallWorld{world: newWorld(t), start: time.Now(), answer: func(time.Duration) error { return errSilent }}
	w.config.Backend, w.config.Probe = w, w.probe
	w.deploy("r1", 1)
	w.state.Replicas[refF] = []model.Replica{{ID: "id-0", Name: "f-0", Revision: "r1", Phase: model.Ready, Address: "here:1"}}
	w.loads = []model.Load{{}, {Stalled: []string{"id-0"}}}
	return w
}

func (w *stallWorld) replica() *model.Replica { return &w.state.Replicas[refF][0] }

func (w *stallWorld) gate(share slice.Share) {
	w.state.GPUs = []model.GPU{{UUID: "gpu", Memory: slice.GiB}}
	w.replica().Booking = &model.Booking{GPUs: []string{"gpu"}, Mode: slice.Temporal, Size: slice.Size{Compute: share}}
}

func (w *stallWorld) probe(ctx context.Context, request probe.Request) error {
	w.results.Lock()
	w.probes = append(w.probes, request)
	w.results.Unlock()
	err := w.answer(time.Since(w.start))
	if errors.Is(err, errSilent) {
		pause.For(ctx, request.Timeout)
	}
	return err
}

func (w *stallWorld) Apply(_ context.Context, d *Decision) {
	w.results.Lock()
	defer w.results.Unlock()
	if len(d.Hung) > 0 && w.hungAfter == 0 {
		w.hungAfter, w.hung = time.Since(w.start), d.Hung[0]
	}
}

func (w *stallWorld) runFor(d time.Duration) {
	ctx, end := context.WithTimeout(w.t.Context(), d)
	defer end()
	if err := w.Run(ctx); err != nil {
		w.t.Fatal(err)
	}
}

func TestStalledReplicaIsHungOnceItsProbesFail(t *testing.T) {
	const second = time.Second
	for name, test := range map[string]struct {
		arrange func(*stallWorld)
		path    string
		probes  int
		// after is the second until the first probe, plus the probes' timeouts and the pauses between them.
		after time.Duration
	}{
		"no path": {func(*stallWorld) {}, "", 3, (1 + 3*5 + 2*2) * second},
		"ready path": {
			func(w *stallWorld) { w.state.Functions[0].Wanted.Spec.Ready.Path = "/ready" }, "/ready", 3, (1 + 3*5 + 2*2) * second,
		},
		"patient health probe": {func(w *stallWorld) {
			spec := w.state.Functions[0].Wanted.Spec
			spec.Ready.Path = "/ready"
			spec.Health = &function.Probe{Path: "/health", Timeout: 10 * second, Period: 7 * second, Failures: 4}
		}, "/health", 4, (1 + 4*10 + 3*7) * second},
		"older version": {func(w *stallWorld) {
			old := w.state.Functions[0].Wanted
			f := w.deploy("r2", 1)
			f.LastGood, old.Spec.Ready.Path, f.Wanted.Spec.Ready.Path = old, "/old", "/new"
		}, "/old", 3, (1 + 3*5 + 2*2) * second},
		"a tenth of the GPU's time": {func(w *stallWorld) { w.gate(slice.Whole / 10) }, "", 3, (1 + 3*(5+12) + 2*2) * second},
		"just woken": {
			func(w *stallWorld) { w.replica().Parking.Woke = w.start }, "", 3, 5*time.Minute + (3*5+2*2)*second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newStallWorld(t)
				test.arrange(w)
				w.runFor(6 * time.Minute)
				if w.hungAfter != test.after || w.hung.ID != "id-0" || w.hung.Failure.Reason != failure.Hung {
					t.Errorf("after %s, and not %s, it found %+v", w.hungAfter, test.after, w.hung)
				}
				if len(w.probes) != test.probes || w.probes[0].Path != test.path || w.probes[0].Address != "here:1" {
					t.Errorf("it sent %+v", w.probes)
				}
			})
		})
	}
}

func TestReplicaThatIsNotExpectedToAnswerIsNotProbed(t *testing.T) {
	for name, arrange := range map[string]func(*stallWorld){
		"not stalled":   func(w *stallWorld) { w.loads = []model.Load{{Stalled: []string{"another"}}} },
		"starting":      func(w *stallWorld) { w.replica().Phase = model.Starting },
		"stopping":      func(w *stallWorld) { w.replica().Phase = model.Stopping },
		"parked":        func(w *stallWorld) { w.replica().Parking.State = model.Parked },
		"giving way":    func(w *stallWorld) { w.replica().Parking.State = model.Draining },
		"lost node":     func(w *stallWorld) { w.replica().Lost = true },
		"silent router": func(w *stallWorld) { w.loads = append(w.loads, model.Load{RouterUnreachable: true}) },
		"no agent": func(w *stallWorld) {
			w.gate(slice.Whole)
			w.state.GPUs[0].NoAgent = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newStallWorld(t)
				arrange(w)
				w.runFor(time.Minute)
				if len(w.probes) > 0 || w.hungAfter > 0 {
					t.Errorf("it sent %d probes, and found %+v", len(w.probes), w.hung)
				}
			})
		})
	}
}

func TestReplicaIsLeftAloneUnlessItsProbesKeepFailing(t *testing.T) {
	silentBetween := func(from, to time.Duration) func(time.Duration) error {
		return func(elapsed time.Duration) error {
			if elapsed >= from && elapsed < to {
				return errSilent
			}
			return nil
		}
	}
	for name, test := range map[string]struct {
		answer func(time.Duration) error
		hung   bool
	}{
		"sound":                        {silentBetween(0, 0), false},
		"fails twice":                  {silentBetween(0, 10*time.Second), false},
		"cut off":                      {func(time.Duration) error { return probe.ErrUnreachable }, false},
		"later busy with a long call":  {silentBetween(time.Minute, 5*time.Minute), false},
		"later hangs for good instead": {silentBetween(time.Minute, time.Hour), true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newStallWorld(t)
				w.answer = test.answer
				w.runFor(10 * time.Minute)
				if hung := w.hungAfter > 0; hung != test.hung || len(w.probes) < 30 || len(w.probes) > 65 {
					t.Errorf("after %d probes it found %+v", len(w.probes), w.hung)
				}
			})
		})
	}
}

func TestAnswerToACallEndsTheProbing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newStallWorld(t)
		// The answer comes during the last probe, and after the last poll before that probe fails.
		time.AfterFunc(19500*time.Millisecond, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.loads = slices.Clone(w.loads[:1])
		})
		w.runFor(time.Minute)
		if w.hungAfter > 0 || len(w.probes) != 3 || len(w.stalls.hung) > 0 {
			t.Errorf("after %d probes it found %+v", len(w.probes), w.hung)
		}
	})
}
