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

// Process is a tenant that runs as a child process. Any goroutine may call Owns; the other methods are not safe for
// concurrent use.
type Process struct {
	client
	cmd *exec.Cmd
	// reaped is set just before the process is reaped, after which the kernel may reuse its PID.
	reaped atomic.Bool
}

// Start runs a tenant as a child process. The argument self is the command line that starts this program, and env has
// the variables that confine the tenant to its slice.
func Start(self []string, simulated bool, env map[string]string) (*Process, error) {
	argv := slices.Concat(self, []string{Command})
	if simulated {
		argv = append(argv, "--"+SimulatedFlag)
	}
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...)}
	exited := make(chan struct{})
	var stderr strings.Builder
	p.client = client{replies: make(chan Reply, 1), exited: exited, describeExit: func() string {
		return fmt.Sprintf("(%s): %s", p.cmd.ProcessState, oneLine(stderr.String()))
	}}
	// The user's own CUDA variables are removed, since they would change the slice. The JIT compiler's cache is turned
	// off, since it would leave files in the user's home.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "CUDA_") })
	p.cmd.Env = append(p.cmd.Env, "CUDA_CACHE_DISABLE=1")
	for name, value := range env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	// A separate process group keeps Ctrl-C from reaching the tenant: an MPS client must not die with work in flight.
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
	// This goroutine ends when the tenant exits.
	go func() {
		defer close(exited)
		p.readReplies(output)
		p.reaped.Store(true)
		_ = p.cmd.Wait() // Ask reports the exit status, which it reads from cmd.ProcessState.
	}()
	return p, nil
}

// PID returns the tenant's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Owns reports whether pid is the tenant's. It starts to return false just before the process is reaped, so it never
// mistakes a reused PID for the tenant.
func (p *Process) Owns(pid int) bool { return pid == p.PID() && !p.reaped.Load() }

// Kill ends the tenant, even if it is paused or parked. It waits at most replyTimeout for the exit, because a process
// can be stuck in the driver.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Kill fails only if the process has exited already.
	p.Finish(replyTimeout)
}
