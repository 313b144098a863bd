package access

import (
	"maps"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// Refusal is a kind of call that the gate has refused.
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

// Refusals returns how many calls of each kind the gate has refused, and forgets the counts of keys that have been revoked.
func (g *Gate) Refusals() map[Refusal]uint64 {
	c := &g.refusals
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.counts, func(kind Refusal, _ uint64) bool { return kind.Key != "" && g.Keys.Named(kind.Key) == nil })
	return maps.Clone(c.counts)
}
