package main

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestThroughputTargets(t *testing.T) {
	steady := func(calls int, latency time.Duration, lost int) tally {
		return tally{latencies: slices.Repeat([]time.Duration{latency}, calls), elapsed: time.Second, lost: lost}
	}
	for _, test := range []struct {
		name              string
		spatial, baseline tally
		rate, p99         bool
	}{
		{"exactly twice", steady(200, 1, 0), steady(100, 2, 0), true, true},
		{"just under twice", steady(199, 1, 0), steady(100, 2, 0), false, true},
		{"the same p99", steady(300, 2, 0), steady(100, 2, 0), true, false},
		{"a call lost", steady(300, 1, 1), steady(100, 2, 0), false, false},
		{"a baseline that loses calls", steady(300, 1, 0), steady(100, 2, 1), false, false},
		{"a baseline that answers nothing", steady(300, 1, 0), steady(0, 2, 0), false, false},
		{"eighths that answer nothing", steady(0, 1, 0), steady(100, 2, 0), false, false},
	} {
		b := newBench()
		b.compare(test.spatial, test.baseline, 8)
		if rate, p99 := b.findings[rateRow].met, b.findings[p99Row].met; rate != test.rate || p99 != test.p99 {
			t.Errorf("%s: rate met %t, p99 met %t", test.name, rate, p99)
		}
	}
}

func TestAQuarterAllowsOnlyForRounding(t *testing.T) {
	for seen, want := range map[int]bool{0: false, 30: false, 32: true, 34: true, 36: false, 132: false} {
		if isQuarter(seen, 132) != want {
			t.Errorf("%d of 132 SMs: want %t", seen, want)
		}
	}
	if isQuarter(0, 0) {
		t.Error("no SMs at all count as a quarter")
	}
}

// withControl gives a bench on a real GPU whose control program is a shell script. A rehearsal never runs that program.
func withControl(t *testing.T, script string) *bench {
	t.Helper()
	b := newBench()
	b.provider = &provider{dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(b.dir, controlProgram), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", b.dir+":"+os.Getenv("PATH"))
	return b
}

func TestOnlyAListedProcessIsAClient(t *testing.T) {
	b := withControl(t, `read line; case $line in
		get_server_list) echo 7;;
		"get_client_list 7") printf '8\n9\n';;
		*) echo "no such thing"; exit 3;;
	esac`)
	for pid, want := range map[int]int{9: 7, 10: 0} {
		if server, err := b.serverOf(t.Context(), b.dir, pid); server != want || err != nil {
			t.Errorf("PID %d: server %d, error %v", pid, server, err)
		}
	}
	if got, want := b.ask(t.Context(), b.dir, "other").String(), `"no such thing", exit 3`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAComplaintIsNoEmptyList(t *testing.T) {
	b := withControl(t, "echo Cannot find the daemon")
	if _, err := b.serverOf(t.Context(), b.dir, 9); err == nil {
		t.Error("the process counts as no client")
	}
}

func TestOurOwnDaemonIsAskedToQuit(t *testing.T) {
	b := withControl(t, `fifo=$CUDA_MPS_PIPE_DIRECTORY/fifo
		if [ "$1" = -f ]; then read line <"$fifo"; echo "$line" >"$fifo.got"; else cat >"$fifo"; fi`)
	if err := syscall.Mkfifo(filepath.Join(b.dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	stop, err := b.startDaemon(t.Context(), b.dir)
	if err != nil {
		t.Fatal(err)
	}
	fared := stop()
	if got, _ := os.ReadFile(filepath.Join(b.dir, "fifo.got")); fared != "ran" || string(got) != "quit\n" {
		t.Errorf("the daemon %q, and got %q", fared, got)
	}
}

func TestTheDoctorIsJudgedByItsExitCode(t *testing.T) {
	for card, want := range map[string]bool{"sound": true, "faulty": false} {
		b := newBench()
		b.options = options{provider: filepath.Join(t.TempDir(), "faas-slice"), gpu: card}
		if err := os.WriteFile(b.options.provider, []byte("#!/bin/sh\ntest \"$*\" = 'doctor --engine=none --gpus=sound'"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := b.runDoctor(t.Context()); err != nil || b.findings[doctorRow].met != want {
			t.Errorf("a %s card: %+v, error %v", card, b.findings[doctorRow], err)
		}
	}
}
