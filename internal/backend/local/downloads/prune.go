package downloads

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

// The download for a function that has just been deleted is given cancelTimeout to stop.
const (
	cancelTimeout = 5 * time.Second
	pollInterval  = 20 * time.Millisecond
)

// Users names the functions that use each model now, by the model's ID.
type Users func() map[string][]string

// List returns what the store has, with the functions that use each model.
func (m *Manager) List(users Users) ([]weights.Stored, error) {
	list, err := m.Store.List()
	usedBy := users()
	for i := range list {
		list[i].UsedBy = usedBy[list[i].ID]
	}
	return list, err
}

// Prune removes the models that have no user, and returns them.
func (m *Manager) Prune(ctx context.Context, users Users) ([]weights.Stored, error) {
	list, err := m.List(users)
	if err != nil {
		return nil, err
	}
	removed := []weights.Stored{}
	for _, stored := range list {
		if len(stored.UsedBy) > 0 {
			continue
		}
		isGone, err := m.removeUnlessUsed(stored.ID, users)
		for deadline := time.Now().Add(cancelTimeout); errors.Is(err, store.ErrBusy) && time.Now().Before(deadline); {
			if !pause.For(ctx, pollInterval) {
				return removed, ctx.Err()
			}
			isGone, err = m.removeUnlessUsed(stored.ID, users)
		}
		if err != nil && !errors.Is(err, store.ErrBusy) {
			return removed, fmt.Errorf("cannot remove the weights %s: %w", stored.ID, err)
		}
		if isGone {
			m.Log.Info("unused weights have been removed", "weights", stored.Name)
			removed = append(removed, stored)
		}
	}
	if len(removed) > 0 {
		m.retryAll() // A download may be waiting for room.
	}
	return removed, nil
}

// removeUnlessUsed first records the model as missing, and only then looks for users. So a function that is deployed
// meanwhile either is found here, or starts no replica until the model has been fetched again.
func (m *Manager) removeUnlessUsed(id string, users Users) (isGone bool, _ error) {
	m.inspecting.Lock()
	defer m.inspecting.Unlock()
	was := m.setStored(id, false)
	if len(users()[id]) > 0 {
		m.setStored(id, was)
		return false, nil
	}
	err := m.Store.Remove(id)
	return err == nil, err
}

func (m *Manager) retryAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.needed {
		w.retry.Raise()
	}
}
