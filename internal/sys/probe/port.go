package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// connectTimeout ends a dial to a port. A closed port is refused within one round trip.
const connectTimeout = time.Second

// PortIsClosed tells whether the host at an IP address and port itself says that nothing listens there. It sends no request.
//
// Every other outcome gives false. A server that is busy or paused keeps its port open, and once its backlog is full a dial
// times out. A lack of descriptors or of a route is the prober's own trouble. A firewall's refusal is told from the host's
// by its being an ICMP message, and not a TCP reset.
func PortIsClosed(ctx context.Context, address string) bool {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return false
	}
	// The dialer closes its socket after a failure, so a copy keeps the socket's queue of ICMP messages readable.
	socket := -1
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) {
			level, option := unix.IPPROTO_IP, unix.IP_RECVERR
			if target.Addr().Is6() {
				level, option = unix.IPPROTO_IPV6, unix.IPV6_RECVERR
			}
			err = unix.SetsockoptInt(int(fd), level, option, 1)
			if socket >= 0 {
				unix.Close(socket) // The dialer has begun again with a new socket.
				socket = -1
			}
			if err == nil {
				socket, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
			}
		})
		return errors.Join(controlErr, err)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if socket >= 0 {
		defer unix.Close(socket)
	}
	if err == nil {
		conn.Close()
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return false
	}
	_, _, _, _, err = unix.Recvmsg(socket, make([]byte, 1), nil, unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
	return errors.Is(err, unix.EAGAIN)
}
