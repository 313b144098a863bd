package gpu

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err != nil {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("process %d is left", pid)
		}
	}
}

func TestKilledDaemonIsStartedAgainInTheSameDirectoryWithoutItsOldServer(t *testing.T) {
	t.Setenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "10")
	mps := MPS{Daemon: Daemon{UUID: "GPU-a", Root: t.TempDir()}, Control: Program{ControlPath: "testdata/mps-control.sh"}}
	if mps.Ping(t.Context()) == nil {
		t.Fatal("a complaint with exit code 0 passed for an answer")
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var supervisor sync.WaitGroup
	supervisor.Go(func() { mps.Supervise(ctx, slog.New(slog.DiscardHandler)) })
	running := func() (daemon, server int, pipes os.FileInfo) {
		if err := mps.Await(ctx); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(filepath.Join(mps.Pipes(), "control"))
		pipes, _ = os.Stat(mps.Pipes())
		if _, err := fmt.Sscanf(string(text), "%d %d GPU-a unlimited", &daemon, &server); err != nil || pipes.Mode().Perm() != 0o777 {
			t.Fatalf("the daemon says %q, in a directory of mode %s", text, pipes.Mode())
		}
		return daemon, server, pipes
	}

	daemon, server, before := running()
	if err := syscall.Kill(daemon, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitExit(t, server)
	daemon, server, after := running()
	if !os.SameFile(before, after) {
		t.Error("the pipe directory was replaced")
	}
	stop()
	supervisor.Wait()
	awaitExit(t, daemon)
	awaitExit(t, server)
}
