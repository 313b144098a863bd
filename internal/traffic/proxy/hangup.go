package proxy

import (
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

type connKey struct{}

// ConnContext is for http.Server. It lets the proxy see a caller hang up whose body it has yet to read,
// which Go's server does not notice.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// ConnOf gives the connection that ConnContext noted, or nil.
func ConnOf(ctx context.Context) net.Conn {
	conn, _ := ctx.Value(connKey{}).(net.Conn)
	return conn
}

// onHangUp looks at the caller's socket now and then, until stop is called or the context ends.
func onHangUp(ctx context.Context, hungUp func()) (stop func()) {
	const every = 100 * time.Millisecond
	caller, known := ConnOf(ctx).(syscall.Conn)
	if !known {
		return func() {}
	}
	// Most calls are over before the first look, and start no goroutine.
	timer := time.AfterFunc(every, func() {
		for ctx.Err() == nil {
			if hasEvent(caller, unix.POLLRDHUP) {
				hungUp()
			}
			pause.For(ctx, every)
		}
	})
	return func() { timer.Stop() }
}

// hasEvent tells, without waiting, whether a socket has that event, or is broken.
func hasEvent(conn syscall.Conn, event int16) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	fds := [1]unix.PollFd{{Events: event}}
	err = raw.Control(func(fd uintptr) {
		fds[0].Fd = int32(fd)
		_, _ = unix.Poll(fds[:], 0)
	})
	return err != nil || fds[0].Revents != 0
}
