package routing

import "github.com/faas-slice/faas-slice/internal/model/function"

// KeysRemembered counts the keys and priorities for which a function's pool keeps any state.
func (t *Table) KeysRemembered(ref function.Ref) int {
	p := t.pool(ref)
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.flows.keyed) + len(p.flows.reported) + len(p.flows.classes) - 1 + len(p.flows.keyless.class.flows) - 1
}
