package container

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
)

// Container is a container that has been started. The engine's command-line client stays attached to the container, to
// relay its output and its exit code.
type Container struct {
	engine *Engine
	spec   Spec
	// client is the "docker run" or "podman run" process.
	client *exec.Cmd
	exited chan struct{}

	mu sync.Mutex // guards id
	// id is the engine's ID for the container. It is empty until readID has found it.
	id string
}

// Start runs a container from an image that the engine already has. The container's output and the engine's own
// messages go to the sink.
func (e *Engine) Start(spec Spec, sink lines.Sink) (*Container, error) {
	if err := os.WriteFile(spec.envFile(), []byte(strings.Join(spec.SecretEnv, "\n")), 0o600); err != nil {
		return nil, err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	c := &Container{engine: e, spec: spec, client: exec.Command(e.Program, e.args(spec)...), exited: make(chan struct{})}
	c.client.Stdout, c.client.Stderr = input, input
	c.client.Dir = spec.Scratch // Podman may leave a file named oom in its working directory.
	c.client.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := c.client.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	var reading sync.WaitGroup
	reading.Go(func() { _ = sink.Read(output) }) // The read fails only at the deadline that is set below.
	go func() {
		defer close(c.exited)
		_ = c.client.Wait() // ExitStatus reads the exit status from ProcessState.
		// The deadline ends the read if another process keeps the pipe open. An error from the read end of a pipe that is
		// being discarded does not matter.
		_ = output.SetReadDeadline(time.Now().Add(time.Second))
		reading.Wait()
		_ = output.Close()
	}()
	return c, nil
}

// Exited returns a channel that is closed once the container has exited, or has failed to start.
func (c *Container) Exited() <-chan struct{} { return c.exited }

// ExitStatus returns the container's exit code. Call it only after Exited is closed.
func (c *Container) ExitStatus() failure.ExitInfo {
	return failure.ExitInfo{Code: c.client.ProcessState.ExitCode()}
}

// Listening returns the addresses on which the container's processes listen.
func (c *Container) Listening() []netip.AddrPort { return listening.InContainer(c.Owns) }

// Connected reports whether a connection to the container's port has arrived inside the container, and is still open.
func (c *Container) Connected() bool { return listening.Connected(c.Owns, c.spec.Port) }

// End sends the container SIGTERM, and SIGKILL after the grace period, and removes it.
func (c *Container) End(grace time.Duration) error {
	select {
	case <-c.exited:
	default:
		// The stop command fails if the container is still being created. Killing the client then ends the creation.
		if _, err := c.engine.run("stop", "-t", fmt.Sprint(int(grace.Seconds())), c.spec.Name); err == nil {
			select {
			case <-c.exited:
			case <-time.After(grace):
			}
		}
		_ = c.client.Process.Kill() // The client may have exited already.
		<-c.exited
	}
	err := c.engine.remove(c.spec.Name)
	if err != nil && !strings.Contains(strings.ToLower(err.Error()), "no such container") {
		return err
	}
	return nil
}
