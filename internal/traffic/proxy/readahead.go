package proxy

import (
	"context"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A caller's hang-up arrives behind all that it has sent, so it stays unseen while the socket's buffer is full of unread
// body. The proxy therefore reads the bodies of waiting calls into memory: up to readAheadPerCall bytes of each, and
// readAheadInAll of all together.
const readAheadPerCall, readAheadInAll = 32 << 20, 64 << 20

// readAhead buffers as much of the body as has arrived, unless an attempt at the call is reading it.
func (b *body) readAhead(ctx context.Context, caller syscall.Conn) {
	if !b.readMu.TryLock() {
		return
	}
	defer b.readMu.Unlock()
	for more := true; more && hasEvent(caller, unix.POLLIN); {
		more = b.readChunkAhead(ctx)
	}
}

// readChunkAhead tells whether it has read a chunk, and may read another. The caller holds readMu.
func (b *body) readChunkAhead(ctx context.Context) bool {
	const chunk = 64 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	if ctx.Err() != nil || b.current != nil || b.eof || b.overflowed || len(b.buffered) >= readAheadPerCall {
		return false
	}
	inAll := &b.call.proxy.readAhead
	if inAll.Add(chunk) > readAheadInAll {
		inAll.Add(-chunk)
		return false
	}
	b.buffered = slices.Grow(b.buffered, chunk)
	start := len(b.buffered)
	free := b.buffered[start : start+chunk]
	b.reading = true
	b.setDeadline()
	b.mu.Unlock()
	n, err := b.call.r.Body.Read(free)
	b.mu.Lock()
	b.reading = false
	b.buffered = b.buffered[:start+n]
	b.readAheadBytes += int64(n)
	inAll.Add(int64(n) - chunk)
	b.handleReadResult(err)
	return err == nil
}
