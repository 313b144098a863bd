package gpu

import (
	"context"
	"sync"
)

// Enforcers is the set of running enforcers on one machine, one for each GPU. Its zero value is an empty set, and it is
// safe for concurrent use.
type Enforcers struct{ running sync.Map }

// Run runs an enforcer until the context ends, and keeps it in the set meanwhile.
func (e *Enforcers) Run(ctx context.Context, enforcer *Enforcer) {
	e.running.Store(enforcer, true)
	defer e.running.Delete(enforcer)
	enforcer.Run(ctx)
}

// Poke tells every enforcer that its tenants may have changed, so that it checks them at once.
func (e *Enforcers) Poke() {
	for enforcer := range e.running.Range {
		enforcer.(*Enforcer).Poke()
	}
}

// Reports returns the enforcers' reports on the replicas of all GPUs, by replica ID.
func (e *Enforcers) Reports() map[string]ReplicaReport {
	reports := map[string]ReplicaReport{}
	for running := range e.running.Range {
		enforcer := running.(*Enforcer)
		for id, report := range enforcer.Reports() {
			sum := reports[id]
			sum.add(enforcer, report)
			reports[id] = sum
		}
	}
	return reports
}
