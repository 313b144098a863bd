// Package refusal defines the API's errors: each has an HTTP status, and a message that the caller can act on. It also
// writes such an error as an HTTP response.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// StatusCallerLeft is the status that is recorded for a call whose caller hung up before the reply, as in nginx.
const StatusCallerLeft = 499

// Error is the reason for refusing a request. Its text names the cause and how to fix it.
type Error struct {
	Status int
	text   string
	// public says that a caller without the password may read the text.
	public bool
	// retryAfter is how long the caller of a 429 should wait, if that is known.
	retryAfter time.Duration
}

func (e *Error) Error() string { return e.text }

// New makes a refusal with an HTTP status.
func New(status int, format string, args ...any) error {
	return &Error{Status: status, text: fmt.Sprintf(format, args...)}
}

// Invalid returns a refusal with status 400, for input that would be wrong at any time.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// NotFound returns a refusal with status 404, for something that does not exist.
func NotFound(format string, args ...any) error { return New(http.StatusNotFound, format, args...) }

// Unavailable returns a refusal with status 503, for a request that may succeed later.
func Unavailable(format string, args ...any) error {
	return New(http.StatusServiceUnavailable, format, args...)
}

// TooMany returns a refusal with status 429, for a request that may be sent again after a wait.
func TooMany(wait time.Duration, format string, args ...any) error {
	return &Error{Status: http.StatusTooManyRequests, text: fmt.Sprintf(format, args...), retryAfter: wait}
}

// Status gives the HTTP status for an error: 500 unless it is a refusal.
func Status(err error) int {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Status
	}
	return http.StatusInternalServerError
}

// Write sends err as the response. The body is plain text, since OpenFaaS's go-sdk takes a 404 with a JSON body for a
// function with empty fields.
func Write(w http.ResponseWriter, err error) {
	SetRetryHeader(w.Header(), err)
	http.Error(w, plain.Lines(err.Error()), Status(err))
}

// SetRetryHeader sets Retry-After for a refusal with status 429. It is in whole seconds, rounded up, and at least 1.
func SetRetryHeader(header http.Header, err error) {
	if refused, ok := errors.AsType[*Error](err); ok && refused.Status == http.StatusTooManyRequests {
		seconds := max((refused.retryAfter+time.Second-1)/time.Second, 1)
		header.Set("Retry-After", strconv.Itoa(int(seconds)))
	}
}
