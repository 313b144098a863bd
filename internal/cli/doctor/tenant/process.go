package tenant

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// Process is a running tenant. Any goroutine may call Is; the rest is for one.
type Process struct {
	client
	cmd *exec.Cmd
	// reaped is set just before the process is.
	reaped atomic.Bool
}

// Start runs a tenant through self, the command line of this program. Env puts it on its slice.
func Start(self []string, simulated bool, env map[string]string) (*Process, error) {
	argv := slices.Concat(self, []string{Command})
	if simulated {
		argv = append(argv, "--"+SimulatedFlag)
	}
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...)}
	exited := make(chan struct{})
	var stderr strings.Builder
	p.client = client{replies: make(chan Reply, 1), exited: exited, ending: func() string {
		return fmt.Sprintf("(%s): %s", p.cmd.ProcessState, lastWords(stderr.String()))
	}}
	// The caller's own CUDA settings would change the slice, and the compiler's cache would stay in their home.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "CUDA_") })
	p.cmd.Env = append(p.cmd.Env, "CUDA_CACHE_DISABLE=1")
	for name, value := range env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	// Ctrl-C must not reach it: a client of MPS may not die with work in flight.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.Stderr = &stderr
	output, err := p.cmd.StdoutPipe()
	if err == nil {
		p.requests, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(exited)
		p.readReplies(output)
		p.reaped.Store(true)
		_ = p.cmd.Wait() // Ask reads the state.
	}()
	return p, nil
}

// PID is the process's.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Is tells whether a PID is the tenant's. It says no before the process is reaped, so never yes to a reused one.
func (p *Process) Is(pid int) bool { return pid == p.PID() && !p.reaped.Load() }

// Kill ends the tenant, held or parked as it may be. It does not wait for ever on one that is stuck in the driver.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended.
	p.Finish(patience)
}
