package tenant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// containerPort is where a tenant listens in its container.
const containerPort = 8080

// ErrUnreachable is the error of a container that runs, and whose published port does not answer.
var ErrUnreachable = errors.New("the container's port does not answer")

// NotStartedError is the error of a container that ended before its tenant listened.
type NotStartedError struct {
	// Said is what the engine or the loader printed, and Code the exit code of the engine's client.
	Said string
	Code int
}

func (e NotStartedError) Error() string {
	return fmt.Sprintf("the container could not be started (exit status %d): %s", e.Code, e.Said)
}

// Contained is a tenant in a container. It is reached through a port that is published on loopback, as a replica is.
type Contained struct {
	client
	*container.Container
	address string
	// output is what the container and the engine have printed. It may be read once the container has exited.
	output []string
}

// StartContained runs a tenant in a container of that spec. The caller calls Connect next, and End in any case.
func StartContained(engine *container.Engine, probe *container.Probe, spec container.Spec, simulated bool) (*Contained, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	spec.Port, spec.HostAddress = containerPort, address
	args := []string{Command, fmt.Sprintf("--%s=%d", PortFlag, containerPort), fmt.Sprintf("--%s=%t", SimulatedFlag, simulated)}
	c := &Contained{address: address}
	c.Container, err = engine.Start(probe.Spec(spec, args...), lines.Sink{OnLine: func(line string) { c.output = append(c.output, line) }})
	if err != nil {
		return nil, err
	}
	c.client = client{replies: make(chan Reply, 1), exited: c.Exited(), ending: c.describeEnd}
	return c, nil
}

func freeAddress() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}

// Connect returns once the tenant takes requests. Ask may be called only after it has succeeded.
func (c *Contained) Connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		conn, err := dial(ctx, c.address)
		if err == nil {
			c.requests = conn
			go c.readReplies(conn) // It ends with the connection, which End closes.
			return nil
		}
		select {
		case <-c.exited:
			return NotStartedError{Said: lastWords(strings.Join(c.output, "\n")), Code: c.Ending().Code}
		default:
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.address, err)
		}
	}
}

func (c *Contained) describeEnd() string {
	return fmt.Sprintf("(exit status %d): %s", c.Ending().Code, lastWords(strings.Join(c.output, "\n")))
}

// Finish lets the tenant end by itself once its work is done, and tells whether it is off the GPU within that time.
func (c *Contained) Finish(within time.Duration) bool {
	// A tenant opens the GPU only once it is connected.
	return c.requests == nil || c.client.Finish(within)
}

// End kills the tenant, held or parked as it may be, and removes its container.
func (c *Contained) End() error {
	if c.requests != nil {
		_ = c.requests.Close() // Finish may have closed it.
	} else {
		// A daemon goes on creating a container whose client has been killed, and nothing would remove that container.
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		c.AwaitReach(ctx)
	}
	return c.Container.End(time.Second)
}
