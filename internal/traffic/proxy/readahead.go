package proxy

import (
	"context"
	"syscall"

	"golang.org/x/sys/unix"
)

// A caller's hang-up arrives behind all that it has sent, so it stays unseen while the socket's buffer is full of unread
// body. The proxy therefore reads up to readAheadLimit bytes of a waiting call's body into memory, if the budget has room.
const readAheadLimit = 32 << 20

// readAhead buffers as much of the body as has arrived, unless an attempt at the call is reading it.
func (b *body) readAhead(ctx context.Context, caller syscall.Conn) {
	if !b.readMu.TryLock() {
		return
	}
	defer b.readMu.Unlock()
	for more := true; more; {
		more = b.readChunkAhead(ctx, caller)
	}
}

// readChunkAhead tells whether it has read a chunk, and may read another. The caller holds readMu.
func (b *body) readChunkAhead(ctx context.Context, caller syscall.Conn) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ctx.Err() != nil || b.current != nil || b.eof || b.noReplay {
		return false
	}
	arrived, err := hasArrived(caller)
	if err != nil {
		b.cancel(context.Canceled)
	}
	if !arrived {
		return false
	}
	start := len(b.buffer.Bytes)
	if start == cap(b.buffer.Bytes) && !b.makeRoom(smallBufferSize, readAheadLimit) {
		return false
	}
	n, err := b.readFromCaller(b.buffer.Bytes[start:cap(b.buffer.Bytes)])
	b.buffer.Bytes = b.buffer.Bytes[:start+n]
	return err == nil
}

// encryptedConn is a connection whose socket does not show whether a read would block, as under TLS.
type encryptedConn interface {
	// Pending reports, without blocking, whether a read has data to give. It fails once the caller has closed the connection.
	Pending() (bool, error)
}

// hasArrived reports whether a read from the caller would return at once. An error means that the caller has hung up. Nothing else
// may be reading from the caller.
func hasArrived(caller syscall.Conn) (bool, error) {
	if encrypted, ok := caller.(encryptedConn); ok {
		return encrypted.Pending()
	}
	return hasEvent(caller, unix.POLLIN), nil
}
