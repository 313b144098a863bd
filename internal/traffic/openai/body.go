package openai

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Limits bound the bodies that are held, in bytes. The field may come last, so a body is read whole before it is sent on.
type Limits struct {
	// Body is the most of one call, and Memory of all calls together.
	Body, Memory int64
}

// DefaultLimits are the defaults of the flags that set Limits. Body has room for OpenAI's largest upload, of 25 MB.
func DefaultLimits() Limits { return Limits{Body: 32 << 20, Memory: 256 << 20} }

const (
	firstBuffer = 16 << 10
	// largeBody is the size past which a body may not have the last quarter of the memory,
	// so that uploads which wait for one function do not shut out the prompts for all others.
	largeBody = 1 << 20
	// leastProgress is what a client must send to get more time, so that a trickle cannot keep its memory for ever.
	leastProgress = 256 << 10
)

// bodies reads bodies within the limits.
type bodies struct {
	limits Limits
	stall  time.Duration

	mu   sync.Mutex // guards held
	held int64
}

// read gives a call's body, or nil where it has none. What it gives must be released, even with an error.
// Memory is taken as the bytes come, so that a length which is only declared holds none.
func (b *bodies) read(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	most := r.ContentLength
	switch {
	case most == 0:
		return nil, nil
	case most > b.limits.Body:
		return nil, b.tooLarge()
	case most < 0:
		most = b.limits.Body
	case !b.hasRoom(most):
		return nil, b.full()
	}
	control, renewAt := http.NewResponseController(w), 0
	// The server's time to answer runs from the request's head, and a slow upload uses it up.
	defer func() { _ = control.SetWriteDeadline(time.Now().Add(b.stall)) }()
	for err == nil {
		// One byte more than may come gives the last read room to find the end.
		if len(body) == cap(body) {
			if body, err = b.grow(body, min(max(2*int64(len(body)), firstBuffer), most+1)); err != nil {
				return body, err
			}
		}
		if len(body) >= renewAt {
			renewAt = len(body) + leastProgress
			_ = control.SetReadDeadline(time.Now().Add(b.stall)) // Only a test's recorder has none.
		}
		var n int
		n, err = r.Body.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; int64(len(body)) > most {
			return body, b.tooLarge()
		}
	}
	return body, b.explain(err)
}

func (b *bodies) explain(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal.New(http.StatusRequestTimeout, "body: neither its end nor %d KiB more came within %s (--client-timeout); send it faster",
			leastProgress>>10, b.stall)
	}
	return refusal.Invalid("body: it could not be read (%v); send it again", err)
}

func (b *bodies) tooLarge() error {
	return refusal.New(http.StatusRequestEntityTooLarge,
		"body: it is over the limit of %d bytes (--openai-max-body); send less, or call /function/NAME, which has no limit", b.limits.Body)
}

func (b *bodies) full() error {
	return refusal.New(http.StatusTooManyRequests,
		"the bodies of other calls leave no room for this one in %d bytes, which is the limit (--openai-body-memory); try again", b.limits.Memory)
}

// ceiling is how much all bodies may hold while one of this size grows.
func (b *bodies) ceiling(size int64) int64 {
	if size > largeBody {
		return b.limits.Memory - b.limits.Memory/4
	}
	return b.limits.Memory
}

func (b *bodies) hasRoom(size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held+size <= b.ceiling(size)
}

// grow refuses and never waits, since bodies that each hold a part would wait for one another.
func (b *bodies) grow(body []byte, size int64) ([]byte, error) {
	b.mu.Lock()
	held := b.held + size - int64(cap(body))
	fits := held <= b.ceiling(size)
	if fits {
		b.held = held
	}
	b.mu.Unlock()
	if !fits {
		return body, b.full()
	}
	return append(make([]byte, 0, size), body...), nil
}

func (b *bodies) release(body []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held -= int64(cap(body))
}
