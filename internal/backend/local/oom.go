package local

import (
	"os"
	"strings"
	"sync"
	"time"
)

// oomWatch tells whether the kernel has just killed a process for host memory. A host process has nobody else to tell,
// and Podman does not on cgroup v1.
type oomWatch struct {
	mu sync.Mutex // guards both below
	// count is the kernel's, and rose when it last did.
	count string
	rose  time.Time
}

// justKilled must be asked every second or so, or an old kill would pass for a new one.
func (w *oomWatch) justKilled() bool {
	const moment = 10 * time.Second
	w.mu.Lock()
	defer w.mu.Unlock()
	all, _ := os.ReadFile("/proc/vmstat") // Without it, such a kill is one like any other.
	_, rest, _ := strings.Cut(string(all), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	if count != w.count && w.count != "" {
		w.rose = time.Now()
	}
	w.count = count
	return time.Since(w.rose) < moment
}
