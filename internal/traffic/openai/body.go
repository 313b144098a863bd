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

// Limits bound the memory that request bodies take, in bytes. The "model" field may come last in a body, so each body
// is read completely before it is forwarded.
type Limits struct {
	// Body is the largest body of one call.
	Body int64
	// Memory is the most that the bodies of all calls may take together.
	Memory int64
}

// DefaultLimits are the defaults of the flags that set Limits. Body fits OpenAI's largest upload, which is 25 MB.
func DefaultLimits() Limits { return Limits{Body: 32 << 20, Memory: 256 << 20} }

const (
	// initialBufferSize is the size with which a body's buffer starts. The buffer doubles as it fills.
	initialBufferSize = 16 << 10
	// largeBody is the size past which a body may not use the last quarter of the memory. Uploads that wait for one
	// function then cannot shut out the small prompts for all other functions.
	largeBody = 1 << 20
	// minProgress is how many bytes a client must send to extend its deadline, so that a client which trickles its body
	// cannot keep its buffer for ever.
	minProgress = 256 << 10
)

// bodyBuffers reads request bodies into memory, within the limits.
type bodyBuffers struct {
	limits Limits
	// clientTimeout is how long a client may take to send each minProgress bytes.
	clientTimeout time.Duration

	mu sync.Mutex // guards used
	// used is the total capacity of the buffers that have not been released.
	used int64
}

// read returns a call's body, or nil if the call has none. The result must be released, even with an error. Memory is
// reserved as the bytes arrive, so that a client cannot take memory just by declaring a length.
func (b *bodyBuffers) read(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	maxSize := r.ContentLength
	switch {
	case maxSize == 0:
		return nil, nil
	case maxSize > b.limits.Body:
		return nil, b.tooLarge()
	case maxSize < 0:
		maxSize = b.limits.Body
	case !b.hasMemoryFor(maxSize):
		return nil, b.outOfMemory()
	}
	// Only a test's response recorder fails to set a deadline, so those errors are ignored.
	control := http.NewResponseController(w)
	renewAt := 0
	// The server's write deadline runs from the request's headers, and a slow upload uses it up, so it is renewed.
	defer func() { _ = control.SetWriteDeadline(time.Now().Add(b.clientTimeout)) }()
	for err == nil {
		// The buffer may grow one byte past the largest size, so that the last read can find the end of the body.
		if len(body) == cap(body) {
			body, err = b.grow(body, min(max(2*int64(len(body)), initialBufferSize), maxSize+1))
			if err != nil {
				return body, err
			}
		}
		if len(body) >= renewAt {
			renewAt = len(body) + minProgress
			_ = control.SetReadDeadline(time.Now().Add(b.clientTimeout))
		}
		var n int
		n, err = r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if int64(len(body)) > maxSize {
			return body, b.tooLarge()
		}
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
		b.limits.Body)
}

func (b *bodyBuffers) outOfMemory() error {
	return refusal.New(http.StatusTooManyRequests,
		"the bodies of other calls leave no room for this one in %d bytes, which is the limit (--openai-body-memory); "+
			"try again", b.limits.Memory)
}

// memoryLimitFor returns how much memory all bodies together may use when a buffer grows to the given size.
func (b *bodyBuffers) memoryLimitFor(size int64) int64 {
	if size > largeBody {
		return b.limits.Memory - b.limits.Memory/4
	}
	return b.limits.Memory
}

func (b *bodyBuffers) hasMemoryFor(size int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used+size <= b.memoryLimitFor(size)
}

// grow copies a body into a larger buffer. If memory is short, it refuses and never waits, because partly read bodies
// that waited for each other's memory would deadlock.
func (b *bodyBuffers) grow(body []byte, size int64) ([]byte, error) {
	b.mu.Lock()
	used := b.used + size - int64(cap(body))
	fits := used <= b.memoryLimitFor(size)
	if fits {
		b.used = used
	}
	b.mu.Unlock()
	if !fits {
		return body, b.outOfMemory()
	}
	return append(make([]byte, 0, size), body...), nil
}

// release returns the memory of a body that read has returned.
func (b *bodyBuffers) release(body []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= int64(cap(body))
}
