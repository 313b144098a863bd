package local

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/backend/local/container"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/probe"
)

// forwarderWait is how long an engine's port forwarder gets to find that nothing listens in its container.
const forwarderWait = 200 * time.Millisecond

var _ control.PortChecker = (*backend)(nil)

// PortIsClosed implements control.PortChecker.
func (b *backend) PortIsClosed(ctx context.Context, ref fleet.ReplicaRef, address string) bool {
	b.mu.Lock()
	r := b.replicas[ref.Function][ref.Name]
	var running instance
	if r != nil && r.Address == address {
		running = r.live.instance
	}
	b.mu.Unlock()
	c, isContainer := running.(*container.Container)
	if !isContainer {
		return running != nil && probe.PortIsClosed(ctx, address)
	}
	// Listing a container's sockets is costly, so it only confirms what the forwarder suggests. The list is empty for a
	// container whose processes are hidden, and the forwarder's word then stands.
	return forwarderHangsUp(ctx, address) &&
		!failure.Sockets{Port: r.function.Server.Port, Listening: c.Listening()}.OpenToOutside()
}

// forwarderHangsUp tells whether a connection to a container's published port is refused, or is closed before any request.
// A server would wait for the request.
func forwarderHangsUp(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: forwarderWait}).DialContext(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		_ = conn.SetReadDeadline(time.Now().Add(forwarderWait)) // It fails only on a closed connection, as the read then does.
		_, err = conn.Read(make([]byte, 1))
	}
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ECONNREFUSED)
}
