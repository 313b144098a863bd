package container

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listener opens a free port that serves only this machine and its containers.
//
// Listening on the bridge's address is not enough for that: Linux takes a packet for any of its addresses on any
// interface. So another machine's connection is reset before anything is read from it. A socket filter could drop
// its packets sooner, but newer kernels let only root attach one to a TCP socket.
func (r HostRoute) Listener(ctx context.Context) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var optionErr error
		// Podman's bridge, and so its address, exists only while a container runs.
		err := socket.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
		return errors.Join(err, optionErr)
	}}
	listener, err := config.Listen(ctx, "tcp4", netip.AddrPortFrom(r.Listen, 0).String())
	if err != nil {
		return nil, err
	}
	return guardedListener{TCPListener: listener.(*net.TCPListener), route: r}, nil
}

// admits tells whether a connection comes from this machine or from a container. Another machine can forge such an
// address, but cannot connect with it, since the reply stays here.
func (r HostRoute) admits(from, to netip.Addr) bool {
	return from == to || from.IsLoopback() || r.Subnet.Contains(from)
}

// guardedListener accepts only the connections that its route admits.
type guardedListener struct {
	*net.TCPListener
	route HostRoute
}

func (l guardedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.route.admits(ipOf(conn.RemoteAddr()), ipOf(conn.LocalAddr())) {
			return conn, nil
		}
		// Nobody waits for either result. With no time to linger, closing sends a reset.
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

func ipOf(address net.Addr) netip.Addr { return address.(*net.TCPAddr).AddrPort().Addr().Unmap() }
