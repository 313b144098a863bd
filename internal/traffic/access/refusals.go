package access

import (
	"maps"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// Refusal is a kind of call that has been refused for its key.
type Refusal struct {
	// Key is the name of a key that has expired or reached a limit. It is empty for a key that is missing, wrong or revoked.
	Key    string
	Status int
}

type refusalCounts struct {
	mu     sync.Mutex
	counts map[Refusal]uint64
}

func (c *refusalCounts) add(key *apikey.Key, status int) {
	kind := Refusal{Status: status}
	if key != nil {
		kind.Key = key.Name
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[Refusal]uint64{}
	}
	c.counts[kind]++
}

// Refusals returns how many calls of each kind have been refused, and forgets the counts of keys that have been revoked.
func (c *Control) Refusals() map[Refusal]uint64 {
	kept := &c.refusals
	kept.mu.Lock()
	defer kept.mu.Unlock()
	maps.DeleteFunc(kept.counts, func(kind Refusal, _ uint64) bool { return kind.Key != "" && c.Keys.Named(kind.Key) == nil })
	return maps.Clone(kept.counts)
}
