package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/prometheus/procfs"
)

// Replaceable returns the binaries with the provider's behind a symbolic link, which Local.Install may replace.
func (b Binaries) Replaceable(t testing.TB) Binaries {
	t.Helper()
	path := filepath.Join(t.TempDir(), "faas-slice")
	Must(t, os.Symlink(b.Provider, path))
	b.Provider = path
	return b
}

// Install puts a program at the path of a provider whose binaries are Replaceable.
func (l *Local) Install(t testing.TB, program string) {
	t.Helper()
	Must(t, renameio.Symlink(program, l.Binary))
}

// Upgrade upgrades the provider in place.
func (l *Local) Upgrade(t testing.TB) {
	t.Helper()
	if outcome := l.TryUpgrade(t); !strings.Contains(outcome, "msg=upgraded") {
		t.Fatal(outcome)
	}
}

// TryUpgrade sends SIGHUP, and returns the line of the log that has the outcome.
func (l *Local) TryUpgrade(t testing.TB) string {
	t.Helper()
	seen := len(l.Log())
	Must(t, syscall.Kill(l.PID, syscall.SIGHUP))
	return l.AwaitLogLine(t, seen, "msg=upgraded", "the upgrade failed")
}

// AwaitLogLine returns the first line after an offset in the log that has one of the texts.
func (l *Local) AwaitLogLine(t testing.TB, offset int, texts ...string) (found string) {
	t.Helper()
	Eventually(t, func() error {
		for found = range strings.Lines(l.Log()[offset:]) {
			if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(found, text) }) {
				return nil
			}
		}
		return fmt.Errorf("the log has none of %q", texts)
	})
	return found
}

// Processes lists the provider's own processes, the oldest first: the one that was started, and those of its upgrades.
func (l *Local) Processes() (pids []int) {
	var found []procfs.ProcStat
	all, _ := procfs.AllProcs() // Whatever cannot be read has ended.
	for _, proc := range all {
		words, _ := proc.CmdLine()
		// A replica has the provider's command line between its fork and its exec, but never more than one thread.
		if stat, err := proc.Stat(); err == nil && slices.Equal(words, l.cmd.Args) && stat.NumThreads > 1 {
			found = append(found, stat)
		}
	}
	slices.SortStableFunc(found, func(a, b procfs.ProcStat) int { return int(a.Starttime) - int(b.Starttime) })
	for _, stat := range found {
		pids = append(pids, stat.PID)
	}
	return pids
}

// AwaitOldProvidersGone waits until an upgraded provider has only its first process and the one that serves.
func (l *Local) AwaitOldProvidersGone(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		if pids := l.Processes(); len(pids) != 2 {
			return fmt.Errorf("the provider's processes are %v", pids)
		}
		return nil
	})
}

// Footprint adds up the open files of the provider's processes, and the memory that they do not share with their binary.
func (l *Local) Footprint(t testing.TB) (files int, memoryMiB float64) {
	t.Helper()
	for _, pid := range l.Processes() {
		proc, err := procfs.NewProc(pid)
		Must(t, err)
		open, err := proc.FileDescriptorsLen()
		Must(t, err)
		status, err := proc.NewStatus()
		Must(t, err)
		files, memoryMiB = files+open, memoryMiB+float64(status.RssAnon+status.RssShmem)/(1<<20)
	}
	return files, memoryMiB
}
