package hostproc

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

func newKeeper(t *testing.T, dir string) *Tracker {
	t.Helper()
	k, err := NewTracker(dir, dir, func([]string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestSuccessorKillsAWorkerWithNoLeaderAndNoMark(t *testing.T) {
	dir, printed := t.TempDir(), make(chan string, 1)
	p, err := newKeeper(t, dir).Start("f", []string{"/bin/sh", "-c", `env -i /bin/sh -c 'echo $$; exec /bin/sleep 600 >/dev/null 2>&1' &`},
		[]string{"PATH=" + os.Getenv("PATH")}, lines.Sink{OnLine: func(line string) { printed <- line }})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = p.End(0) }()
	worker, _ := strconv.Atoi(<-printed)
	<-p.Exited()
	newKeeper(t, dir)
	if _, alive := readStat(worker); alive || worker == 0 {
		t.Errorf("process %d is left", worker)
	}
}

func TestSuccessorSparesAnUnrelatedProcessWhoseSessionHasAnOldID(t *testing.T) {
	unrelated := exec.Command("/bin/sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!")
	unrelated.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := unrelated.Output()
	job, _ := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil || job == 0 {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(job, syscall.SIGKILL) }()

	dir := t.TempDir()
	data, _ := json.Marshal(sessionRecord{Mark: dir + "/f", Boot: newKeeper(t, dir).bootID, PID: unrelated.Process.Pid, Start: 1})
	if err := os.WriteFile(filepath.Join(dir, "old"), data, 0o600); err != nil {
		t.Fatal(err)
	}
	newKeeper(t, dir)
	if _, alive := readStat(job); !alive {
		t.Error("the unrelated process was killed")
	}
}
