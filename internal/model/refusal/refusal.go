// Package refusal holds the errors that a caller can act on, and answers HTTP requests with them.
// It may import only plain.
package refusal

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// Error is a request that was refused. Its text names the cause and the way out.
type Error struct {
	Status int
	text   string
}

func (e *Error) Error() string { return e.text }

// New makes a refusal with an HTTP status.
func New(status int, format string, args ...any) error {
	return &Error{Status: status, text: fmt.Sprintf(format, args...)}
}

// Invalid refuses input that is wrong whenever it is sent.
func Invalid(format string, args ...any) error { return New(http.StatusBadRequest, format, args...) }

// NotFound refuses a request for something that is not there.
func NotFound(format string, args ...any) error { return New(http.StatusNotFound, format, args...) }

// Unavailable refuses a request that may succeed later.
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

// Write answers with the error in plain text, since go-sdk reads a JSON 404 as a blank function.
func Write(w http.ResponseWriter, err error) {
	status := Status(err)
	Advise(w.Header(), status)
	http.Error(w, plain.Lines(err.Error()), status)
}

// Advise sets the headers that tell a client what to do about a refusal.
func Advise(header http.Header, status int) {
	if status == http.StatusTooManyRequests {
		header.Set("Retry-After", "1")
	}
}
