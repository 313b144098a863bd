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

// Process holds what tells which container a process of this machine is in. A process that has ended is in none.
type Process struct {
	cgroups string
	// hostnameFile gives the file that is mounted as its /etc/hostname. Reading a process's mounts is slow, so it is put off.
	hostnameFile func() string
}

// ReadProcess looks a process up once, so that it can be held against many containers.
func ReadProcess(pid int) Process {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z ") {
		return Process{hostnameFile: func() string { return "" }}
	}
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // It may have ended since.
	return Process{cgroups: string(cgroups), hostnameFile: sync.OnceValue(func() string {
		mounts, _ := procfs.GetProcMounts(pid) // The same.
		for _, mount := range mounts {
			if mount.MountPoint == "/etc/hostname" {
				return mount.Root
			}
		}
		return ""
	})}
}

// Has tells whether a process is in the container.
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

// Owns tells whether a live process is in the container.
func (c *Container) Owns(pid int) bool { return c.Has(ReadProcess(pid)) }

// readID gives "" until the engine has created the container.
func (c *Container) readID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == "" {
		id, _ := os.ReadFile(c.spec.idFile()) // The file is there once the container is.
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

// Reach is how far this process can get at a container's processes.
type Reach int

const (
	// NotRunning containers have no process yet, or none any more.
	NotRunning Reach = iota
	// Hidden containers run, but not in our /proc: they are in a virtual machine, or outside our PID namespace.
	Hidden
	// OtherUser containers have a process that we see and may not act on, as the driver's checkpoint calls would.
	OtherUser
	// Full reach is over all of a container's processes.
	Full
)

// Reach looks at the container's processes as they are now. It may ask the engine.
func (c *Container) Reach() Reach {
	pids := c.pids()
	// The engine is asked before and after a second look, so that a container which starts or ends meanwhile is not taken for hidden.
	if len(pids) == 0 && !c.engine.seen.Load() && c.runsByEngine() {
		pids = c.pids()
		if len(pids) == 0 && c.runsByEngine() {
			c.engine.missed.Store(true)
			return Hidden
		}
	}
	if len(pids) == 0 {
		return NotRunning
	}
	c.engine.seen.Store(true)
	for _, pid := range pids {
		// The files of a process that has just ended belong to root, hence the second look.
		if _, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)); errors.Is(err, fs.ErrPermission) && c.Owns(pid) {
			return OtherUser
		}
	}
	return Full
}

// AwaitReach gives the container's Reach once it runs, or NotRunning where it or the context ends first.
func (c *Container) AwaitReach(ctx context.Context) Reach {
	for began := time.Now(); pause.For(ctx, min(50*time.Millisecond+time.Since(began)/10, time.Second)); {
		select {
		case <-c.exited:
			return NotRunning
		default:
		}
		if reach := c.Reach(); reach != NotRunning {
			return reach
		}
	}
	return NotRunning
}

// runsByEngine asks for the container's processes, and not for its state, which the engine notes a moment late.
func (c *Container) runsByEngine() bool {
	if c.readID() == "" {
		return false
	}
	table, err := c.engine.run("top", c.spec.Name)
	return err == nil && strings.Contains(table, "\n") // The first line is the heading.
}

// ShowsProcesses tells whether the engine's containers are known not to be Hidden.
func (e *Engine) ShowsProcesses() bool { return e.seen.Load() }

// HidesProcesses tells whether the engine's containers are known to be Hidden.
func (e *Engine) HidesProcesses() bool { return e.Desktop || e.missed.Load() && !e.seen.Load() }
