package routing

import (
	"net/http"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// shedFor makes room for a new call in a full queue, or returns that call's refusal. The call that is shed has the lowest
// priority, and is the newest of the key that has the most calls waiting at that priority. The caller holds the pool's lock.
func (p *pool) shedFor(call request) error {
	const full = "%s has %d calls waiting, which is the limit (--max-waiting)"
	id := flowIDOf(call.key)
	victim := p.flows.longestOfLowest()
	// The new call counts among its key's, and is itself the one to go where that key would have as many as any.
	ownWaiting := 1
	if own := p.flows.find(id); own != nil {
		ownWaiting += own.waiting
	}
	var why string
	switch {
	case victim == nil || id.priority < victim.class.priority || id.priority == victim.class.priority && ownWaiting >= victim.waiting:
		return refusal.Public(http.StatusTooManyRequests, full+"; try again, or add replicas", p.ref, len(p.queue))
	case id.priority > victim.class.priority:
		why = "a call of a higher priority took this call's place; try again, or add replicas"
	default:
		why = "another key's call took this call's place, as this key had the most waiting; send fewer at once, or add replicas"
	}
	p.refuse(p.positionOf(victim.last), refusal.Public(http.StatusTooManyRequests, full+", and %s", p.ref, len(p.queue), why))
	return nil
}

// longestOfLowest returns the flow with the most waiting calls among those of the lowest priority that waits, or nil. Of flows
// that have equally many, it returns the one with the newest call.
func (s *flowSet) longestOfLowest() (longest *flow) {
	for _, c := range slices.Backward(s.classes) {
		if c.waiting == 0 {
			continue
		}
		for _, f := range c.flows {
			switch {
			case f.waiting == 0:
			case longest == nil, f.waiting > longest.waiting, f.waiting == longest.waiting && f.last.arrived.After(longest.last.arrived):
				longest = f
			}
		}
		break
	}
	return longest
}
