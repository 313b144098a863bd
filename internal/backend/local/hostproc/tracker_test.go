package hostproc

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTracker(t *testing.T, dir string) *Tracker {
	t.Helper()
	client, err := keeper.InProcess()
	must(t, err)
	t.Cleanup(func() { client.Close() })
	tracker, err := NewTracker(strings.ReplaceAll(dir, "/", "-"), dir, client, os.Getpid())
	must(t, err)
	must(t, tracker.KillLeftovers(func([]string) bool { return false }))
	return tracker
}

// startScript runs a script that prints the PID of a worker, and returns that.
func startScript(t *testing.T, tracker *Tracker, name, script string) (*Process, int) {
	t.Helper()
	p, err := tracker.Start(name, []string{"/bin/sh", "-c", script}, []string{"PATH=" + os.Getenv("PATH")})
	must(t, err)
	printed := make(chan string, 1)
	p.ReadOutput(lines.Sink{OnLine: func(line string) { printed <- line }}, nil)
	worker, err := strconv.Atoi(<-printed)
	must(t, err)
	return p, worker
}

func alive(pid int) bool {
	_, err := readStat(pid)
	return !errors.Is(err, errGone)
}

const (
	worker = `env -i /bin/sh -c 'echo $$; exec /bin/sleep 600 >/dev/null 2>&1' &`
	// daemon has no session, no ancestor and no variable in common with its command.
	daemon = `(setsid ` + worker + `)`
)

func TestNextTrackerKillsAWorkerWithNoLeaderAndNoMark(t *testing.T) {
	for _, script := range []string{worker, daemon} {
		dir := t.TempDir()
		p, pid := startScript(t, newTracker(t, dir), "f", script)
		<-p.Exited()
		newTracker(t, dir)
		if alive(pid) {
			t.Errorf("the process of %s is left", script)
		}
		must(t, p.End(0))
	}
}

func TestDaemonEndsWithItsOwnCommandAlone(t *testing.T) {
	tracker := newTracker(t, t.TempDir())
	first, firstDaemon := startScript(t, tracker, "first", daemon)
	second, secondDaemon := startScript(t, tracker, "second", daemon)
	<-first.Exited()
	<-second.Exited()
	if name := tracker.NameOf(secondDaemon); name != "second" {
		t.Errorf("the second daemon belongs to %q", name)
	}
	must(t, first.End(time.Second))
	if alive(firstDaemon) || !alive(secondDaemon) {
		t.Errorf("the first daemon is alive: %t; the second: %t", alive(firstDaemon), alive(secondDaemon))
	}
	must(t, second.End(0))
}

func TestCommandEndsWhileNoFileCanBeOpened(t *testing.T) {
	tracker := newTracker(t, t.TempDir())
	p, pid := startScript(t, tracker, "f", daemon+"; exec sleep 600")
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: limit.Max}))
	ownsDaemon := p.Owns(pid)
	ended := make(chan error)
	go func() { ended <- p.End(time.Minute) }()
	<-p.Exited()
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, <-ended)
	if !ownsDaemon || alive(pid) || p.ExitStatus().Signal != syscall.SIGTERM {
		t.Errorf("it owned its daemon: %t; that is alive: %t; it ended with %+v", ownsDaemon, alive(pid), p.ExitStatus())
	}
}

func TestCommandsThatEndTogetherShareTheirScans(t *testing.T) {
	const count = 100
	tracker := newTracker(t, t.TempDir())
	var scans atomic.Int32
	tracker.scans.Do = func() (map[string][]int, error) {
		scans.Add(1)
		time.Sleep(50 * time.Millisecond) // This stands for a machine with many processes.
		return tracker.scan()
	}
	var processes []*Process
	for i := range count {
		p, _ := startScript(t, tracker, fmt.Sprint(i), "echo $$; exec sleep 600")
		processes = append(processes, p)
	}
	var ending sync.WaitGroup
	for _, p := range processes {
		ending.Go(func() {
			if err := p.End(time.Minute); err != nil {
				t.Error(err)
			}
		})
	}
	ending.Wait()
	if scans.Load() > count/2 {
		t.Errorf("ending %d commands took %d scans", count, scans.Load())
	}
}

func TestCommandStartsWhereNoRecordCanBeWritten(t *testing.T) {
	tracker := newTracker(t, t.TempDir())
	tracker.dir = "/proc/no-such-folder"
	p, pid := startScript(t, tracker, "f", "echo $$; exec sleep 600")
	must(t, p.End(time.Minute))
	if alive(pid) {
		t.Error("the process is left")
	}
}

func TestNextTrackerSparesAnUnrelatedProcessWhoseSessionHasAnOldID(t *testing.T) {
	unrelated := exec.Command("/bin/sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!")
	unrelated.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := unrelated.Output()
	job, _ := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil || job == 0 {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(job, syscall.SIGKILL) }()

	dir := t.TempDir()
	tracker := newTracker(t, dir)
	data, _ := json.Marshal(sessionRecord{Mark: tracker.markFor("f"), Boot: tracker.bootID, PID: unrelated.Process.Pid, Start: 1})
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "old"), data, 0o600))
	newTracker(t, dir)
	if !alive(job) {
		t.Error("the unrelated process was killed")
	}
}
