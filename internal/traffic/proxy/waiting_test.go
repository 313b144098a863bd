package proxy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// newFullRig returns a rig whose only slot is taken, until the lease ends.
func newFullRig(t *testing.T) (*rig, *routing.Lease) {
	calls := patient
	calls.MaxInflight = 1
	r := newRig(t, calls, echo)
	held, err := r.table.Lease(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	return r, held
}

func awaitQueue(t *testing.T, r *rig, waiting int) {
	t.Helper()
	for start := time.Now(); r.table.Stats()[0].Waiting != waiting; time.Sleep(time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("the queue never came to hold %d calls", waiting)
		}
	}
}

func TestCallerWithAnUnreadBodyThatHangsUpLeavesTheQueue(t *testing.T) {
	r, held := newFullRig(t)
	defer held.End(routing.Cancelled)
	for _, size := range []int{20_000, 500_000, 30 << 20} {
		conn := r.dial()
		conn.send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size)))
		awaitQueue(t, r, 1)
		_ = conn.Close()
		awaitQueue(t, r, 0)
		r.await("the body is released", func() bool { return r.bodies.Used() == 0 })
	}
}

func TestBodyThatWasReadAheadArrivesWhole(t *testing.T) {
	for _, size := range []int{500_000, 3 << 20, 40 << 20} {
		r, held := newFullRig(t)
		body := strings.Repeat("0123456789abcdef!", size/17)
		go func() {
			time.Sleep(time.Second)
			held.End(routing.Cancelled)
		}()
		if _, reply, err := r.post(t.Context(), body); reply != body || err != nil {
			t.Errorf("%d bytes came back as %d: %v", len(body), len(reply), err)
		}
	}
}
