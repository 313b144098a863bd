package hostproc

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// markVariable is the environment variable that carries a process's mark, which names the Process that it belongs to. A
// process is also recognised by its Unix session, or an ancestor's. Both ways are needed: a process that daemonizes
// leaves the session, and a server that changes its process title overwrites the variable.
const markVariable = "FAAS_SLICE_REPLICA"

// Tracker starts commands and tracks their processes. It records each command's session on disk, so that the next Tracker
// with the same ID can kill whatever is left after a crash.
type Tracker struct {
	// id is the prefix of the marks of this tracker's processes.
	id string
	// dir has one sessionRecord file for each running command.
	dir string
	// bootID is the kernel's ID for the current boot.
	bootID string

	mu sync.Mutex // guards sessions
	// sessions maps the ID of each session that the tracker has started to the session's mark.
	sessions map[int]string
}

// sessionRecord is the file that identifies one command's session. A PID alone may be reused, so the record also has
// the boot's ID and the start time of the session's leader.
type sessionRecord struct {
	Mark  string `json:"mark"`
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// NewTracker returns a tracker that stores its records in dir. It first kills whatever an earlier tracker with this ID
// left running, and every process whose environment satisfies isLeftover. The caller must make sure that no other
// tracker is using the ID or the directory.
func NewTracker(id, dir string, isLeftover func(environ []string) bool) (*Tracker, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	t := &Tracker{id: id, dir: dir, bootID: strings.TrimSpace(string(bootID)), sessions: map[int]string{}}
	t.setInheritedTag()
	records, _ := os.ReadDir(dir) // The directory does not exist at the first start.
	stats := readStats()
	for _, entry := range records {
		t.loadSession(filepath.Join(dir, entry.Name()), stats)
	}
	t.kill(func(pid int, mark string) bool { return strings.HasPrefix(mark, id+"/") || isLeftover(environ(pid)) })
	clear(t.sessions)
	return t, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

// loadSession adds the session in an earlier tracker's record to t.sessions, if the session still runs. It ignores a
// record that is unreadable, or is from another boot or another tracker ID.
func (t *Tracker) loadSession(path string, stats map[int]procfs.ProcStat) {
	var record sessionRecord
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &record) != nil {
		return
	}
	if record.Boot != t.bootID || !strings.HasPrefix(record.Mark, t.id+"/") {
		return
	}
	// An unrelated session may have reused the ID since, so one of the session's members must be provably the tracker's.
	for pid, s := range stats {
		if s.Session == record.PID && (pid == record.PID && s.Starttime == record.Start || t.hasInheritedTag(pid)) {
			t.sessions[record.PID] = record.Mark
		}
	}
}

// setInheritedTag tags this process and all its future descendants with a number derived from the tracker's ID. The tag
// is stored in RLIMIT_LOCKS, which Linux does not enforce and which a process inherits whatever it does to its
// environment. If the limit cannot be set, the only loss is that the next tracker spares sessions whose leader has
// exited.
func (t *Tracker) setInheritedTag() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = t.inheritedTag()
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

func (t *Tracker) inheritedTag() uint64 { return 1<<32 + uint64(crc32.ChecksumIEEE([]byte(t.id))) }

func (t *Tracker) hasInheritedTag(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == t.inheritedTag()
}

// saveSession records, in memory and on disk, the session that the process with this PID leads.
func (t *Tracker) saveSession(pid int, mark string) error {
	t.mu.Lock()
	t.sessions[pid] = mark
	t.mu.Unlock()
	leader, _ := readStat(pid) // A leader that has exited already needs no start time.
	data, err := json.Marshal(sessionRecord{Mark: mark, Boot: t.bootID, PID: pid, Start: leader.Starttime})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.dir, strconv.Itoa(pid)), data, 0o600)
}

func (t *Tracker) deleteSession(pid int) {
	t.mu.Lock()
	delete(t.sessions, pid)
	t.mu.Unlock()
	_ = os.Remove(filepath.Join(t.dir, strconv.Itoa(pid))) // A stale record is harmless, because the next tracker verifies it.
}

// NameOf returns the name of the Process that a live PID belongs to, or "".
func (t *Tracker) NameOf(pid int) string {
	if name, isOurs := strings.CutPrefix(t.markOf(pid, readStat), t.id+"/"); isOurs {
		return name
	}
	return ""
}

// markOf returns the mark of a live process, or "". It looks for a known session among the process and its ancestors,
// and then at the process's environment.
func (t *Tracker) markOf(pid int, stat func(int) (procfs.ProcStat, bool)) string {
	const maxDepth = 64
	s, alive := stat(pid)
	if !alive {
		return ""
	}
	for depth := 0; alive && depth < maxDepth; depth++ {
		t.mu.Lock()
		mark := t.sessions[s.Session]
		t.mu.Unlock()
		if mark != "" {
			return mark
		}
		s, alive = stat(s.PPID)
	}
	for _, variable := range environ(pid) {
		if mark, found := strings.CutPrefix(variable, markVariable+"="); found {
			return mark
		}
	}
	return ""
}

// signal sends a signal to the processes that match, and returns how many received it.
func (t *Tracker) signal(match func(pid int, mark string) bool, signal syscall.Signal) int {
	stats := readStats()
	known := func(pid int) (procfs.ProcStat, bool) { s, ok := stats[pid]; return s, ok }
	count := 0
	for pid := range stats {
		if match(pid, t.markOf(pid, known)) && syscall.Kill(pid, signal) == nil {
			count++
		}
	}
	return count
}

// kill sends SIGKILL to the processes that match, and waits until they are gone and so have freed their GPU memory. It
// gives up after a timeout if a process is stuck in the kernel.
func (t *Tracker) kill(match func(pid int, mark string) bool) {
	const timeout = 30 * time.Second
	for start := time.Now(); t.signal(match, syscall.SIGKILL) > 0 && time.Since(start) < timeout; {
		time.Sleep(max(5*time.Millisecond, time.Since(start)/4))
	}
}

// readStats reads the state of every live process but this one.
func readStats() map[int]procfs.ProcStat {
	stats := map[int]procfs.ProcStat{}
	all, _ := procfs.AllProcs() // Without /proc there is no process to find.
	for _, proc := range all {
		if s, alive := readStat(proc.PID); alive && proc.PID != os.Getpid() {
			stats[proc.PID] = s
		}
	}
	return stats
}

// procFS opens /proc once. procfs.NewProc would check the mount again for each process, with two more system calls.
var procFS = sync.OnceValues(procfs.NewDefaultFS)

func findProc(pid int) (procfs.Proc, error) {
	fs, err := procFS()
	if err != nil {
		return procfs.Proc{}, err
	}
	return fs.Proc(pid)
}

// readStat reads a process's state. A zombie does not count as alive, unless some of its threads still run.
func readStat(pid int) (stat procfs.ProcStat, alive bool) {
	proc, err := findProc(pid)
	if err == nil {
		stat, err = proc.Stat()
	}
	return stat, err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}

func environ(pid int) []string {
	proc, err := findProc(pid)
	if err != nil {
		return nil
	}
	variables, _ := proc.Environ() // A process whose environment is unreadable is not the tracker's.
	return variables
}
