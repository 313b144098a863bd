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
// Listening on the bridge's address is not enough for that, because Linux accepts a packet for any of its addresses on
// any interface. So the listener resets a connection from another machine before anything is read from it. A socket
// filter could drop such packets sooner, but newer kernels let only root attach a filter to a TCP socket.
func (r HostRoute) Listener(ctx context.Context) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var optionErr error
		// IP_FREEBIND allows binding to an address that does not exist yet. Podman's bridge exists only while a
		// container runs.
		err := socket.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
		})
		return errors.Join(err, optionErr)
	}}
	listener, err := config.Listen(ctx, "tcp4", netip.AddrPortFrom(r.Listen, 0).String())
	if err != nil {
		return nil, err
	}
	return r.Guard(listener.(*net.TCPListener)), nil
}

// Guard makes a listener on this route's address reset the connections from other machines.
func (r HostRoute) Guard(listener *net.TCPListener) net.Listener {
	return filteringListener{TCPListener: listener, route: r}
}

// admits reports whether a connection comes from this machine or from a container. Another machine can forge such a
// source address, but cannot complete a TCP handshake with it, because the reply never leaves this machine.
func (r HostRoute) admits(from, to netip.Addr) bool {
	return from == to || from.IsLoopback() || r.Subnet.Contains(from)
}

// filteringListener accepts only the connections that its route admits.
type filteringListener struct {
	*net.TCPListener
	route HostRoute
}

func (l filteringListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.route.admits(ipOf(conn.RemoteAddr()), ipOf(conn.LocalAddr())) {
			return conn, nil
		}
		// With a linger time of zero, Close sends a reset. The connection is being rejected, so neither error matters.
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

func ipOf(address net.Addr) netip.Addr { return address.(*net.TCPAddr).AddrPort().Addr().Unmap() }
