package openai

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// Limits bound one call. Config.Bodies bounds all calls together.
type Limits struct {
	// Body is the largest body of one call, in bytes.
	Body int64
}

// DefaultLimits are the defaults of the flags that set Limits. Body fits OpenAI's largest upload, which is 25 MB.
func DefaultLimits() Limits { return Limits{Body: 32 << 20} }

const (
	// initialBufferSize is the size with which a body's buffer starts. The buffer doubles as it fills.
	initialBufferSize = 16 << 10
	// minProgress is how many bytes a client must send to extend its deadline, so that a client which trickles its body
	// cannot keep its buffer for ever.
	minProgress = 256 << 10
	// reserveTimeout is how long a body may take to arrive once it has taken a part of the budget's last quarter. Slow
	// senders can fill the rest of the budget, but cannot keep that quarter from the calls that arrive at once.
	reserveTimeout = 2 * time.Second
)

// bodyBuffers reads request bodies into memory, within the limits. The "model" field may come last in a body, so each
// body is read completely before it is forwarded.
type bodyBuffers struct {
	maxBody int64
	budget  *memory.Budget
	// clientTimeout is how long a client may take to send each minProgress bytes.
	clientTimeout time.Duration
}

// read returns a call's body, or nil if the call has none. The result must be released, even with an error. Memory is
// reserved as the bytes arrive, so that a client cannot take memory just by declaring a length.
func (b *bodyBuffers) read(w http.ResponseWriter, r *http.Request) (body *memory.Buffer, err error) {
	maxSize := r.ContentLength
	if maxSize == 0 {
		return nil, nil
	}
	body = b.budget.NewBuffer()
	switch {
	case maxSize > b.maxBody:
		return body, b.tooLarge()
	case maxSize < 0:
		maxSize = b.maxBody
	case !body.CanGrow(maxSize, memory.ShareFor(maxSize)):
		return body, b.budget.Full()
	}
	// Only a test's response recorder fails to set a deadline, so those errors are ignored.
	control := http.NewResponseController(w)
	renewAt, inReserve := 0, false
	// The server's write deadline runs from the request's headers, and a slow upload uses it up, so it is renewed.
	defer func() { _ = control.SetWriteDeadline(time.Now().Add(b.clientTimeout)) }()
	for err == nil {
		size := len(body.Bytes)
		// The buffer may grow one byte past the largest size, so that the last read can find the end of the body.
		if size == cap(body.Bytes) {
			capacity := min(max(2*int64(size), initialBufferSize), maxSize+1)
			if !inReserve && !body.CanGrow(capacity, memory.Large) {
				inReserve = true
				_ = control.SetReadDeadline(time.Now().Add(min(reserveTimeout, b.clientTimeout)))
			}
			if err := body.Grow(capacity, memory.ShareFor(min(capacity, maxSize))); err != nil {
				return body, err
			}
		}
		if size >= renewAt && !inReserve {
			renewAt = size + minProgress
			_ = control.SetReadDeadline(time.Now().Add(b.clientTimeout))
		}
		var n int
		n, err = r.Body.Read(body.Bytes[size:cap(body.Bytes)])
		body.Bytes = body.Bytes[:size+n]
		if int64(size+n) > maxSize {
			return body, b.tooLarge()
		}
	}
	if inReserve && errors.Is(err, os.ErrDeadlineExceeded) {
		return body, b.budget.Full()
	}
	return body, b.readError(err)
}

// readError turns the error that ended a read into the refusal for the client, or into nil for the normal end.
func (b *bodyBuffers) readError(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal.New(http.StatusRequestTimeout,
			"body: neither its end nor %d KiB more came within %s (--client-timeout); send it faster",
			minProgress>>10, b.clientTimeout)
	}
	return refusal.Invalid("body: it could not be read (%v); send it again", err)
}

func (b *bodyBuffers) tooLarge() error {
	return refusal.New(http.StatusRequestEntityTooLarge,
		"body: it is over the limit of %d bytes (--openai-max-body); send less, or call /function/NAME, which has no limit",
		b.maxBody)
}

// readPrompt returns the prompt in a body. Reading it takes as much memory again as the body has. If the budget lacks
// that, the call is routed as if it had no prompt.
func (b *bodyBuffers) readPrompt(path string, body []byte) prefix.Prompt {
	if size := int64(len(body)); size > initialBufferSize {
		if b.budget.Take(size, memory.ShareFor(size)) != nil {
			return nil
		}
		defer b.budget.Release(size)
	}
	return prefix.Read(path, body)
}
