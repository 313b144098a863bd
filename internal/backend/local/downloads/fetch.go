package downloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/weights/hub"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

// fetchUntilStored makes one attempt after another, with a back-off, until the model is stored or ctx ends.
func (m *Manager) fetchUntilStored(ctx context.Context, w *model) {
	for failures := 1; ; failures++ {
		select {
		case <-w.retry: // This attempt is the one that was asked for.
		default:
		}
		err := m.attempt(ctx, w)
		if err == nil || ctx.Err() != nil {
			return
		}
		delay := store.RetryDelay(err, failures)
		m.Log.Warn("weights cannot be fetched", "weights", m.versionsOf(w)[0].Server.Weights.Name(), "error", err, "retryIn", delay)
		m.update(w, func(progress *weights.Download) {
			// After a deploy during this attempt, the failure may be that of a URL or a token which is no longer used.
			if len(w.retry) == 0 {
				progress.Failure = err.Error()
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-w.retry:
			failures = 0
		case <-time.After(delay):
		}
	}
}

// versionsOf returns the versions that need a model, in a fixed order.
func (m *Manager) versionsOf(w *model) []*function.Function {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(w.versions), func(a, b *function.Function) int { return a.Compare(b.Ref) })
}

func (m *Manager) update(w *model, change func(*weights.Download)) {
	m.mu.Lock()
	before := w.progress
	change(&w.progress)
	hasChanged := w.progress != before
	m.mu.Unlock()
	if hasChanged {
		m.Changed()
	}
}

// attempt tries each different address and token that the model's functions have, so that one function's expired URL or
// token does not hold up the others.
func (m *Manager) attempt(ctx context.Context, w *model) (err error) {
	if manifest := m.versionsOf(w)[0].Server.Weights; m.Check(manifest) {
		// This only finishes a sync that an earlier provider has left. A model that fails it is gone at the next check.
		_ = m.Store.Fetch(ctx, hub.Client{}, manifest, nil)
		return nil
	}
	if err := m.awaitSlot(ctx, w); err != nil {
		return err
	}
	defer m.slots.Release(1)
	tried := map[[4]string]bool{}
	for _, f := range m.versionsOf(w) {
		manifest := f.Server.Weights
		token, failure := m.Token(f)
		source := [...]string{manifest.Endpoint, manifest.Repo, manifest.URL, token}
		if failure == nil {
			if tried[source] {
				continue
			}
			tried[source] = true
			failure = m.fetch(ctx, w, hub.Client{Endpoint: manifest.Endpoint, Token: token}, manifest)
		}
		if failure == nil || ctx.Err() != nil {
			return failure
		}
		// A wrong checksum decides the back-off, or its file would be fetched again at the pace of a lesser failure.
		if !errors.Is(err, store.ErrChecksum) {
			err = failure
		}
	}
	return err
}

func (m *Manager) awaitSlot(ctx context.Context, w *model) error {
	if m.slots.TryAcquire(1) {
		return nil
	}
	m.update(w, func(progress *weights.Download) {
		progress.Waits = fmt.Sprintf("they wait for their turn, as %d models are fetched at a time", AtOnce)
	})
	defer m.update(w, func(progress *weights.Download) { progress.Waits = "" })
	return m.slots.Acquire(ctx, 1)
}

func (m *Manager) fetch(ctx context.Context, w *model, client hub.Client, manifest *weights.Manifest) error {
	began, first := time.Now(), int64(-1)
	err := m.Store.Fetch(ctx, client, manifest, func(now weights.Download) {
		if first < 0 {
			first = now.Done
		}
		m.update(w, func(progress *weights.Download) {
			progress.Done = now.Done
			// The last failure stays in the status until this attempt has got somewhere.
			if now.Done > first {
				progress.Failure = ""
			}
		})
		if now.Done == now.Total {
			m.Check(manifest) // Replicas need not wait until the files have reached the disk.
		}
	})
	if err != nil {
		return err
	}
	if !m.Check(manifest) {
		return errors.New("they were removed as soon as they had been fetched")
	}
	m.Log.Info("weights have been fetched", "weights", manifest.Name(), "size", humanize.IBytes(uint64(manifest.Size())),
		"took", time.Since(began).Round(time.Millisecond))
	return nil
}
