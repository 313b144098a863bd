package control

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/watchdog"
)

// hanging is a back end and routers whose calls of one name block until the channel is closed.
type hanging struct {
	*world
	call    string
	release chan struct{}
}

func (h hanging) Apply(context.Context, *Decision) {
	if h.call == "Apply" {
		<-h.release
	}
}

func (h hanging) Drained(ctx context.Context, _ []Drain) []Drain {
	<-ctx.Done()
	return nil
}

func (h hanging) Loads(function.Ref) []model.Load {
	// A pass reads the loads too, but only a scale tick does while no pass holds its lock.
	if h.call == "Loads" && h.passing.TryLock() {
		h.passing.Unlock()
		<-h.release
	}
	return nil
}

func runHanging(t *testing.T, call string) (h hanging, stop func()) {
	h = hanging{world: newWorld(t), call: call, release: make(chan struct{})}
	h.config.Backend, h.config.Routers = h, h
	f := h.deploy("r", 1)
	f.Autoscaled, f.CountUnrecorded = true, true
	h.state.Replicas[refF] = []model.Replica{{Name: "old", Phase: model.Stopping, AwaitsDrain: true}}
	return h, h.start()
}

func (w *world) start() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) }) // This back end's Observe never fails.
	return func() {
		cancel()
		running.Wait()
	}
}

func TestLoopIsStalledWhileAPassOrATickHangs(t *testing.T) {
	for call, want := range map[string]string{"Apply": "a pass has not ended", "Loads": "a scale tick has not ended"} {
		synctest.Test(t, func(t *testing.T) {
			h, stop := runHanging(t, call)
			time.Sleep(watchdog.Limit - time.Second)
			if err := h.Stalled(); err != nil {
				t.Errorf("before the limit: %v", err)
			}
			time.Sleep(2 * watchdog.Limit)
			go stop() // A loop that cannot end stays stalled.
			time.Sleep(5 * time.Second)
			if err := h.Stalled(); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("with %s hanging: %v", call, err)
			}
			close(h.release)
			time.Sleep(2 * WriteGrace)
			if err := h.Stalled(); err != nil {
				t.Errorf("after %s has returned: %v", call, err)
			}
		})
	}
}

func TestLoopIsStalledWhenADuePassDoesNotBegin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		defer w.start()()
		synctest.Wait()
		w.Loop.mu.Lock()
		w.restUntil = time.Now().Add(time.Hour)
		w.Loop.mu.Unlock()
		w.PassAgainIn(time.Second)
		time.Sleep(3 * watchdog.Limit)
		if err := w.Stalled(); !strings.Contains(fmt.Sprint(err), "a pass that is due has not begun") {
			t.Errorf("the verdict is %v", err)
		}
	})
}

func TestIdlenessHangingWritesAndAPauseAreNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(w *world, when string) {
			for range 3 * watchdog.Limit / time.Second {
				time.Sleep(time.Second)
				if err := w.Stalled(); err != nil {
					t.Fatalf("%s: %v", when, err)
				}
			}
		}
		idle := newWorld(t)
		stop := idle.start()
		check(idle, "with nothing to do")
		stop()
		idle.Trigger()
		check(idle, "between two runs")
		stop = idle.start()
		check(idle, "in the second run")
		stop()

		h, stop := runHanging(t, "")
		check(h.world, "while writes and drains hang")
		stop()
		if len(h.counts) == 0 {
			t.Error("no write was tried")
		}
	})
}
