package proxy

import (
	"bufio"
	"context"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A call that is sent just as the replica closes an idle connection is lost, since it may have run.
	// So ours close first: the common servers wait 2 s (gunicorn) or 5 s (uvicorn, Node.js, llama.cpp).
	idleTimeout = 1500 * time.Millisecond
	dialTimeout = 3 * time.Second
)

// conn is a connection to a replica.
type conn struct {
	*net.TCPConn
	reader *bufio.Reader
	writer *bufio.Writer
	// limit is what reader reads from.
	limit     io.LimitedReader
	idleSince time.Time
}

func (c *conn) close() { _ = c.Close() }

// allow bounds what is read from now on, so that a head without end cannot fill our memory.
func (c *conn) allow(bytes int64) { c.limit.N = bytes }
func (c *conn) allowAll()         { c.limit.N = math.MaxInt64 }

// connPool keeps idle connections, by address.
type connPool struct {
	mu sync.Mutex // guards both below
	// idle has the longest idle first.
	idle     map[string][]*conn
	sweeping bool
}

// get gives a connection that the replica has not closed. An error means that nothing was sent.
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
	c := &conn{TCPConn: dialled.(*net.TCPConn), writer: bufio.NewWriter(dialled), limit: io.LimitedReader{R: dialled}}
	c.reader = bufio.NewReader(&c.limit)
	return c, nil
}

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
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(idleTimeout, p.sweep)
	}
}

func (p *connPool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, idle := range p.idle {
		for len(idle) > 0 && time.Since(idle[0].idleSince) >= idleTimeout {
			idle[0].close()
			idle = idle[1:]
		}
		if p.idle[address] = slices.Clone(idle); len(idle) == 0 {
			delete(p.idle, address)
		}
	}
	if p.sweeping = len(p.idle) > 0; p.sweeping {
		time.AfterFunc(idleTimeout, p.sweep)
	}
}
