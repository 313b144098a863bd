package local_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// soakMachine is a provider with a binary and a disk of its own, which the soak may replace and break.
type soakMachine struct {
	*harness.Local
	t        *testing.T
	binaries harness.Binaries
	stateDir string
	flags    []string
}

// newSoakMachine gives the test's goroutine a mount namespace of its own, so no other goroutine sees the state directory.
func newSoakMachine(t *testing.T, flags ...string) *soakMachine {
	m := &soakMachine{t: t, binaries: binaries, stateDir: t.TempDir(), flags: flags}
	runtime.LockOSThread() // The thread is never unlocked, so it ends with the test, and its mounts with it.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Fatalf("the soak needs root, to mount a disk that it can fill: %v", err)
	}
	harness.Must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	harness.Must(t, unix.Mount("state", m.stateDir, "tmpfs", 0, "size=32m,mode=700"))
	t.Cleanup(func() { harness.Must(t, unix.Unmount(m.stateDir, unix.MNT_DETACH)) })

	m.binaries.Provider = filepath.Join(t.TempDir(), "faas-slice")
	m.installBinary()
	m.start()
	m.flags = append(m.flags, "--listen", strings.TrimPrefix(m.URL, "http://"))
	return m
}

func (m *soakMachine) start() { m.Local = harness.StartLocal(m.t, m.binaries, m.stateDir, m.flags...) }

func (m *soakMachine) installBinary() {
	program, err := os.ReadFile(binaries.Provider)
	harness.Must(m.t, err)
	harness.Must(m.t, renameio.WriteFile(m.binaries.Provider, program, 0o700))
}

// processesWith lists the processes that have the word in their command line, the oldest first.
func processesWith(word string) (found []procfs.ProcStat) {
	all, _ := procfs.AllProcs() // Whatever cannot be read has ended.
	for _, proc := range all {
		words, _ := proc.CmdLine()
		if stat, err := proc.Stat(); err == nil && slices.Contains(words, word) {
			found = append(found, stat)
		}
	}
	slices.SortStableFunc(found, func(a, b procfs.ProcStat) int { return int(a.Starttime) - int(b.Starttime) })
	return found
}

// left names the functions' processes, and the providers between the first process and the one that serves.
func (m *soakMachine) left() (left string) {
	processes := processesWith(binaries.Function)
	if providers := processesWith(m.stateDir); len(providers) > 2 {
		processes = append(processes, providers[1:len(providers)-1]...)
	}
	for _, process := range processes {
		left += fmt.Sprintf(" %s (%d)", process.Comm, process.PID)
	}
	return left
}

// LimitOpenFiles limits the process that serves, which is the newest.
func (m *soakMachine) LimitOpenFiles(spare int) (undo func()) {
	providers := processesWith(m.stateDir)
	pid := providers[len(providers)-1].PID
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	harness.Must(m.t, err)
	var before unix.Rlimit
	harness.Must(m.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &before))
	harness.Must(m.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(len(open) + spare), Max: before.Max}, nil))
	return func() { harness.Must(m.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &before, nil)) }
}

func (m *soakMachine) FillDisk() (undo func()) {
	filler := filepath.Join(m.stateDir, "filler")
	if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		m.t.Fatalf("filling the disk gave %v", err)
	}
	return func() { harness.Must(m.t, os.Remove(filler)) }
}

func (m *soakMachine) MakeDiskReadOnly() (undo func()) {
	// The kernel refuses while a file is open for writing.
	harness.Eventually(m.t, func() error { return unix.Mount("", m.stateDir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "") })
	return func() { harness.Must(m.t, unix.Mount("", m.stateDir, "", unix.MS_REMOUNT, "")) }
}

func (m *soakMachine) Runs(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func (m *soakMachine) Upgrade(works bool) {
	outcome := "msg=upgraded"
	if works {
		m.installBinary()
	} else {
		outcome = "the upgrade failed"
		harness.Must(m.t, renameio.WriteFile(m.binaries.Provider, []byte("#!/bin/sh\nexit 1\n"), 0o700))
		defer m.installBinary()
	}
	seen := len(m.Log())
	harness.Must(m.t, syscall.Kill(m.PID, syscall.SIGHUP))
	harness.Eventually(m.t, func() error {
		if !strings.Contains(m.Log()[seen:], outcome) {
			return fmt.Errorf("the log does not say %q", outcome)
		}
		return nil
	})
}
