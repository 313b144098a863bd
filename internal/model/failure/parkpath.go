package failure

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// PathCall is a POST that asks a replica's own server to park or to wake. Its methods word the ways in which it fails.
type PathCall struct {
	// Key is the annotation that names the path.
	Key, Path string
}

func (c PathCall) String() string { return fmt.Sprintf("POST %s (%s)", c.Path, c.Key) }

// Answered returns the error for a reply that is no success. The body is the start of the reply's.
func (c PathCall) Answered(status int, body string) error {
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	if body = strings.Join(strings.Fields(body), " "); body != "" {
		answer += fmt.Sprintf(", %q", body)
	}
	advice := "see the replica's log"
	switch {
	case status < http.StatusBadRequest:
		advice = "redirects are not followed, so name the final path"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		advice = "name a path that takes a POST; vLLM has its own only with VLLM_SERVER_DEV_MODE=1"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "the call carries no credentials, so let the server take it without"
	}
	return fmt.Errorf("%s answered %s; %s", c, answer, advice)
}

// Hung returns the error for a call that was given up after the limit.
func (c PathCall) Hung(limit time.Duration) error {
	return fmt.Errorf("%s did not answer within %s; see the replica's log", c, limit.Round(time.Second))
}

// Broke returns the error for a call that got no reply, as when the connection is refused or cut.
func (c PathCall) Broke(cause error) error {
	return fmt.Errorf("%s got no answer: %w; see the replica's log", c, cause)
}

// FreedNothing returns the error for a call to park that succeeded, and left the GPU memory in use.
func (c PathCall) FreedNothing(before, after slice.Bytes) error {
	return fmt.Errorf("%s freed next to nothing: the replica held %s of GPU memory before, and %s after; "+
		"have the server free its memory before it answers, for which vLLM needs --enable-sleep-mode", c, before, after)
}

// GrewWhileParked returns the failure of a parked replica that has taken GPU memory again.
func GrewWhileParked(used, residual slice.Bytes) Failure {
	return Failure{GPUMemory, fmt.Sprintf("it used %s of GPU memory while it was parked with %s booked; "+
		"let nothing but %s wake it, such as a health probe or a timer", used, residual, slice.KeyWakePath)}
}
