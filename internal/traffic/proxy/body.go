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

// replayLimit is how much of a body is kept, so that a call which a watchdog turns away can be sent again.
const replayLimit = 1 << 20

// body is the caller's body, which each try reads from its start. Its methods accept nil, for a call without one.
type body struct {
	call   *call
	cancel context.CancelCauseFunc
	// turn lets one reader at a time wait for the caller. An earlier try's may still be doing so.
	turn sync.Mutex

	mu sync.Mutex // guards all below
	// current is the one reader that may go on.
	current *bodyReader
	kept    []byte
	// lost says that more was read than is kept, waiting that a read of the caller is under way, and eof that all was read.
	lost, waiting, eof bool
}

type bodyReader struct {
	*body
	offset int
}

// watchBody prepares a call that has a body, which is read already where whole is set.
// The function that it gives must be called before the handler returns.
func (c *call) watchBody(whole []byte) (stop func()) {
	c.body = &body{call: c, kept: whole, eof: whole != nil}
	c.ctx, c.body.cancel = context.WithCancelCause(c.ctx)
	unwatch := onHangUp(c.ctx, func() { c.body.cancel(context.Canceled) })
	return func() {
		unwatch()
		c.body.cancel(nil)
		c.body.abandon()
	}
}

// abandon ends any read of the caller. The server goes on to drain what is left of the body, with no deadline of its own.
func (b *body) abandon() {
	b.mu.Lock()
	b.current = nil
	if b.waiting {
		_ = b.call.control.SetReadDeadline(time.Now())
	}
	b.mu.Unlock()

	b.turn.Lock()
	defer b.turn.Unlock()
	if !b.allRead() {
		_ = b.call.control.SetReadDeadline(time.Now().Add(time.Second))
	}
}

func (b *body) reader() io.Reader {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = &bodyReader{body: b}
	return b.current
}

// rewind stops the current reader, unless a new one could not start over.
func (b *body) rewind() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.lost {
		b.current = nil
	}
	return !b.lost
}

func (b *body) allRead() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.eof
}

func (b *body) awaitsCaller() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waiting
}

// expectMore gives a caller more time for its body, since it may be waiting for the reply that is under way.
func (b *body) expectMore() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting {
		b.setDeadline()
	}
}

func (b *body) setDeadline() {
	_ = b.call.control.SetReadDeadline(time.Now().Add(b.call.proxy.callerTimeout))
}

var errSuperseded = errors.New("the call has moved on")

func (r *bodyReader) Read(p []byte) (int, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.current != r:
		return 0, errSuperseded
	case r.offset < len(r.kept):
		n := copy(p, r.kept[r.offset:])
		r.offset += n
		return n, nil
	case r.eof:
		return 0, io.EOF
	}

	r.waiting, r.lost = true, r.lost || r.call.r.ContentLength > replayLimit
	r.setDeadline()
	r.mu.Unlock()
	n, err := r.call.r.Body.Read(p)
	r.mu.Lock()
	r.waiting = false
	r.keep(p[:n])
	r.noteEnd(err)
	return n, err
}

func (r *bodyReader) keep(piece []byte) {
	// A reader that has been stopped keeps its last piece whatever the limit, for the reader after it.
	if r.lost = r.lost || r.current == r && len(r.kept)+len(piece) > replayLimit; r.lost {
		r.kept = nil
	} else {
		r.kept = append(r.kept, piece...)
	}
	r.offset += len(piece)
}

func (b *body) noteEnd(err error) {
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		// The server now watches for the caller to hang up, and would take a deadline for that.
		b.eof = true
		_ = b.call.control.SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.cancel(stalled(b.call.proxy.callerTimeout))
	default:
		b.cancel(refusal.Invalid("the request's body could not be read: %v", err))
	}
}

func stalled(limit time.Duration) error {
	return refusal.New(http.StatusRequestTimeout, "nothing of the request's body came for %s; send it without such a pause", limit)
}
