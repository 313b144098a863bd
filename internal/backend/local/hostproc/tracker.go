package hostproc

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/batch"
)

// markVariable is the environment variable that carries a process's mark, which names the Process that it belongs to. A
// process is also recognised by its Unix session or an ancestor's, and by its keeper's tag. All three ways are needed: a
// process that daemonizes leaves the session, one that changes its title overwrites the variable, and the tag is a
// resource limit, which sudo resets.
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
	keeper *keeper.Client
	// keeperSession is the Unix session of the keeper's process. No command's process is ever in it.
	keeperSession int
	// scans lists the machine's processes by mark. Commands that end together share their scans, so the time to end
	// them all grows with their number, and not with its square.
	scans batch.Shared[map[string][]int]

	mu sync.Mutex // guards both below
	// sessions maps the ID of each session that the tracker has started to the session's mark, and tags each tag to its mark.
	sessions map[int]string
	tags     map[uint64]string
}

// NewTracker returns a tracker that stores its records in dir, and starts commands through the keeper whose process has
// the given PID. The caller must make sure that no other tracker is using the ID or the directory.
func NewTracker(id, dir string, client *keeper.Client, keeperPID int) (*Tracker, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		id: id, dir: dir, bootID: strings.TrimSpace(string(bootID)), keeper: client,
		sessions: map[int]string{}, tags: map[uint64]string{},
	}
	t.scans.Do = t.scan
	t.keeperSession, err = unix.Getsid(keeperPID)
	return t, err
}

// KillLeftovers kills whatever an earlier tracker with this ID left running, and every process whose environment satisfies
// isLeftover. Call it before Start.
func (t *Tracker) KillLeftovers(isLeftover func(environ []string) bool) error {
	stats, err := readStats()
	if err != nil {
		return err
	}
	t.loadRecords(stats)
	defer clear(t.sessions)
	defer t.deleteRecords()
	// A process that is stuck in the kernel is no reason not to start, since its GPU memory counts as another program's.
	_ = killAll(func() ([]int, error) {
		stats, err := readStats()
		return slices.DeleteFunc(slices.Collect(maps.Keys(stats)), func(pid int) bool {
			isOurs := strings.HasPrefix(t.markOf(pid, lookUpIn(stats)), t.id+"/") || t.taggedByThisID(stats[pid])
			return !isOurs && !isLeftover(environ(pid))
		}), err
	})
	return nil
}

func (t *Tracker) markFor(name string) string { return t.id + "/" + name }

// commandBits is how many of a tag's low bits tell one command from another. The bits above them stand for the tracker's ID.
const commandBits = 34

// tagFor returns the keeper's tag for a mark. Its top bit is clear and the next is set, so it is neither 0 nor unlimited.
func tagFor(mark string) uint64 {
	id, _, _ := strings.Cut(mark, "/")
	return 1<<62 | xxhash.Sum64String(id)<<commandBits>>2&^(1<<commandBits-1) | xxhash.Sum64String(mark)&(1<<commandBits-1)
}

// tagOf returns a process's tag, or 0 for a process that can carry one only by accident.
func (t *Tracker) tagOf(s procfs.ProcStat) uint64 {
	if s.Session == t.keeperSession {
		return 0
	}
	return keeper.TagOf(s.PID)
}

func (t *Tracker) taggedByThisID(s procfs.ProcStat) bool {
	return t.tagOf(s)>>commandBits == tagFor(t.markFor(""))>>commandBits
}

func (t *Tracker) remember(session int, mark string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions[session], t.tags[tagFor(mark)] = mark, mark
}

func (t *Tracker) forget(session int, mark string) {
	t.mu.Lock()
	delete(t.sessions, session)
	delete(t.tags, tagFor(mark))
	t.mu.Unlock()
	t.deleteRecord(session)
}

// NameOf returns the name of the Process that a live PID belongs to, or "".
func (t *Tracker) NameOf(pid int) string {
	if name, isOurs := strings.CutPrefix(t.markOf(pid, readStatOrSession), t.id+"/"); isOurs {
		return name
	}
	return ""
}

// markOf returns the mark of a live process, or "". It looks for a known session among the process and its ancestors,
// then at the process's tag, and then at its environment.
func (t *Tracker) markOf(pid int, stat statReader) string {
	const maxDepth = 64
	own, alive := stat(pid)
	if !alive {
		return ""
	}
	for depth, s := 0, own; alive && depth < maxDepth; depth++ {
		t.mu.Lock()
		mark := t.sessions[s.Session]
		t.mu.Unlock()
		if mark != "" {
			return mark
		}
		s, alive = stat(s.PPID)
	}
	tag := t.tagOf(own)
	t.mu.Lock()
	mark := t.tags[tag]
	t.mu.Unlock()
	if mark != "" {
		return mark
	}
	for _, variable := range environ(pid) {
		if mark, found := strings.CutPrefix(variable, markVariable+"="); found {
			return mark
		}
	}
	return ""
}

func (t *Tracker) scan() (map[string][]int, error) {
	stats, err := readStats()
	if err != nil {
		return nil, fmt.Errorf("listing the processes: %w", err)
	}
	byMark := map[string][]int{}
	for pid := range stats {
		mark := t.markOf(pid, lookUpIn(stats))
		byMark[mark] = append(byMark[mark], pid)
	}
	return byMark, nil
}
