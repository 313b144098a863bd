// Package mps_test holds the simulated MPS control program to the replies of NVIDIA's, which are those of drivers
// 550.163.01 and 535.309.01 on a machine with no GPU. With the tag mps it also runs NVIDIA's own.
package mps_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for began := time.Now(); check() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			must(t, check())
		}
	}
}

// newMPS names a daemon in a folder of its own. A test's temporary folder may be too long for a socket.
func newMPS(t *testing.T, control gpu.Control) gpu.MPS {
	t.Helper()
	root, err := os.MkdirTemp("/tmp", "mps-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	return gpu.MPS{Daemon: gpu.Daemon{UUID: "GPU-a", Root: root}, Control: control}
}

// supervise runs the daemon until the test ends, and returns once it answers.
func supervise(t *testing.T, mps gpu.MPS) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var supervisor sync.WaitGroup
	supervisor.Go(func() { mps.Supervise(ctx, slog.New(slog.DiscardHandler)) })
	t.Cleanup(func() {
		stop()
		supervisor.Wait()
	})
	eventually(t, func() error { return mps.Ping(ctx) })
}

func checkReplies(t *testing.T, control gpu.Control, is535 bool) {
	var recorded []struct{ Command, Reply, ReplyOf535 string }
	data, err := os.ReadFile("testdata/replies.json")
	must(t, err)
	must(t, json.Unmarshal(data, &recorded))

	mps := newMPS(t, control)
	must(t, mps.Prepare())
	if err := mps.Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "Cannot find MPS control daemon process") {
		t.Errorf("with no daemon, a question gives %v", err)
	}
	supervise(t, mps)
	before := mps.LastLogLines(100)
	for _, exchange := range recorded {
		want := exchange.Reply
		if is535 && exchange.ReplyOf535 != "" {
			want = exchange.ReplyOf535
		}
		if got, err := control.Ask(t.Context(), mps.Daemon, exchange.Command); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", exchange.Command, got, err, want)
		}
	}
	if err := mps.Check(t.Context()); err != nil {
		t.Errorf("a daemon that has had no client is not ready: %v", err)
	}
	if after := mps.LastLogLines(100); len(after) != len(before) {
		t.Errorf("our own questions count as events in the log: %q", after)
	}
}

func TestSimulatorGivesTheRecordedReplies(t *testing.T) { checkReplies(t, simulated.Control{}, false) }
