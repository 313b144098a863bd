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

// A process is known as ours in two ways, since each has a gap: by its session or an ancestor's, which a daemon leaves,
// and by this variable, which a server that retitles itself overwrites.
const markVariable = "FAAS_SLICE_REPLICA"

// Keeper starts processes, and keeps a note of each on disk for its own successor.
type Keeper struct {
	id, dir, boot string

	mu sync.Mutex // guards sessions
	// sessions maps the ID of each session that it started to the session's mark.
	sessions map[int]string
}

// note identifies a session beyond doubt, since a PID alone is reused.
type note struct {
	Mark  string `json:"mark"`
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// NewKeeper kills whatever an earlier keeper with this ID left running, and every process that leftover picks by its
// environment. The caller makes sure that no other keeper uses the ID or the directory now.
func NewKeeper(id, dir string, leftover func(environ []string) bool) (*Keeper, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	k := &Keeper{id: id, dir: dir, boot: strings.TrimSpace(string(boot)), sessions: map[int]string{}}
	k.brand()
	notes, _ := os.ReadDir(dir) // There is none at the first start.
	stats := readStats()
	for _, entry := range notes {
		k.recall(filepath.Join(dir, entry.Name()), stats)
	}
	k.kill(func(pid int, mark string) bool { return strings.HasPrefix(mark, id+"/") || leftover(environ(pid)) })
	clear(k.sessions)
	return k, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

func (k *Keeper) recall(path string, stats map[int]procfs.ProcStat) {
	var n note
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &n) != nil || n.Boot != k.boot || !strings.HasPrefix(n.Mark, k.id+"/") {
		return
	}
	// The session's ID may have gone to a stranger since, so one of its members must be known as ours.
	for pid, s := range stats {
		if s.Session == n.PID && (pid == n.PID && s.Starttime == n.Start || k.branded(pid)) {
			k.sessions[n.PID] = n.Mark
		}
	}
}

// brand sets this process's limit on file locks, which Linux does not enforce, to a number that the ID gives.
// Every descendant inherits it, whatever it does to its environment. Where it cannot be set, sessions that
// have lost their leader are left alone.
func (k *Keeper) brand() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = k.brandNumber()
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

func (k *Keeper) brandNumber() uint64 { return 1<<32 + uint64(crc32.ChecksumIEEE([]byte(k.id))) }

func (k *Keeper) branded(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == k.brandNumber()
}

func (k *Keeper) remember(pid int, mark string) error {
	k.mu.Lock()
	k.sessions[pid] = mark
	k.mu.Unlock()
	leader, _ := readStat(pid)
	data, err := json.Marshal(note{Mark: mark, Boot: k.boot, PID: pid, Start: leader.Starttime})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(k.dir, strconv.Itoa(pid)), data, 0o600)
}

func (k *Keeper) forget(pid int) {
	k.mu.Lock()
	delete(k.sessions, pid)
	k.mu.Unlock()
	_ = os.Remove(filepath.Join(k.dir, strconv.Itoa(pid))) // The next keeper checks a stale note before it trusts it.
}

// NameOf gives the name of the Process that a live PID belongs to, or "".
func (k *Keeper) NameOf(pid int) string {
	if name, ours := strings.CutPrefix(k.markOf(pid, readStat), k.id+"/"); ours {
		return name
	}
	return ""
}

func (k *Keeper) markOf(pid int, stat func(int) (procfs.ProcStat, bool)) string {
	const deepest = 64
	s, alive := stat(pid)
	if !alive {
		return ""
	}
	for depth := 0; alive && depth < deepest; depth++ {
		k.mu.Lock()
		mark := k.sessions[s.Session]
		k.mu.Unlock()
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

// signal sends a signal to the processes that match, and counts those that took it.
func (k *Keeper) signal(match func(pid int, mark string) bool, signal syscall.Signal) int {
	stats := readStats()
	known := func(pid int) (procfs.ProcStat, bool) { s, ok := stats[pid]; return s, ok }
	count := 0
	for pid := range stats {
		if match(pid, k.markOf(pid, known)) && syscall.Kill(pid, signal) == nil {
			count++
		}
	}
	return count
}

// kill returns once the processes are gone, and their GPU memory with them, unless the kernel holds one for long.
func (k *Keeper) kill(match func(pid int, mark string) bool) {
	const patience = 30 * time.Second
	for start := time.Now(); k.signal(match, syscall.SIGKILL) > 0 && time.Since(start) < patience; {
		time.Sleep(max(5*time.Millisecond, time.Since(start)/4))
	}
}

// readStats reads the state of every live process but this one.
func readStats() map[int]procfs.ProcStat {
	stats := map[int]procfs.ProcStat{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if s, alive := readStat(proc.PID); alive && proc.PID != os.Getpid() {
			stats[proc.PID] = s
		}
	}
	return stats
}

// readStat reads a process's state. A zombie is not alive, unless threads of it still run.
func readStat(pid int) (stat procfs.ProcStat, alive bool) {
	proc, err := procfs.NewProc(pid)
	if err == nil {
		stat, err = proc.Stat()
	}
	return stat, err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}

func environ(pid int) []string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	variables, _ := proc.Environ() // One that we may not read is not ours.
	return variables
}
