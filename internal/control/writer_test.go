package control

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// gatedWrites makes writes that end only when the test lets them.
type gatedWrites struct {
	release chan struct{}
	begun   []string
}

func (g *gatedWrites) make(owner string, count int) (writes []Write) {
	for i := range count {
		key := fmt.Sprint(owner, i)
		writes = append(writes, Write{
			Kind: "test", Key: key, Owner: function.Ref{Name: owner},
			Begin: func() bool { g.begun = append(g.begun, key); return true },
			Do:    func(context.Context) error { <-g.release; return nil },
		})
	}
	return writes
}

func TestOneFunctionsSlowWritesLeaveSlotsForTheOthers(t *testing.T) {
	writer, g := newWorld(t).NewWriter(UrgentSlots), &gatedWrites{release: make(chan struct{})}
	writer.Submit(t.Context(), slices.Concat(g.make("slow", 100), g.make("woken", 1)))
	if len(g.begun) != UrgentSlots.Shared+1 || g.begun[UrgentSlots.Shared] != "woken0" {
		t.Errorf("these began: %q", g.begun)
	}
	close(g.release)
	writer.Wait()
	if len(g.begun) != 101 {
		t.Errorf("%d writes ran in the end", len(g.begun))
	}
}

func TestWritesOfManyFunctionsAreBounded(t *testing.T) {
	writer, g := newWorld(t).NewWriter(UrgentSlots), &gatedWrites{release: make(chan struct{})}
	var writes []Write
	for i := range 3 * UrgentSlots.All {
		writes = append(writes, g.make(fmt.Sprint("f", i, "-"), 1)...)
	}
	writer.Submit(t.Context(), writes)
	writer.Withdraw()
	close(g.release)
	writer.Wait()
	if len(g.begun) != UrgentSlots.All {
		t.Errorf("%d writes began", len(g.begun))
	}
}

func TestWritesOfOneKeyNeverOverlap(t *testing.T) {
	writer, g := newWorld(t).NewWriter(UrgentSlots), &gatedWrites{release: make(chan struct{})}
	for range 3 {
		writer.Submit(t.Context(), g.make("f", 1))
	}
	atOnce := len(g.begun)
	close(g.release)
	writer.Wait()
	if atOnce != 1 || len(g.begun) != 2 {
		t.Errorf("%d ran at once, and %d in all", atOnce, len(g.begun))
	}
}

func TestWriteEndsAtItsDeadlineOrSoonAfterTheLoop(t *testing.T) {
	for loopLasts, want := range map[time.Duration]time.Duration{time.Hour: WriteTimeout, time.Second: time.Second + WriteGrace} {
		synctest.Test(t, func(t *testing.T) {
			w, began := newWorld(t), time.Now()
			ctx, end := context.WithTimeout(t.Context(), loopLasts)
			defer end()
			writer := w.NewWriter(UrgentSlots)
			writer.Submit(ctx, []Write{{Kind: "test", Key: 1, Do: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}})
			writer.Wait()
			if took, counted := time.Since(began), len(w.failures) == 1; took != want || counted != (want == WriteTimeout) {
				t.Errorf("it ended after %s, and the failures are %q", took, w.failures)
			}
		})
	}
}

func TestFunctionsSlowCreatesLeaveASlotForItsOtherWrites(t *testing.T) {
	writer, g := newWorld(t).NewWriter(UrgentSlots), &gatedWrites{release: make(chan struct{})}
	writes := g.make("f", UrgentSlots.Shared+2)
	writes[UrgentSlots.Shared+1].Kind = "park"
	writer.Submit(t.Context(), writes)
	if last := g.begun[len(g.begun)-1]; len(g.begun) != UrgentSlots.Shared+1 || last != fmt.Sprint("f", UrgentSlots.Shared+1) {
		t.Errorf("these began: %q", g.begun)
	}
	close(g.release)
	writer.Wait()
}

func TestWriteThatCannotBeCancelledIsCountedOnceAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		writer := w.NewWriter(UrgentSlots)
		writer.Submit(t.Context(), []Write{{Kind: "disk", Key: 1, Do: func(ctx context.Context) error {
			time.Sleep(time.Hour)
			return ctx.Err()
		}}})
		time.Sleep(2 * WriteTimeout)
		w.mu.Lock()
		meanwhile := len(w.failures)
		w.mu.Unlock()
		writer.Wait()
		if meanwhile != 1 || len(w.failures) != 1 {
			t.Errorf("%d failures were counted while it hung, and %d in the end", meanwhile, len(w.failures))
		}
	})
}
