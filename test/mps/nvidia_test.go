//go:build mps

package mps_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

var unpacked = map[string]*string{
	"535": flag.String("mps-535", "", "the folder in which nvidia-cuda-mps of driver 535 is unpacked"),
	"550": flag.String("mps-550", "", "the same for driver 550"),
}

// find looks for one driver's programs with a PATH that, like a user's on Debian, lacks the server.
func find(t *testing.T, driver string) gpu.Program {
	t.Helper()
	if *unpacked[driver] == "" {
		t.Fatalf("-mps-%s is missing; run make test-mps", driver)
	}
	t.Setenv("PATH", filepath.Join(*unpacked[driver], "usr/bin")+":/usr/bin:/bin")
	program, err := gpu.FindProgram()
	must(t, err)
	return program
}

func withEachDriver(t *testing.T, test func(t *testing.T, driver string, program gpu.Program)) {
	for driver := range unpacked {
		t.Run(driver, func(t *testing.T) { test(t, driver, find(t, driver)) })
	}
}

// withServer gives the daemon a shell script for its server.
func withServer(t *testing.T, program gpu.Program, script string) gpu.Program {
	t.Helper()
	program.ServerPath = filepath.Join(t.TempDir(), "nvidia-cuda-mps-server")
	must(t, os.WriteFile(program.ServerPath, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	return program
}

func startServer(t *testing.T, mps gpu.MPS) {
	t.Helper()
	_, err := mps.Control.Ask(t.Context(), mps.Daemon, fmt.Sprintf("start_server -uid %d", os.Geteuid()))
	must(t, err)
}

func TestNVIDIAGivesTheRecordedReplies(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string, program gpu.Program) { checkReplies(t, program, driver == "535") })
}

// NVIDIA's server finds no GPU of that name, so it fails.
func TestDaemonWhoseServerFailsAnswersAndIsNotReady(t *testing.T) {
	withEachDriver(t, func(t *testing.T, _ string, program gpu.Program) {
		mps := newMPS(t, program)
		supervise(t, mps)
		startServer(t, mps)
		eventually(t, func() error {
			if _, failed := errors.AsType[*gpu.ServerFailedError](mps.Check(t.Context())); !failed {
				return errors.New("the server's failure is not seen")
			}
			return nil
		})
		must(t, mps.Ping(t.Context()))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := mps.Await(ctx)
		if text := fmt.Sprint(err); ctx.Err() != nil || !strings.Contains(text, "exited with status 1") || !strings.Contains(text, mps.LogFile()) {
			t.Errorf("a replica is told %v", err)
		}
		if log := strings.Join(mps.LastLogLines(100), "\n"); strings.Count(log, "exited with status 1") != 2 {
			t.Errorf("the server was not tried exactly once more:\n%s", log)
		}
	})
}

func TestDaemonFindsAServerThatIsNotOnPATH(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string, program gpu.Program) {
		if want := filepath.Join(*unpacked[driver], "usr/sbin/nvidia-cuda-mps-server"); program.ServerPath != want {
			t.Errorf("the server is %s, and not %s", program.ServerPath, want)
		}
		mps := newMPS(t, withServer(t, program, "exit 42"))
		supervise(t, mps)
		startServer(t, mps)
		eventually(t, func() error {
			if err := mps.Check(t.Context()); !strings.Contains(fmt.Sprint(err), "exited with status 42") {
				return fmt.Errorf("the check gives %w", err)
			}
			return nil
		})
	})
}

func TestStateOfAServerThatIsStartingIsRead(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string, program gpu.Program) {
		mps := newMPS(t, withServer(t, program, "exec sleep 60"))
		supervise(t, mps)
		startServer(t, mps)
		servers, err := mps.Servers(t.Context())
		if err != nil || len(servers) != 1 {
			t.Fatalf("the servers are %v, %v", servers, err)
		}
		want := map[string]gpu.ServerState{"535": gpu.ServerUnknown, "550": gpu.ServerInitializing}[driver]
		why := mps.Check(t.Context())
		for pid, state := range servers {
			if state != want || strings.Contains(fmt.Sprint(why), "still starting") != (want == gpu.ServerInitializing) {
				t.Errorf("the state is %q, and the check gives %v", state, why)
			}
			must(t, syscall.Kill(pid, syscall.SIGKILL)) // The daemon would wait for it.
		}
	})
}
