package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Process has the facts about a host process that show which container it runs in. A process that has exited is in no
// container.
type Process struct {
	// cgroups is the text of /proc/<pid>/cgroup.
	cgroups string
	// hostnameFile returns the host file that is mounted as the process's /etc/hostname. It is a function because
	// reading a process's mounts is slow, and often not needed.
	hostnameFile func() string
}

// ReadProcess reads a process's facts once, so that Container.Has can compare them with many containers.
func ReadProcess(pid int) Process {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z ") {
		return Process{hostnameFile: func() string { return "" }}
	}
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // A process that has just exited is in no container.
	return Process{cgroups: string(cgroups), hostnameFile: sync.OnceValue(func() string {
		mounts, _ := procfs.GetProcMounts(pid) // A process that has just exited has no mounts.
		for _, mount := range mounts {
			if mount.MountPoint == "/etc/hostname" {
				return mount.Root
			}
		}
		return ""
	})}
}

// Has reports whether a process is in the container.
func (c *Container) Has(p Process) bool {
	id := c.readID()
	switch {
	case id == "":
		return false
	case c.engine.Rootless:
		// A rootless container may have no control group of its own: under cgroup v1, or where the provider is a system
		// service. Both engines name its ID in the path of the hostname file that they mount into it.
		return strings.Contains(p.hostnameFile(), id)
	}
	return strings.Contains(p.cgroups, id) && !strings.Contains(p.cgroups, "conmon-"+id)
}

// Owns reports whether the process with this PID is alive and in the container.
func (c *Container) Owns(pid int) bool { return c.Has(ReadProcess(pid)) }

// readID returns the engine's ID for the container, or "" until the engine has created the container.
func (c *Container) readID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == "" {
		id, _ := os.ReadFile(c.spec.idFile()) // The file does not exist until the container does.
		c.id = strings.TrimSpace(string(id))
	}
	return c.id
}

func (c *Container) pids() (pids []int) {
	all, _ := procfs.AllProcs() // Without /proc, no process can be seen.
	for _, proc := range all {
		if c.Owns(proc.PID) {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// Access is how much access this process has to a container's processes. Pausing and parking a replica need Full.
type Access int

const (
	// NotRunning means that the container has no process yet, or no longer has any.
	NotRunning Access = iota
	// Hidden means that the container runs, but its processes are not in this process's /proc. They are in a virtual
	// machine, or outside this PID namespace.
	Hidden
	// OtherUser means that a process of the container is visible, but this process lacks the permission to act on it
	// that the driver's checkpoint calls need.
	OtherUser
	// Full means that this process can see and act on all the container's processes.
	Full
)

// Access returns this process's current access to the container's processes. It may run an engine command.
func (c *Container) Access() Access {
	pids := c.pids()
	// The engine is asked both before and after a second scan of /proc, so that a container which starts or exits
	// meanwhile is not mistaken for a hidden one.
	if len(pids) == 0 && !c.engine.processesSeen.Load() && c.engineListsProcesses() {
		pids = c.pids()
		if len(pids) == 0 && c.engineListsProcesses() {
			c.engine.processesMissed.Store(true)
			return Hidden
		}
	}
	if len(pids) == 0 {
		return NotRunning
	}
	c.engine.processesSeen.Store(true)
	for _, pid := range pids {
		// The /proc files of a process that has just exited belong to root, so Owns confirms that the process is still
		// alive.
		if _, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)); errors.Is(err, fs.ErrPermission) && c.Owns(pid) {
			return OtherUser
		}
	}
	return Full
}

// AwaitAccess waits until the container runs, and returns its Access. It returns NotRunning if the container exits or the
// context ends first.
func (c *Container) AwaitAccess(ctx context.Context) Access {
	for began := time.Now(); pause.For(ctx, min(50*time.Millisecond+time.Since(began)/10, time.Second)); {
		select {
		case <-c.Exited():
			return NotRunning
		default:
		}
		if reach := c.Access(); reach != NotRunning {
			return reach
		}
	}
	return NotRunning
}

// engineListsProcesses reports whether the engine lists any process in the container. It does not ask for the
// container's state, which the engine updates a moment late.
func (c *Container) engineListsProcesses() bool {
	if c.readID() == "" {
		return false
	}
	table, err := c.engine.run("top", c.spec.Name)
	return err == nil && strings.Contains(table, "\n") // The first line is the heading.
}

// ShowsProcesses reports whether the processes of the engine's containers are known to be visible in /proc.
func (e *Engine) ShowsProcesses() bool { return e.processesSeen.Load() }

// HidesProcesses reports whether the processes of the engine's containers are known to be missing from /proc.
func (e *Engine) HidesProcesses() bool {
	return e.Desktop || e.processesMissed.Load() && !e.processesSeen.Load()
}
