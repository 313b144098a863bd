package upgrade

import (
	"github.com/faas-slice/faas-slice/internal/backend/local"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// The serving generation and its successor talk over one link:
//
//  1. The successor checks its flags and opens the GPUs' driver, and sends progress.
//  2. The predecessor suspends its provider, and sends state. It goes on carrying calls.
//  3. The successor builds its provider without starting it, and sends progress.
//  4. The predecessor stops accepting connections and leasing replicas, and sends commit. The successor starts.
//  5. The predecessor sends news until its last call has ended, and is sent evictions.
//
// Until the commit has been sent, the predecessor can go on as if nothing had happened.

// format is the version of these messages. A release that changes their meaning raises it, and still reads the older ones.
const format = 1

// progress says that the successor has done its step, or why it cannot.
type progress struct {
	Error string
	// Formats lists the versions of the messages that the successor reads.
	Formats []int
	// ReadsPass says that the successor knows API keys and calltrace.ForwardedHeader. An older release would ignore the keys, and
	// send the header on to functions.
	ReadsPass bool
}

// state comes with the API's listener, and then the listener for the containers' calls if there is one. Under TLS,
// Ports.Loopback comes last.
type state struct {
	Format   int
	Provider local.Handover
	// Pass is empty if the predecessor is of a release that has none.
	Pass        calltrace.Pass
	HasLoopback bool
}

// commit comes with the links to the older generations that still carry calls.
type commit struct {
	Use []routing.FunctionUse
	// Calls lists the open calls of each of those generations, and last those of the predecessor itself.
	Calls [][]routing.OpenCall
	// Limits has what the API keys have used in the last minute.
	Limits ratelimit.Report
}

// news has what has happened to a generation's open calls, or comes with an idle connection.
type news struct {
	Changes []routing.CallChange `json:",omitempty"`
	// Begun is what has been read of the connection's next request.
	Begun []byte `json:",omitempty"`
	// FromContainer says that the connection was made to the containers' port.
	FromContainer bool `json:",omitempty"`
}

// eviction asks a generation to cut off the call with this ID.
type eviction struct{ ID int }
