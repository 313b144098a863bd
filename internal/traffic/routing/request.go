package routing

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// request is what the router knows of a call, across all of its attempts.
type request struct {
	// target is the call's path and query.
	target string
	// arrived is when the call came to the router.
	arrived time.Time
	// key is the caller's API key, or nil.
	key *apikey.Key
	// prompt is nil unless the call came through /v1 with a prompt.
	prompt prefix.Prompt
	// storedState is the hash of the ID of the replica that has stored something which the call needs, or 0.
	storedState uint64
}

// isPlain reports whether the choice for the call is the same as for any other plain call.
func (r request) isPlain() bool { return r.prompt == nil && r.storedState == 0 }
