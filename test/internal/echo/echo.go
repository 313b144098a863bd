// Package echo is what the test function answers with. It imports only the standard library.
package echo

import (
	"net/http"
	"time"
)

// Reply is a call as the function saw it, and who answered.
type Reply struct {
	// Instance differs between replicas.
	Instance string
	PID, UID int
	Children []int
	Uptime   time.Duration
	Began    time.Time
	// Held says that the gate stopped the call, and Parked that the process was parked at its start or end.
	Held, Parked bool
	Env          map[string]string

	Method, URI, Body string
	Header            http.Header
	// Args are its arguments after the flags.
	Args []string
}
