package container

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
)

// Container is a container that has been started. The engine's command-line client stays attached to the container, to
// relay its output and its exit code.
type Container struct {
	// Child is the "docker run" or "podman run" process. It exits when the container has exited, or has failed to start.
	*keeper.Child
	engine *Engine
	spec   Spec

	mu sync.Mutex // guards id
	// id is the engine's ID for the container. It is empty until readID has found it.
	id string
}

// Start runs a container from an image that the engine already has. The caller must read the output, which has the
// engine's own messages too.
func (e *Engine) Start(parent *keeper.Client, spec Spec) (*Container, error) {
	if err := os.WriteFile(spec.envFile(), []byte(strings.Join(spec.SecretEnv, "\n")), 0o600); err != nil {
		return nil, err
	}
	child, err := parent.Start(spec.Name, keeper.Command{
		Path: e.Program, Args: append([]string{e.Program}, e.args(spec)...), Env: os.Environ(),
		Dir: spec.Scratch, // Podman may leave a file named oom in its working directory.
	})
	if err != nil {
		return nil, err
	}
	return e.Track(child, spec.Port, spec.Scratch), nil
}

// Track returns the Container of a child that Start has made, in this program or in its predecessor. The port and the
// scratch directory are those of its Spec.
func (e *Engine) Track(child *keeper.Child, port int, scratch string) *Container {
	return &Container{Child: child, engine: e, spec: Spec{Name: child.Name, Port: port, Scratch: scratch}}
}

// Listening returns the addresses on which the container's processes listen.
func (c *Container) Listening() []netip.AddrPort { return listening.InContainer(c.Owns) }

// Connected reports whether a connection to the container's port has arrived inside the container, and is still open.
func (c *Container) Connected() bool { return listening.Connected(c.Owns, c.spec.Port) }

// End sends the container SIGTERM, and SIGKILL after the grace period, and removes it.
func (c *Container) End(grace time.Duration) error {
	select {
	case <-c.Exited():
	default:
		// The stop command fails if the container is still being created. Killing the client then ends the creation.
		if _, err := c.engine.run("stop", "-t", fmt.Sprint(int(grace.Seconds())), c.spec.Name); err == nil {
			select {
			case <-c.Exited():
			case <-time.After(grace):
			}
		}
		c.Kill()
		<-c.Exited()
	}
	c.Release()
	err := c.engine.remove(c.spec.Name)
	if err != nil && !strings.Contains(strings.ToLower(err.Error()), "no such container") {
		return err
	}
	return nil
}
