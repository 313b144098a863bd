package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// replayLimit is how many bytes of a body are buffered, so that a call which a full replica refuses can be sent again.
const replayLimit = 1 << 20

// body is the caller's request body, buffered so that each attempt at the call can read it from the start. A call
// without a body has a nil *body, on which rewind, endReplay, awaitsCaller, extendDeadline and claimContinue are
// safe to call.
type body struct {
	call *call
	// cancel ends the call's context when the caller hangs up, stalls, or sends a broken body.
	cancel context.CancelCauseFunc
	// readMu lets one reader at a time read from the caller. An earlier attempt's reader may still be blocked there.
	readMu sync.Mutex

	mu sync.Mutex // guards the fields below
	// current is the only reader that may go on reading. Any other reader gets errSuperseded.
	current *bodyReader
	// buffer has the bytes that have been read from the caller so far. Once noReplay is set, it is released as soon as
	// the current reader has read it all.
	buffer *memory.Buffer
	// noReplay says that the call will not be sent again, because its body cannot be kept or its reply has begun.
	noReplay bool
	// continued says that the caller is known not to be waiting for "100 Continue".
	continued bool
	// reading says that a read from the caller is under way.
	reading bool
	// broken says that a read from the caller has failed.
	broken bool
	// eof says that the whole body has been read from the caller.
	eof bool
}

// bodyReader reads a body for one attempt: first the buffered bytes, and then the rest from the caller.
type bodyReader struct {
	*body
	offset int
	// atCaller says that this reader is the one that is reading from the caller.
	atCaller bool
}

// watchBody sets up the call's body, and cancels the call if the caller hangs up. If the body has been read already,
// whole has its bytes. The returned function must be called before the HTTP handler returns.
func (c *call) watchBody(whole *memory.Buffer, budget *memory.Budget) (stop func()) {
	c.body = &body{call: c, buffer: whole, eof: whole != nil, continued: whole != nil}
	if whole == nil {
		c.body.buffer = budget.NewBuffer()
	}
	c.ctx, c.body.cancel = context.WithCancelCause(c.ctx)
	unwatch := c.body.cancelOnHangUp(c.ctx)
	return func() {
		unwatch()
		c.body.cancel(nil)
		c.body.abandon()
	}
}

// abandon interrupts any read from the caller. It then sets a short deadline, because the HTTP server goes on to drain
// the rest of the body and has no deadline of its own for that.
func (b *body) abandon() {
	b.mu.Lock()
	b.current = nil
	if b.reading {
		_ = b.call.control.SetReadDeadline(time.Now())
	}
	b.mu.Unlock()

	b.readMu.Lock()
	defer b.readMu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer.Release()
	if !b.eof {
		_ = b.call.control.SetReadDeadline(time.Now().Add(time.Second))
	}
}

// newReader returns a reader from the start of the body, which supersedes any earlier reader.
func (b *body) newReader() io.Reader {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = &bodyReader{body: b}
	return b.current
}

// rewind stops the current reader so that the call can be sent again. If the body could not be kept, rewind
// returns false and leaves the reader running.
func (b *body) rewind() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.noReplay {
		b.current = nil
	}
	return !b.noReplay
}

// endReplay lets go of the body, because the call will not be sent again.
func (b *body) endReplay() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.noReplay = true
	b.releaseIfSent()
}

// releaseIfSent releases a buffer that no reader needs any more. The caller holds mu.
func (b *body) releaseIfSent() {
	r := b.current
	// What an earlier reader or the read-ahead is now getting from the caller has yet to be added to the buffer.
	if b.noReplay && r != nil && r.offset >= len(b.buffer.Bytes) && (!b.reading || r.atCaller) {
		b.buffer.Release()
	}
}

// mayNotBeKept reports whether the declared length of the body is more than can now be kept for a replay.
func (b *body) mayNotBeKept() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	length := b.call.r.ContentLength
	return length > replayLimit || !b.buffer.CanGrow(length, memory.Optional)
}

// claimContinue reports whether the caller may still be waiting for "100 Continue". It returns true at most once.
func (b *body) claimContinue() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := !b.continued
	b.continued = true
	return waiting
}

func (b *body) allRead() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.eof
}

// awaitsCaller reports whether a read is blocked on the caller, or has failed, so that the replica lacks the rest of the body.
func (b *body) awaitsCaller() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reading || b.broken
}

// extendDeadline gives the caller more time to send its body. The caller may be waiting for the part of the reply that
// is under way before it sends more.
func (b *body) extendDeadline() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reading {
		b.setDeadline()
	}
}

func (b *body) setDeadline() {
	_ = b.call.control.SetReadDeadline(time.Now().Add(b.call.proxy.callerTimeout))
}

var errSuperseded = errors.New("the call has moved on")

func (r *bodyReader) Read(p []byte) (int, error) {
	r.readMu.Lock()
	defer r.readMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.current != r:
		return 0, errSuperseded
	case r.offset < len(r.buffer.Bytes):
		n := copy(p, r.buffer.Bytes[r.offset:])
		r.offset += n
		r.releaseIfSent()
		return n, nil
	case r.eof:
		return 0, io.EOF
	}

	r.noReplay = r.noReplay || r.call.r.ContentLength > replayLimit
	r.releaseIfSent()
	r.atCaller = true
	n, err := r.readFromCaller(p)
	r.atCaller = false
	r.offset += n
	r.keep(p[:n])
	return n, err
}

// keep saves a chunk for later attempts. If the body is past replayLimit or the budget has no room, the body is only
// streamed from then on.
func (r *bodyReader) keep(chunk []byte) {
	switch {
	case r.current != r:
		// The next reader needs the last chunk that a superseded reader has taken from the caller.
		r.buffer.Overdraw(chunk)
	case !r.noReplay && r.makeRoom(len(chunk), replayLimit):
		r.buffer.Bytes = append(r.buffer.Bytes, chunk...)
	default:
		r.noReplay = true
		r.releaseIfSent()
	}
}

// makeRoom reports whether the buffer has room for more bytes, or for the rest of the body if that is less. It grows the
// buffer if it must, up to limit bytes. The caller holds mu.
func (b *body) makeRoom(more int, limit int64) bool {
	needed, capacity := int64(len(b.buffer.Bytes)+more), int64(cap(b.buffer.Bytes))
	if length := b.call.r.ContentLength; length >= 0 {
		needed, limit = min(needed, length), min(limit, length)
	}
	if needed <= capacity {
		return true
	}
	return needed <= limit && b.buffer.Grow(min(max(needed, 2*capacity), limit), memory.Optional) == nil
}

// readFromCaller reads the next part of the body. The caller holds readMu and mu, and mu is released during the read.
func (b *body) readFromCaller(p []byte) (int, error) {
	b.reading = true
	b.setDeadline()
	b.mu.Unlock()
	n, err := b.call.r.Body.Read(p)
	b.mu.Lock()
	b.reading = false
	b.continued = true
	b.handleReadResult(err)
	return n, err
}

// handleReadResult records the end of the body, or cancels the call if the read failed. The caller holds mu.
func (b *body) handleReadResult(err error) {
	b.broken = err != nil && !errors.Is(err, io.EOF)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		// From here on the HTTP server reads the connection to detect a hang-up, and would mistake an expired deadline
		// for one.
		b.eof = true
		_ = b.call.control.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.cancel(stalledBodyError(b.call.proxy.callerTimeout))
	default:
		b.cancel(refusal.Invalid("the request's body could not be read: %v", err))
	}
}

func stalledBodyError(limit time.Duration) error {
	return refusal.New(http.StatusRequestTimeout,
		"nothing of the request's body came for %s; send it without such a pause", limit)
}
