// Package hostproc runs a command together with all the processes that it starts, and ends them together,
// also after whoever started them was killed. It may import only lines, listening and failure.
package hostproc

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
)

// Process is a running command and its descendants.
type Process struct {
	keeper  *Keeper
	mark    string
	cmd     *exec.Cmd
	exited  chan struct{}
	output  *os.File
	printed chan struct{}
}

// Start runs argv with exactly that environment and a mark. What it prints goes to the sink.
// Name must be unique among the keeper's processes.
func (k *Keeper) Start(name string, argv, env []string, sink lines.Sink) (*Process, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	p := &Process{keeper: k, mark: k.id + "/" + name, output: output, exited: make(chan struct{}), printed: make(chan struct{})}
	p.cmd = exec.Command(argv[0], argv[1:]...) // End stops it, with its descendants.
	p.cmd.Env = append(env, markVariable+"="+p.mark)
	p.cmd.Stdout, p.cmd.Stderr = input, input
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	err = k.remember(p.cmd.Process.Pid, p.mark)
	go func() {
		defer close(p.printed)
		_ = sink.Read(output) // Only End's deadline breaks it.
	}()
	go func() {
		_ = p.cmd.Wait() // Ending reads the state.
		close(p.exited)
	}()
	if err != nil {
		return nil, errors.Join(err, p.End(0))
	}
	return p, nil
}

// Exited is closed once the command itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Owns tells whether a live process is the command or descends from it.
func (p *Process) Owns(pid int) bool { return p.keeper.markOf(pid, readStat) == p.mark }

// End sends SIGTERM to all the processes, and SIGKILL to those that outlast the command or the grace period.
func (p *Process) End(grace time.Duration) error {
	ours := func(_ int, mark string) bool { return mark == p.mark }
	if grace > 0 && p.keeper.signal(ours, syscall.SIGTERM) > 0 {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	p.keeper.kill(ours)
	<-p.exited
	p.keeper.forget(p.cmd.Process.Pid)
	// The deadline covers a pipe that was handed to a process that is not ours.
	_ = p.output.SetReadDeadline(time.Now().Add(time.Second))
	<-p.printed
	return p.output.Close()
}

// Ending says how the command ended, once it has.
func (p *Process) Ending() failure.End {
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return failure.End{Signal: status.Signal()}
	}
	return failure.End{Code: p.cmd.ProcessState.ExitCode()}
}

// Listening lists where its processes take connections.
func (p *Process) Listening() []netip.AddrPort { return listening.OnHost(p.Owns) }
