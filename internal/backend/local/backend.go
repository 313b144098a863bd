package local

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// backend is the Provider as the control loop sees it. The provider's lock is not held between Observe and Apply, so
// Apply checks that a function or a replica is still as it was observed.
type backend struct {
	*Provider
	// observedVersions has each function's wanted version as of the last Observe.
	observedVersions map[function.Ref]*version
	// observedGroupEdits is the provider's groupEdits as of the last Observe.
	observedGroupEdits int
}

// Observe implements control.Backend. A provider that is closing shows no functions, so that all replicas are stopped.
func (b *backend) Observe(context.Context, time.Time) (control.State, error) {
	tenants := b.Tenants()
	b.mu.Lock()
	defer b.mu.Unlock()
	state := control.State{
		GPUs: slices.Clone(b.gpus), Groups: slices.Clone(b.groups),
		Replicas: make(map[function.Ref][]model.Replica, len(b.replicas)),
	}
	for ref, replicas := range b.replicas {
		observed := make([]model.Replica, 0, len(replicas))
		for _, r := range replicas {
			r.Applied = tenants[r.ID].Applied
			// The enforcers read the bookings directly, so a smaller booking takes effect without being confirmed.
			r.Applied.Request = 0
			// A function that was deleted and deployed again between two passes has the same revision, but may have
			// other code. The old function's replicas are therefore marked to be stopped.
			e := b.functions[ref]
			r.Displaced = e != nil && e.id != r.functionID
			observed = append(observed, r.Replica)
		}
		state.Replicas[ref] = observed
	}
	b.observedGroupEdits = b.groupEdits
	clear(b.observedVersions)
	if b.closed {
		b.downloads.Need(nil)
		return state, nil
	}
	state.Functions = make([]control.Function, 0, len(b.functions))
	for ref, e := range b.functions {
		f := e.forControl()
		if e.function != nil {
			f.Notes = b.notes(e.function)
		}
		state.Functions = append(state.Functions, f)
		b.observedVersions[ref] = e.wanted
	}
	b.observeDownloads(state.Functions)
	return state, nil
}

// Loads implements control.Routers.
func (b *backend) Loads(ref function.Ref) []model.Load {
	return []model.Load{b.config.Table.Load(ref)}
}

// Drained implements control.Routers.
func (b *backend) Drained(_ context.Context, replicas []control.Drain) []control.Drain {
	return slices.DeleteFunc(slices.Clone(replicas), func(r control.Drain) bool {
		return b.config.Table.InUse(r.Function, r.ID)
	})
}
