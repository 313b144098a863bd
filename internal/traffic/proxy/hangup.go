package proxy

import (
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

type connKey struct{}

// ConnContext is the hook for http.Server.ConnContext. It stores the connection in the context, so that the proxy can
// detect a caller that hangs up before its body has been read. Go's server does not notice such a hang-up.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// ConnOf returns the connection that ConnContext stored in the context, or nil.
func ConnOf(ctx context.Context) net.Conn {
	conn, _ := ctx.Value(connKey{}).(net.Conn)
	return conn
}

// cancelOnHangUp polls the caller's socket, and cancels the call if the caller has closed it. It stops when the context
// ends or the body has been read, after which Go's server watches the socket itself. The returned function keeps the
// polling from starting, if it has not started yet.
func (b *body) cancelOnHangUp(ctx context.Context) (stop func()) {
	const pollInterval = 100 * time.Millisecond
	caller, known := ConnOf(ctx).(syscall.Conn)
	if !known || b.allRead() {
		return func() {}
	}
	// Each poll is a timer's, so that a call keeps no goroutine for it. Most calls end before the first.
	var poll func()
	poll = func() {
		if ctx.Err() != nil || b.allRead() {
			return
		}
		if hasEvent(caller, unix.POLLRDHUP) {
			b.cancel(context.Canceled)
		}
		b.readAhead(ctx, caller)
		time.AfterFunc(pollInterval, poll)
	}
	timer := time.AfterFunc(pollInterval, poll)
	return func() { timer.Stop() }
}

// hasEvent reports, without blocking, whether a socket has the given poll event or is broken.
func hasEvent(conn syscall.Conn, event int16) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	fds := [1]unix.PollFd{{Events: event}}
	err = raw.Control(func(fd uintptr) {
		fds[0].Fd = int32(fd)
		_, _ = unix.Poll(fds[:], 0) // A failed poll leaves Revents at 0, which reads as no event.
	})
	return err != nil || fds[0].Revents != 0
}
