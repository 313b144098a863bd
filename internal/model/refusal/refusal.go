// Package refusal defines the API's errors: each has an HTTP status, and a message that the caller can act on. It also
// writes such an error as an HTTP response.
package refusal

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// Error is the reason for refusing a request. Its text names the cause and how to fix it.
type Error struct {
	Status int
	text   string
	// public says that a caller without the password may read the text.
	public bool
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
	status := Status(err)
	SetRetryHeader(w.Header(), status)
	http.Error(w, plain.Lines(err.Error()), status)
}

// SetRetryHeader sets the headers that go with a refusal's status, which is Retry-After for 429.
func SetRetryHeader(header http.Header, status int) {
	if status == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
	}
}
