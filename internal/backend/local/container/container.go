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

// Container is a container that has been started. The engine's client stays attached to it, for its output and its end.
type Container struct {
	engine *Engine
	spec   Spec
	client *exec.Cmd
	exited chan struct{}

	mu sync.Mutex // guards id
	id string
}

// Start runs an image that is here. Its output, and the engine's, goes to the sink.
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
	// Podman leaves a file named oom where it was run.
	c.client.Stdout, c.client.Stderr, c.client.Dir = input, input, spec.Scratch
	c.client.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := c.client.Start(); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	var reading sync.WaitGroup
	reading.Go(func() { _ = sink.Read(output) }) // Only the deadline below breaks it.
	go func() {
		defer close(c.exited)
		_ = c.client.Wait() // Ending reads the state.
		_ = output.SetReadDeadline(time.Now().Add(time.Second))
		reading.Wait()
		_ = output.Close()
	}()
	return c, nil
}

// Exited is closed once the container has ended, or could not be started.
func (c *Container) Exited() <-chan struct{} { return c.exited }

// Ending says how the container ended, once it has.
func (c *Container) Ending() failure.End { return failure.End{Code: c.client.ProcessState.ExitCode()} }

// Listening lists where its processes take connections.
func (c *Container) Listening() []netip.AddrPort { return listening.InContainer(c.Owns) }

// Connected tells whether a connection to its port has arrived inside it, and is still open.
func (c *Container) Connected() bool { return listening.Connected(c.Owns, c.spec.Port) }

// End sends the container SIGTERM, and SIGKILL after the grace period, and removes it.
func (c *Container) End(grace time.Duration) error {
	select {
	case <-c.exited:
	default:
		// Stopping fails where it is still being created, and the client is then ended in its place.
		if _, err := c.engine.run("stop", "-t", fmt.Sprint(int(grace.Seconds())), c.spec.Name); err == nil {
			select {
			case <-c.exited:
			case <-time.After(grace):
			}
		}
		_ = c.client.Process.Kill()
		<-c.exited
	}
	if err := c.engine.remove(c.spec.Name); err != nil && !strings.Contains(strings.ToLower(err.Error()), "no such container") {
		return err
	}
	return nil
}
