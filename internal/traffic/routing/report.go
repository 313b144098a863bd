package routing

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

// Report is what one router tells another about the functions whose calls have changed. Routers of two releases exchange
// reports during an upgrade, so fields may be added, but never changed.
type Report struct {
	// From is the name of the reporting router.
	From string `json:"from"`
	// Stored is set in the reports about stored IDs, and in their replies.
	Stored    *StoredReport    `json:"stored,omitempty"`
	Functions []FunctionReport `json:"functions,omitempty"`
}

// FunctionReport is all of one router's calls to one function. It replaces that router's earlier reports on the function.
type FunctionReport struct {
	Ref function.Ref `json:"function"`
	// Version grows with each change at the router, also across its restarts, so that a report which was overtaken is ignored.
	Version int64 `json:"version"`
	// Replicas has the replicas that have calls or have just answered one, by ID.
	Replicas map[string]ReplicaReport `json:"replicas,omitempty"`
	// Waiting has the arrival times of the oldest calls in the queue, and Claiming those of the calls whose claim to a slot
	// is not settled yet. Both are in Unix nanoseconds, oldest first. Clocks that differ affect only whose turn it is.
	Waiting  []int64 `json:"waiting,omitempty"`
	Claiming []int64 `json:"claiming,omitempty"`
	// Priorities has the router's calls by priority and key, and Grants its latest grants. Both are sent only while some router
	// has a call with a key, and some router has a call that waits.
	Priorities []PriorityReport `json:"priorities,omitempty"`
	Grants     []Grant          `json:"grants,omitempty"`
	// Keyed says that the function is a model server which has had a call with a stored key.
	Keyed bool `json:"keyed,omitempty"`
	// SlotSearch is the state of the search for a model server's slots, if there is one.
	SlotSearch SlotSearch `json:"slotSearch,omitzero"`
	// Prompts are the prompts that the router has sent since its last report.
	Prompts []SentPrompt `json:"prompts,omitempty"`
}

// PriorityReport is one router's calls of one priority. Its times, and those of its keys, are in Unix nanoseconds.
type PriorityReport struct {
	Priority int `json:"priority,omitempty"`
	// LastGrant is when such a call was last given a slot, or 0.
	LastGrant int64 `json:"lastGrant,omitempty"`
	// Keys has the keys that have calls in flight, calls near the front of the queue, or calls at other routers too. UnlistedKeys
	// counts the other keys that have calls waiting.
	Keys         []KeyReport `json:"keys,omitempty"`
	UnlistedKeys int         `json:"unlistedKeys,omitempty"`
}

// KeyReport is one router's calls of one API key.
type KeyReport struct {
	// ID is the key's, or "" for the calls without a key.
	ID string `json:"id,omitempty"`
	// Calls counts the calls in flight, claims included.
	Calls int `json:"calls,omitempty"`
	// Due is when the other keys will have had as much of the replicas' time as this one, or 0.
	Due int64 `json:"due,omitempty"`
	// Waiting has the arrival times of the key's calls that are near the front of the queue, oldest first.
	Waiting []int64 `json:"waiting,omitempty"`
}

// Grant says that a call of some priority was given a slot, at a time in Unix nanoseconds.
type Grant struct {
	At       int64 `json:"at"`
	Priority int   `json:"priority,omitempty"`
}

// ReplicaReport is one router's calls on one replica.
type ReplicaReport struct {
	// Calls counts the calls in flight, claims included.
	Calls int `json:"calls,omitempty"`
	// Exempt counts those of a model server's calls that need no slot, and Ends is the running total of the others that have ended.
	Exempt int    `json:"exempt,omitempty"`
	Ends   uint64 `json:"ends,omitempty"`
	// Oldest is the age of the oldest of those calls.
	Oldest time.Duration `json:"oldest,omitempty"`
	// SinceAnswer and SinceProgress are the times since the replica last ended a reply, and last sent any part of one.
	SinceAnswer   time.Duration `json:"sinceAnswer"`
	SinceProgress time.Duration `json:"sinceProgress"`
}

// SentPrompt is news of what a replica has in its cache. It is either a prompt that was sent to the replica, or a
// prompt that the replica has dropped.
type SentPrompt struct {
	Replica string        `json:"replica"`
	Prompt  prefix.Prompt `json:"prompt,omitempty"`
	// Dropped lists the blocks of an earlier prompt that the replica will not prefill after all. DroppedBytes is their length.
	Dropped      prefix.Prompt `json:"dropped,omitempty"`
	DroppedBytes int           `json:"droppedBytes,omitempty"`
}

// blocks returns the size of the news.
func (s SentPrompt) blocks() int { return 1 + len(s.Prompt) + len(s.Dropped) }
