package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// TLS lies beneath the budget for heads, which must see plain text. Go's server therefore does not know of it, and each
// connection makes its own handshake at its first read, in the goroutine that serves it.

const (
	// hurriedHandshake is how long a handshake may take while the server is at a limit. That is when its cores are busiest.
	hurriedHandshake = 4 * time.Second
	// refusalTimeout is how long a connection that is refused may take to read why.
	refusalTimeout = 2 * time.Second
	// maxOpenRefusals is how many refused connections there may be. Any further one is closed without an answer.
	maxOpenRefusals = 256
	// handshakeWarnInterval is the least time between two warnings of failed handshakes.
	handshakeWarnInterval = time.Minute
)

// ServeOverTLS is Serve with TLS. Each handshake takes the certificate as it is then. PauseAccepting applies to the listener, but
// PassConnections leaves its connections alone, since the state of TLS cannot be given to another process.
func (s *Server) ServeOverTLS(listener net.Listener, certificate *credentials.Certificate) error {
	s.hasTLS.Store(true)
	return s.Serve(&tlsListener{
		Listener: pausableListener{Listener: listener, server: s},
		config: &tls.Config{
			MinVersion: tls.VersionTLS12,
			// The proxy, and the limits on connections, take a connection to carry one call at a time.
			NextProtos: []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
				current, _ := certificate.Get()
				return current, nil
			},
		},
		timeout: s.ReadHeaderTimeout, log: s.log, warnings: rate.Sometimes{Interval: handshakeWarnInterval},
	})
}

// markIfTLS sets a request's TLS field, as Go's server does for the connections whose handshakes it makes.
func markIfTLS(r *http.Request) {
	if c, ok := proxy.ConnOf(r.Context()).(*tlsConn); ok {
		r.TLS = c.state.Load()
	}
}

type tlsListener struct {
	net.Listener
	config *tls.Config
	// timeout is how long a handshake may take.
	timeout time.Duration
	log     *slog.Logger
	// warnings spaces out the log's lines on failed handshakes, which failures counts.
	warnings rate.Sometimes
	failures atomic.Int64
	// openRefusals counts the connections that are kept only to be told why they are refused.
	openRefusals atomic.Int64
}

func (l *tlsListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	socket := &hurriedSocket{TCPConn: conn.(*net.TCPConn)}
	return &tlsConn{Conn: tls.Server(socket, l.config), socket: socket, listener: l}, nil
}

// recordFailure logs a failed handshake, unless the client has only left, as a load balancer's check of the port does.
func (l *tlsListener) recordFailure(client net.Addr, err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) {
		return
	}
	failures := l.failures.Add(1)
	l.warnings.Do(func() {
		l.log.Warn("a TLS handshake has failed; at most one a minute is logged",
			"client", client, "error", fmt.Sprintf("%.200s", err), "failedSoFar", failures)
	})
}

// tlsConn is a caller's connection with TLS. Unlike a tls.Conn, it can be closed, refused and polled without waiting for the caller.
type tlsConn struct {
	*tls.Conn
	socket   *hurriedSocket
	listener *tlsListener
	// state is nil until the handshake has succeeded.
	state atomic.Pointer[tls.ConnectionState]
	// refusal is the reason for which the connection is to be refused after its handshake, or nil.
	refusal atomic.Pointer[string]

	// Only Read and Pending use the next two, and never at once.

	// peeked has the byte that Pending has read, if hasPeeked is set.
	peeked    [1]byte
	hasPeeked bool
}

func (c *tlsConn) Read(p []byte) (int, error) {
	if c.state.Load() == nil && !c.shakeHands() {
		_ = c.Close() // An error means that the connection is closed already.
		return 0, io.EOF
	}
	if !c.hasPeeked || len(p) == 0 {
		return c.Conn.Read(p)
	}
	p[0], c.hasPeeked = c.peeked[0], false
	n, _ := c.readArrived(p[1:]) // TLS keeps a lasting error for the next read.
	return 1 + n, nil
}

// shakeHands makes the handshake, and reports whether the connection is to be served. Setting a deadline fails only on a closed
// connection, whose handshake fails anyway.
func (c *tlsConn) shakeHands() bool {
	refusal, timeout := c.refusal.Load(), c.listener.timeout
	if refusal != nil {
		timeout = hurriedHandshake
	}
	// The read deadline stays, so the handshake and the first request's head share the time.
	_ = c.SetDeadline(time.Now().Add(timeout))
	err := c.Handshake()
	if err != nil {
		c.listener.recordFailure(c.RemoteAddr(), err)
	}
	switch {
	case isPlainHTTP(err):
		writeRefusal(c.socket, http.StatusBadRequest, "this port takes only TLS (--tls-cert); write https:// in place of http://")
		c.awaitCallersClose()
	case err == nil && refusal != nil:
		writeRefusal(c.Conn, http.StatusServiceUnavailable, *refusal)
		c.awaitCallersClose()
	case err == nil:
		_ = c.SetWriteDeadline(time.Time{})
		c.state.Store(new(c.ConnectionState()))
		return true
	}
	return false
}

// isPlainHTTP reports whether a handshake has failed because the client's first bytes are those of a method's name.
func isPlainHTTP(err error) bool {
	record, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok && record.Conn != nil && 'A' <= record.RecordHeader[0] && record.RecordHeader[0] <= 'Z'
}

// awaitCallersClose discards the request, for a short while. Closing a socket with unread bytes resets the connection, which may
// lose the answer. Any error only ends the wait.
func (c *tlsConn) awaitCallersClose() {
	_ = c.socket.CloseWrite()
	_ = c.SetReadDeadline(time.Now().Add(refusalTimeout))
	_, _ = io.Copy(io.Discard, c.socket.TCPConn)
}

// refuse has the caller answered with a 503, and the connection closed. It never waits. A connection that has had no handshake is
// answered by its own goroutine, unless it is closed first.
func (c *tlsConn) refuse(reason string) {
	switch {
	case c.state.Load() != nil:
		c.socket.stopWaitingToWrite()
		writeRefusal(c.Conn, http.StatusServiceUnavailable, reason)
	case c.listener.openRefusals.Add(1) <= maxOpenRefusals && c.refusal.CompareAndSwap(nil, &reason):
		return
	default:
		c.listener.openRefusals.Add(-1)
	}
	_ = c.Close() // An error means that the caller has gone.
}

// Close sends close_notify only if the socket has room for it.
func (c *tlsConn) Close() error {
	if c.refusal.Swap(nil) != nil {
		c.listener.openRefusals.Add(-1)
	}
	c.socket.stopWaitingToWrite()
	return c.Conn.Close()
}

// CloseWrite is called by Go's server before it closes a connection whose request it has not read to the end.
func (c *tlsConn) CloseWrite() error {
	c.socket.stopWaitingToWrite()
	return errors.Join(c.Conn.CloseWrite(), c.socket.CloseWrite())
}

// SyscallConn gives the socket, for polls and options.
func (c *tlsConn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

// Pending reports, without waiting, whether Read has plain text to give. Bytes in the socket do not show that: they may be half a
// record, or close_notify. The error says that the caller has closed or broken the connection.
func (c *tlsConn) Pending() (bool, error) {
	if c.hasPeeked {
		return true, nil
	}
	// TLS answers a KeyUpdate message in the course of a read.
	c.socket.hurriedWrites.Add(1)
	defer c.socket.hurriedWrites.Add(-1)
	n, err := c.readArrived(c.peeked[:])
	c.hasPeeked = n > 0
	if c.hasPeeked || errors.Is(err, os.ErrDeadlineExceeded) {
		return c.hasPeeked, nil
	}
	return false, err
}

// readArrived reads only what has arrived, and otherwise fails as at a deadline.
func (c *tlsConn) readArrived(p []byte) (int, error) {
	c.socket.hurriedRead = true
	defer func() { c.socket.hurriedRead = false }()
	return c.Conn.Read(p)
}
