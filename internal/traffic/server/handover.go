package server

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A connection cannot be closed between two requests without the risk of losing a third that is on its way. So at an upgrade
// in place, each connection is passed to the successor as soon as it has no request under way.

// ServeMovable is Serve for a server whose connections PassConnections can move to another process.
func (s *Server) ServeMovable(listener net.Listener) error {
	return s.Serve(movableListener{pausableListener{Listener: listener, server: s}})
}

// PassFunc passes a connection on, together with the bytes of its next request that have been read from it already.
type PassFunc func(conn *net.TCPConn, begun []byte)

// Adopt serves a connection that a predecessor has passed on.
func (s *Server) Adopt(conn *net.TCPConn, begun []byte) {
	movable := &movableConn{TCPConn: conn, server: s, inherited: begun}
	movable.justAdopted.Store(true)
	listener := &oneConnListener{conn: movable, address: conn.LocalAddr()}
	_ = s.Serve(listener) // This returns as soon as the connection has its goroutine.
	if listener.conn != nil {
		_ = conn.Close() // The server has been shut down.
	}
}

// PauseAccepting leaves new connections in the backlogs of listeners that ServeMovable or ServeOverTLS serves, until resume is called.
func (s *Server) PauseAccepting(listeners ...*net.TCPListener) (resume func()) {
	setDeadlines := func(deadline time.Time) {
		for _, listener := range listeners {
			_ = listener.SetDeadline(deadline) // This fails only on a closed listener, which accepts nothing anyway.
		}
	}
	s.acceptPaused.Lock()
	setDeadlines(time.Now())
	return func() {
		setDeadlines(time.Time{})
		s.acceptPaused.Unlock()
	}
}

// PassConnections calls pass for each connection that is idle or becomes so, and then closes this process's copy of it.
func (s *Server) PassConnections(pass PassFunc) {
	s.pass.Store(&pass)
	s.conns.mu.Lock()
	defer s.conns.mu.Unlock()
	for conn := range s.conns.all {
		if movable, ok := conn.(*movableConn); ok {
			movable.interruptWait()
		}
	}
}

// pausableListener waits out a PauseAccepting.
type pausableListener struct {
	net.Listener
	server *Server
}

func (l pausableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	for errors.Is(err, os.ErrDeadlineExceeded) {
		l.server.acceptPaused.RLock()
		l.server.acceptPaused.RUnlock() //nolint:staticcheck // The lock only serves to wait for the pause's end.
		conn, err = l.Listener.Accept()
	}
	return conn, err
}

type movableListener struct{ pausableListener }

func (l movableListener) Accept() (net.Conn, error) {
	conn, err := l.pausableListener.Accept()
	if tcp, isTCP := conn.(*net.TCPConn); isTCP {
		return &movableConn{TCPConn: tcp, server: l.server}, nil
	}
	return conn, err
}

// oneConnListener gives out one connection, and is closed after that.
type oneConnListener struct {
	conn    net.Conn
	address net.Addr
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConnListener) Close() error { return nil }

func (l *oneConnListener) Addr() net.Addr { return l.address }

// movableConn is a connection that knows what the server has read of its next request.
type movableConn struct {
	*net.TCPConn
	server *Server
	// idle says that the server is between two requests, and has not read from the connection since.
	idle atomic.Bool
	// justAdopted says that the connection has been adopted, and has had no request since. The server takes it for a new
	// connection, whose request is due at once, but its client expects it to last as long as any idle one.
	justAdopted atomic.Bool

	// Only Read uses the next three, and the server never reads twice at once.

	// bufferSize is the size of the server's read buffer.
	bufferSize int
	// inherited is what a predecessor has read of the next request, and this server has not.
	inherited []byte
	// peeked has the result of the last read, if that asked for a single byte. The server makes such a read during each request,
	// to notice a hang-up, and may so get the next request's first byte.
	peeked []byte

	mu sync.Mutex // guards the fields below
	// waiting says that Read is waiting for a request's first byte, and interrupted that its deadline has been cut short.
	waiting, interrupted bool
}

// trackIdleness is a part of the server's ConnState hook.
func trackIdleness(conn net.Conn, state http.ConnState) {
	c, ok := conn.(*movableConn)
	if !ok {
		return
	}
	c.idle.Store(state == http.StateNew || state == http.StateIdle)
	if state == http.StateActive && c.justAdopted.Swap(false) {
		c.allowForReading(c.server.ReadTimeout) // The server has counted the time for the body from the adoption.
	}
}

// Read passes the connection on in place of waiting for another request, once the server passes its connections. The
// server is then told that the client has gone.
func (c *movableConn) Read(p []byte) (int, error) {
	if !c.idle.Swap(false) {
		return c.read(p)
	}
	// The room that is left in the server's buffer shows whether the buffer holds more, as it may with pipelining.
	c.bufferSize = max(c.bufferSize, len(p))
	if len(p)+len(c.peeked) != c.bufferSize {
		return c.read(p)
	}
	begun := slices.Concat(c.peeked, c.inherited)
	if c.beginWait() {
		n, err := c.read(p)
		if interrupted := c.endWait(); n > 0 || !interrupted {
			return n, err
		}
	}
	(*c.server.pass.Load())(c.TCPConn, begun)
	return 0, io.EOF
}

func (c *movableConn) read(p []byte) (n int, err error) {
	if len(c.inherited) > 0 {
		n = copy(p, c.inherited)
		c.inherited = c.inherited[n:]
	} else {
		n, err = c.TCPConn.Read(p)
	}
	c.peeked = c.peeked[:0]
	if len(p) == 1 {
		c.peeked = append(c.peeked, p[:n]...)
	}
	return n, err
}

// beginWait returns false if the connection is to be passed on at once.
func (c *movableConn) beginWait() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = c.server.pass.Load() == nil
	if c.justAdopted.Load() {
		c.allowForReading(c.server.IdleTimeout)
	}
	return c.waiting
}

func (c *movableConn) endWait() (interrupted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = false
	if c.interrupted || c.justAdopted.Load() {
		c.allowForReading(c.server.ReadHeaderTimeout) // A request may have begun, even despite an interruption.
	}
	return c.interrupted
}

func (c *movableConn) interruptWait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting {
		c.interrupted = true
		c.allowForReading(0)
	}
}

func (c *movableConn) allowForReading(d time.Duration) {
	_ = c.SetReadDeadline(time.Now().Add(d)) // This fails only on a closed connection, whose next read fails anyway.
}
