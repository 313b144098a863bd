package tenant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/backend/local/keeper"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// containerPort is where a tenant listens in its container.
const containerPort = 8080

// ErrUnreachable means that a container is running, but that its published port does not answer.
var ErrUnreachable = errors.New("the container's port does not answer")

// NotStartedError means that a container exited before its tenant began to listen.
type NotStartedError struct {
	// Output is what the container engine or the dynamic loader printed.
	Output string
	// Code is the exit code of the engine's client.
	Code int
}

func (e NotStartedError) Error() string {
	return fmt.Sprintf("the container could not be started (exit status %d): %s", e.Code, e.Output)
}

// InContainer is a tenant that runs in a container. Like a replica, it is reached through a port published on loopback.
type InContainer struct {
	client
	*container.Container
	parent  *keeper.Client
	address string
	// output is the lines that the container and the engine have printed. It may be read only after the container has
	// exited.
	output []string
}

// StartInContainer starts a tenant in a container with the given spec. The caller must call Connect next, and must call
// End whether or not Connect succeeds.
func StartInContainer(
	engine *container.Engine, probe *container.Probe, spec container.Spec, simulated bool,
) (*InContainer, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	spec.Port, spec.HostAddress = containerPort, address
	args := []string{
		Command,
		fmt.Sprintf("--%s=%d", PortFlag, containerPort),
		fmt.Sprintf("--%s=%t", SimulatedFlag, simulated),
	}
	c := &InContainer{address: address}
	c.parent, err = keeper.InProcess()
	if err != nil {
		return nil, err
	}
	c.Container, err = engine.Start(c.parent, probe.Spec(spec, args...))
	if err != nil {
		return nil, errors.Join(err, c.parent.Close())
	}
	c.ReadOutput(lines.Sink{OnLine: func(line string) { c.output = append(c.output, line) }}, nil)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		<-c.Exited()
		c.FinishOutput()
	}()
	c.client = client{replies: make(chan Reply, 1), exited: exited, describeExit: c.describeContainerExit}
	return c, nil
}

func freeAddress() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}

// Connect waits until the tenant accepts requests. Ask may be called only after Connect has succeeded.
func (c *InContainer) Connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	for {
		conn, err := dial(ctx, c.address)
		if err == nil {
			c.requests = conn
			go c.readReplies(conn) // The goroutine ends when End closes the connection.
			return nil
		}
		select {
		case <-c.exited:
			return NotStartedError{Output: oneLine(strings.Join(c.output, "\n")), Code: c.ExitStatus().Code}
		default:
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.address, err)
		}
	}
}

func (c *InContainer) describeContainerExit() string {
	return fmt.Sprintf("(exit status %d): %s", c.ExitStatus().Code, oneLine(strings.Join(c.output, "\n")))
}

// Finish lets the tenant exit once its work is done, and reports whether it has left the GPU within the given time.
func (c *InContainer) Finish(within time.Duration) bool {
	// A tenant that was never connected has never opened the GPU.
	return c.requests == nil || c.client.Finish(within)
}

// End kills the tenant, even if it is paused or parked, and removes its container.
func (c *InContainer) End() error {
	if c.requests != nil {
		_ = c.requests.Close() // Finish may have closed it.
	} else {
		// The container may not exist yet, so wait for it. The engine's daemon goes on creating a container after its
		// client is killed, and nothing would remove that container.
		ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
		defer cancel()
		c.AwaitAccess(ctx)
	}
	return errors.Join(c.Container.End(time.Second), c.parent.Close())
}
