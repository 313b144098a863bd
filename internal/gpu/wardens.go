package gpu

import (
	"context"
	"maps"
	"sync"
)

// Enforcers are those of one machine. Its zero value has none, and it is safe for concurrent use.
type Enforcers struct{ running sync.Map }

// Run runs an enforcer as one of them.
func (w *Enforcers) Run(ctx context.Context, enforcer *Enforcer) {
	w.running.Store(enforcer, true)
	defer w.running.Delete(enforcer)
	enforcer.Run(ctx)
}

// Poke says that the view of any GPU may have changed.
func (w *Enforcers) Poke() {
	for enforcer := range w.running.Range {
		enforcer.(*Enforcer).Poke()
	}
}

// Tenants describes the tenants of all GPUs, by ID.
func (w *Enforcers) Tenants() map[string]Report {
	reports := map[string]Report{}
	for enforcer := range w.running.Range {
		maps.Copy(reports, enforcer.(*Enforcer).Reports())
	}
	return reports
}
