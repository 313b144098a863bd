// Package probe asks an HTTP server whether it still responds. The kernel accepts connections for a process that hangs,
// so only a request can tell. The package also tells a silent server from a host that the prober cannot reach.
package probe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"syscall"
	"time"
)

// ErrUnreachable says that a probe shows nothing about the server, since the fault may lie in the network.
var ErrUnreachable = errors.New("its host cannot be reached")

// closedPort is a port on which hosts do not listen. A host that refuses a connection to it is within reach.
const closedPort = 1

// Request describes one probe.
type Request struct {
	// Address is the server's IP address and port.
	Address string
	// Path must answer a GET with no error status, or with 429, since a busy server is sound. Without a path, the probe is
	// "OPTIONS *", which asks for no resource, and any reaction to it passes.
	Path    string
	Timeout time.Duration
}

// Send returns nil if the server passes the probe, ErrUnreachable if that cannot be told, and otherwise why it fails.
func Send(ctx context.Context, r Request) error {
	return send(ctx, r, (&net.Dialer{Timeout: r.Timeout}).DialContext)
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func send(ctx context.Context, r Request, dial dialFunc) error {
	conn, err := dial(ctx, "tcp", r.Address)
	if err != nil {
		return whyNotConnected(ctx, r.Address, err, dial)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	status, err := exchange(conn, r)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded) && r.Path == "":
		return fmt.Errorf("OPTIONS * got no answer within %s", r.Timeout)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%s got no answer within %s", r.Path, r.Timeout)
	case r.Path == "":
		return nil // Even a server that closes the connection, or answers in another protocol, is running.
	case err != nil:
		return fmt.Errorf("%s got no answer: %w", r.Path, err)
	case status >= http.StatusBadRequest && status != http.StatusTooManyRequests:
		return fmt.Errorf("%s answered %d", r.Path, status)
	}
	return nil
}

// exchange sends the probe's request on a new connection, and gives the status of the reply.
func exchange(conn net.Conn, r Request) (status int, err error) {
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Host: r.Address, Opaque: "*"}}
	if r.Path != "" {
		request, err = http.NewRequest(http.MethodGet, "http://"+r.Address+r.Path, nil)
		if err != nil {
			return 0, err
		}
	}
	request.Close = true
	if err := conn.SetDeadline(time.Now().Add(r.Timeout)); err != nil {
		return 0, err
	}
	if err := request.Write(conn); err != nil {
		return 0, err
	}
	//nolint:bodyclose // Closing the body would wait for its end. The caller closes the connection.
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, nil
}

// whyNotConnected judges a failed dial. Once a hung server's backlog is full, its kernel drops new connections, which looks
// like a broken network. The two differ in whether another port of the host reacts. A refusal by another host proves nothing,
// since a firewall may have sent it.
func whyNotConnected(ctx context.Context, address string, dialErr error, dial dialFunc) error {
	target, err := netip.ParseAddrPort(address)
	netErr, isNetErr := errors.AsType[net.Error](dialErr)
	timedOut := isNetErr && netErr.Timeout()
	switch {
	case err != nil:
	case target.Addr().IsLoopback() && errors.Is(dialErr, syscall.ECONNREFUSED):
		return errors.New("its port is closed")
	case timedOut && (target.Addr().IsLoopback() || hostReacts(ctx, target.Addr(), dial)):
		return errors.New("it accepts no connection")
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, dialErr)
}

func hostReacts(ctx context.Context, host netip.Addr, dial dialFunc) bool {
	conn, err := dial(ctx, "tcp", netip.AddrPortFrom(host, closedPort).String())
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	conn.Close()
	return true
}
