package local

import (
	"os"
	"strings"
	"sync"
	"time"
)

// oomDetector tells whether the kernel has recently killed any process for lack of host memory. It is needed because
// nothing reports such a kill for a host process, and Podman does not report one on cgroup v1.
type oomDetector struct {
	mu sync.Mutex // guards both below
	// count is the oom_kill counter in /proc/vmstat, as it was last read.
	count string
	// lastKillAt is when count was last seen to change.
	lastKillAt time.Time
}

// justKilled tells whether there was such a kill in the last few seconds. It must be called about once a second, or an
// old kill would be taken for a new one.
func (w *oomDetector) justKilled() bool {
	const recently = 10 * time.Second
	w.mu.Lock()
	defer w.mu.Unlock()
	all, _ := os.ReadFile("/proc/vmstat") // Without the file, an out-of-memory kill is reported as an ordinary kill.
	_, rest, _ := strings.Cut(string(all), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	if count != w.count && w.count != "" {
		w.lastKillAt = time.Now()
	}
	w.count = count
	return time.Since(w.lastKillAt) < recently
}
