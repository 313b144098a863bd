// Package hostproc runs a command directly on the host, and tracks all the processes that the command starts so that
// they can be stopped together. If the program that started them is killed, its next run finds and kills them.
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
	tracker *Tracker
	// mark identifies the command's processes. It is the tracker's ID, a slash, and the name given to Start.
	mark string
	cmd  *exec.Cmd
	// exited is closed once the command itself has exited.
	exited chan struct{}
	// output is the read end of the pipe to which the processes print.
	output *os.File
	// outputDone is closed once all the output has been passed to the sink.
	outputDone chan struct{}
}

// Start runs argv with exactly the given environment, plus one variable that marks its processes. Their output goes to
// the sink. The name must be unique among the tracker's processes.
func (t *Tracker) Start(name string, argv, env []string, sink lines.Sink) (*Process, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	p := &Process{
		tracker: t, mark: t.id + "/" + name, output: output,
		exited: make(chan struct{}), outputDone: make(chan struct{}),
	}
	p.cmd = exec.Command(argv[0], argv[1:]...) // The command needs no context, because End stops it and its descendants.
	p.cmd.Env = append(env, markVariable+"="+p.mark)
	p.cmd.Stdout, p.cmd.Stderr = input, input
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	err = t.saveSession(p.cmd.Process.Pid, p.mark)
	go func() {
		defer close(p.outputDone)
		_ = sink.Read(output) // The read fails only at the deadline that End sets.
	}()
	go func() {
		_ = p.cmd.Wait() // ExitStatus reads the exit status from ProcessState.
		close(p.exited)
	}()
	if err != nil {
		return nil, errors.Join(err, p.End(0))
	}
	return p, nil
}

// Exited returns a channel that is closed once the command itself has exited. Its descendants may still run.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Owns reports whether a live process is the command or one of its descendants.
func (p *Process) Owns(pid int) bool { return p.tracker.markOf(pid, readStat) == p.mark }

// End sends SIGTERM to the command and its descendants. Once the command has exited or the grace period is over, it
// sends SIGKILL to the processes that remain. With no grace period it sends only SIGKILL.
func (p *Process) End(grace time.Duration) error {
	isOurs := func(_ int, mark string) bool { return mark == p.mark }
	if grace > 0 && p.tracker.signal(isOurs, syscall.SIGTERM) > 0 {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	p.tracker.kill(isOurs)
	<-p.exited
	p.tracker.deleteSession(p.cmd.Process.Pid)
	// The deadline ends the read if an unrelated process has been passed the pipe and keeps it open. Setting a deadline
	// on a pipe fails only if the pipe is closed already.
	_ = p.output.SetReadDeadline(time.Now().Add(time.Second))
	<-p.outputDone
	return p.output.Close()
}

// ExitStatus returns the command's exit code or fatal signal. Call it only after Exited is closed.
func (p *Process) ExitStatus() failure.ExitInfo {
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return failure.ExitInfo{Signal: status.Signal()}
	}
	return failure.ExitInfo{Code: p.cmd.ProcessState.ExitCode()}
}

// Listening returns the addresses on which the command and its descendants listen.
func (p *Process) Listening() []netip.AddrPort { return listening.OnHost(p.Owns) }
