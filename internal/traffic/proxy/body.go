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
)

// replayLimit is how many bytes of a body are buffered, so that a call which a full replica refuses can be sent again.
const replayLimit = 1 << 20

// body is the caller's request body, buffered so that each attempt at the call can read it from the start. A call
// without a body has a nil *body, on which rewind, awaitsCaller and extendDeadline are safe to call.
type body struct {
	call *call
	// cancel ends the call's context when the caller hangs up, stalls, or sends a broken body.
	cancel context.CancelCauseFunc
	// readMu lets one reader at a time read from the caller. An earlier attempt's reader may still be blocked there.
	readMu sync.Mutex

	mu sync.Mutex // guards the fields below
	// current is the only reader that may go on reading. Any other reader gets errSuperseded.
	current *bodyReader
	// buffered has the bytes that have been read from the caller so far, unless overflowed is set.
	buffered []byte
	// overflowed says that the body is too large to buffer, so the call cannot be sent again.
	overflowed bool
	// reading says that a read from the caller is under way.
	reading bool
	// broken says that a read from the caller has failed.
	broken bool
	// eof says that the whole body has been read from the caller.
	eof bool
	// readAheadBytes is this call's part of Proxy.readAhead.
	readAheadBytes int64
}

// bodyReader reads a body for one attempt: first the buffered bytes, and then the rest from the caller.
type bodyReader struct {
	*body
	offset int
}

// watchBody sets up the call's body, and cancels the call if the caller hangs up. If the body has been read already,
// whole has its bytes. The returned function must be called before the HTTP handler returns.
func (c *call) watchBody(whole []byte) (stop func()) {
	c.body = &body{call: c, buffered: whole, eof: whole != nil}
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
	if b.readAheadBytes > 0 {
		b.call.proxy.readAhead.Add(-b.readAheadBytes)
	}
	if !b.allRead() {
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

// rewind stops the current reader so that the call can be sent again. If the body has overflowed the buffer, rewind
// returns false and leaves the reader running.
func (b *body) rewind() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.overflowed {
		b.current = nil
	}
	return !b.overflowed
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
	case r.offset < len(r.buffered):
		n := copy(p, r.buffered[r.offset:])
		r.offset += n
		return n, nil
	case r.eof:
		return 0, io.EOF
	}

	r.reading = true
	r.overflowed = r.overflowed || r.call.r.ContentLength > replayLimit
	r.setDeadline()
	r.mu.Unlock()
	n, err := r.call.r.Body.Read(p)
	r.mu.Lock()
	r.reading = false
	r.buffer(p[:n])
	r.handleReadResult(err)
	return n, err
}

// buffer saves a chunk for later attempts, or gives up on buffering once the body is past replayLimit.
func (r *bodyReader) buffer(chunk []byte) {
	// A superseded reader buffers its last chunk even past the limit, because the next reader needs that chunk.
	if r.current == r && len(r.buffered)+len(chunk) > replayLimit {
		r.overflowed = true
	}
	if r.overflowed {
		r.buffered = nil
	} else {
		r.buffered = append(r.buffered, chunk...)
	}
	r.offset += len(chunk)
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
