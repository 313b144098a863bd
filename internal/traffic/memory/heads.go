package memory

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	// lineCost is about what Go's server allocates for a header beyond its text. A head of many short lines takes
	// twenty times its length.
	lineCost = 128
	// freeHead is the cost up to which a head takes nothing from the budget, so that ordinary calls pass however full
	// the budget is.
	freeHead = 6 << 10
)

// RefuseFunc answers a request whose head is still being read with a 503, and closes the connection.
type RefuseFunc func(conn net.Conn, reason string)

// LimitHeads makes the large request heads of a server share a budget of so many bytes, from their first byte until
// their reply has ended. It must be called before the server serves, and each of the server's listeners must be
// passed through wrap. Go's server limits each head, but not their sum.
//
// The server's own hooks still get each connection as its listener made it.
func LimitHeads(server *http.Server, limit int64, refuse RefuseFunc) (wrap func(net.Listener) net.Listener) {
	budget := &Budget{limit: limit, full: refusal.Unavailable(
		"the headers of other calls leave no room for these in %d bytes, which is the limit (--header-memory); "+
			"try again, or send fewer", limit)}

	connContext, connState, handler := server.ConnContext, server.ConnState, server.Handler
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, unwrap(conn))
		}
		return context.WithValue(ctx, headConnKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if c, ok := conn.(*headConn); ok {
			c.follow(state)
		}
		if connState != nil {
			connState(unwrap(conn), state)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c, ok := r.Context().Value(headConnKey{}).(*headConn); ok && !c.settle(r) {
			w.Header().Set("Connection", "close")
			refusal.Write(w, budget.full)
			return
		}
		handler.ServeHTTP(w, r)
	})
	return func(listener net.Listener) net.Listener {
		return &headListener{Listener: listener, budget: budget, refuse: refuse}
	}
}

func unwrap(conn net.Conn) net.Conn {
	if c, ok := conn.(*headConn); ok {
		return c.socket
	}
	return conn
}

type headConnKey struct{}

type headListener struct {
	net.Listener
	budget *Budget
	refuse RefuseFunc
}

// socket is what the server and the proxy use of a TCP connection.
type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

func (l *headListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, isTCP := conn.(socket)
	if !isTCP {
		return conn, err
	}
	LimitUnsent(tcp)
	return &headConn{socket: tcp, budget: l.budget, refuse: l.refuse}, err
}

// headConn is a caller's connection, which charges the head of its current request to a budget.
type headConn struct {
	socket
	budget *Budget
	refuse RefuseFunc
	// pastHead says that the bytes which come now belong to a body or to another protocol.
	pastHead atomic.Bool
	// scanner follows the head. Only the server's goroutine for the connection uses it.
	scanner headScanner
	// estimate is the scanner's cost once the server has read the head, or 0 if it had no need to read.
	estimate int64

	mu sync.Mutex // guards the fields below
	// charged is how much has been taken from the budget.
	charged int64
	closed  bool
}

func (c *headConn) Read(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	if c.pastHead.Load() {
		return n, err
	}
	c.scanner.scan(p[:n])
	if c.scanner.cost > freeHead && !c.charge(c.scanner.cost) {
		c.refuse(c.socket, c.budget.full.Error())
		c.charge(0)
		return 0, net.ErrClosed
	}
	return n, err
}

// settle replaces the estimate for a head by the cost of what was parsed, and reports whether that fits. The estimate
// misses a head that the server had read along with the request before it.
func (c *headConn) settle(r *http.Request) bool {
	// An ordinary head, of which the estimate has seen every line, is spared the count.
	if lines := int64(1 + len(r.Header) + len(r.Trailer)); c.estimate <= freeHead && lines*lineCost <= c.estimate {
		return true
	}
	c.pastHead.Store(true)
	cost := len(r.RequestURI) + len(r.URL.Path) + len(r.Host) + lineCost*len(r.Trailer)
	for name, values := range r.Header {
		for _, value := range values {
			cost += lineCost + len(name) + len(value)
		}
	}
	return c.charge(int64(cost))
}

// follow takes note of the server's state for the connection.
func (c *headConn) follow(state http.ConnState) {
	switch state {
	case http.StateActive:
		c.pastHead.Store(true)
		c.estimate = c.scanner.cost
	case http.StateIdle:
		c.charge(0)
		c.scanner, c.estimate = headScanner{}, 0
		c.pastHead.Store(false)
	}
}

// charge sets the cost of the current head, and reports whether the budget has room for it.
func (c *headConn) charge(cost int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := max(cost-freeHead, 0) - c.charged
	switch {
	case more < 0:
		c.budget.Release(-more)
	case more > 0 && (c.closed || c.budget.Take(more, Small) != nil):
		return false
	}
	c.charged += more
	return true
}

func (c *headConn) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.charge(0)
	return c.socket.Close()
}

// headScanner adds up the cost of a request's head, wherever its bytes are split.
type headScanner struct {
	cost int64
	// lineLength is the length of the current line so far, and lineStart is its first byte.
	lineLength int
	lineStart  byte
	// begun says that a line which is not blank has passed. Blank lines may precede a request.
	begun bool
	// ended says that the blank line after the headers has passed.
	ended bool
}

func (s *headScanner) scan(data []byte) {
	for len(data) > 0 && !s.ended {
		piece, rest, lineEnds := bytes.Cut(data, []byte("\n"))
		s.cost += int64(len(data) - len(rest))
		data = rest
		if s.lineLength == 0 && len(piece) > 0 {
			s.lineStart = piece[0]
		}
		s.lineLength += len(piece)
		if lineEnds {
			blank := s.lineLength == 0 || s.lineLength == 1 && s.lineStart == '\r'
			s.cost += lineCost
			s.ended = s.begun && blank
			s.begun = s.begun || !blank
			s.lineLength = 0
		}
	}
}
