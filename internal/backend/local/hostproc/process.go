// Package hostproc runs a command directly on the host, and tracks all the processes that the command starts so that
// they can be stopped together. If the program that started them is killed, its next run finds and kills them.
package hostproc

import (
	"net/netip"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
)

// Process is a running command and its descendants.
type Process struct {
	// Child is the command itself.
	*keeper.Child
	tracker *Tracker
	// mark identifies the command's processes. It is the tracker's ID, a slash, and the name given to Start.
	mark string
}

// Start runs argv with exactly the given environment, plus one variable that marks its processes. The name must be
// unique among the keeper's children. The caller must read the output.
func (t *Tracker) Start(name string, argv, env []string) (*Process, error) {
	cmd := exec.Command(argv[0]) // This only looks the program up.
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	mark := t.markFor(name)
	child, err := t.keeper.Start(name, keeper.Command{
		Path: cmd.Path, Args: argv, Env: append(env, markVariable+"="+mark), Tag: tagFor(mark),
	})
	if err != nil {
		return nil, err
	}
	t.saveRecord(child.PID, mark)
	return t.Track(child), nil
}

// Track returns the Process of a child that a tracker with this ID has started, in this program or in its predecessor.
func (t *Tracker) Track(child *keeper.Child) *Process {
	p := &Process{Child: child, tracker: t, mark: t.markFor(child.Name)}
	t.remember(child.PID, p.mark)
	return p
}

// Owns reports whether a live process is the command or one of its descendants.
func (p *Process) Owns(pid int) bool { return p.tracker.markOf(pid, readStatOrSession) == p.mark }

// End sends SIGTERM to the command and its descendants. Once the command has exited or the grace period is over, it
// sends SIGKILL to the processes that remain. With no grace period it sends only SIGKILL. An error says that some
// descendants may be left.
func (p *Process) End(grace time.Duration) error {
	if grace > 0 {
		p.terminate()
		select {
		case <-p.Exited():
		case <-time.After(grace):
		}
	}
	err := killAll(func() ([]int, error) {
		// The search comes first, because some descendants are known only by their ancestors.
		defer p.Kill()
		return p.pids()
	})
	<-p.Exited()
	p.tracker.forget(p.PID, p.mark)
	p.Release()
	return err
}

// terminate sends each process one SIGTERM.
func (p *Process) terminate() {
	pids, err := p.pids()
	if err != nil {
		pids = []int{-p.PID} // The command's process group can be reached without /proc.
	}
	signalAll(pids, syscall.SIGTERM)
}

func (p *Process) pids() ([]int, error) {
	byMark, err := p.tracker.scans.Next()
	return byMark[p.mark], err
}

// Listening returns the addresses on which the command and its descendants listen.
func (p *Process) Listening() []netip.AddrPort {
	pids, _ := p.pids() // A scan that fails finds no process, and so no address.
	return listening.OnHost(func(pid int) bool { return slices.Contains(pids, pid) })
}
