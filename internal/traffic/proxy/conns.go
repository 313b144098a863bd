package proxy

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

const (
	// idleTimeout is how long an idle connection is kept. A call that is sent just as the replica closes the connection
	// is lost, because it may have run and cannot be retried. So the proxy closes first: common servers wait 2 s
	// (gunicorn) or 5 s (uvicorn, Node.js, llama.cpp).
	idleTimeout = 1500 * time.Millisecond
	dialTimeout = 3 * time.Second
)

// conn is a connection to a replica.
type conn struct {
	*net.TCPConn
	replyReader
	writer    *bufio.Writer
	idleSince time.Time
}

// close drops the error, because nothing more is wanted from the connection.
func (c *conn) close() { _ = c.Close() }

// connPool keeps idle connections to replicas for reuse.
type connPool struct {
	mu sync.Mutex // guards the fields below
	// idle lists the idle connections to each address, the longest idle first.
	idle map[string][]*conn
	// sweepScheduled says that a timer is due to run sweep.
	sweepScheduled bool
}

// get returns an idle connection that the replica has not closed, or else dials a new one. An error means that nothing
// was sent to the replica.
func (p *connPool) get(ctx context.Context, address string) (*conn, error) {
	for c := p.take(address); c != nil; c = p.take(address) {
		if time.Since(c.idleSince) < idleTimeout && !hasEvent(c.TCPConn, unix.POLLIN) {
			return c, nil
		}
		c.close()
	}
	dialled, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: dialled.(*net.TCPConn), writer: bufio.NewWriter(dialled)}
	c.readFrom(dialled)
	memory.LimitUnsent(c)
	return c, nil
}

// take removes and returns the most recently used connection to an address, or nil if there is none.
func (p *connPool) take(address string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[address]
	if len(idle) == 0 {
		return nil
	}
	p.idle[address] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (p *connPool) put(address string, c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince = time.Now()
	p.idle[address] = append(p.idle[address], c)
	if !p.sweepScheduled {
		p.sweepScheduled = true
		time.AfterFunc(idleTimeout, p.sweep)
	}
}

// sweep closes the connections that have been idle for idleTimeout, and schedules itself again while any remain.
func (p *connPool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, idle := range p.idle {
		for len(idle) > 0 && time.Since(idle[0].idleSince) >= idleTimeout {
			idle[0].close()
			idle = idle[1:]
		}
		p.idle[address] = slices.Clone(idle)
		if len(idle) == 0 {
			delete(p.idle, address)
		}
	}
	p.sweepScheduled = len(p.idle) > 0
	if p.sweepScheduled {
		time.AfterFunc(idleTimeout, p.sweep)
	}
}
