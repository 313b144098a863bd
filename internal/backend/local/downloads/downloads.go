// Package downloads keeps one machine's store filled with the weights that its functions need. The control loop says what is
// needed, and is told from memory how far each download has got. The disk and the network are used in the background.
package downloads

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/weights/store"
)

const (
	// AtOnce is the most models that are fetched at the same time. More would only make each of them ready later.
	AtOnce = 3
	// checkInterval is how often the store is looked at, for weights that someone has removed.
	checkInterval = 2 * time.Second
)

// Config has the dependencies of a Manager.
type Config struct {
	Store *store.Store
	// Token returns a function's token for the hub, or "" if it has none.
	Token func(*function.Function) (string, error)
	// Changed is called when Need would give another answer. It must not block.
	Changed func()
	Log     *slog.Logger
}

// Manager runs one download for each model that is needed and not stored, however many functions need it.
type Manager struct {
	Config
	slots *semaphore.Weighted
	// needsChanged wakes Run.
	needsChanged pause.Signal
	// inspecting is held while a model is looked for or removed, so that no stale answer is recorded.
	inspecting sync.Mutex

	mu sync.Mutex // guards all below, and each model's fields
	// stored has the IDs of the models that the store had when it was last looked at.
	stored map[string]bool
	// needed has, by ID, the models of the last call of Need, and ids has the ID for each of that call's versions.
	needed map[string]*model
	ids    map[*function.Function]string
}

// model is one set of weights that some function needs.
type model struct {
	id string
	// versions need the model. They may name it by different URLs, and have different tokens.
	versions []*function.Function
	progress weights.Download
	// retry ends the back-off after a failure.
	retry pause.Signal
}

// New returns a Manager that fetches nothing until Run is called.
func New(config Config) *Manager {
	return &Manager{Config: config, slots: semaphore.NewWeighted(AtOnce), needsChanged: pause.NewSignal(), stored: map[string]bool{}}
}

// Need replaces the list of the versions whose weights are needed, and returns the download of each that is not stored yet.
// A version that the last list lacked is a new deploy, and ends its model's back-off. Need does no I/O.
func (m *Manager) Need(versions []*function.Function) map[*function.Function]*weights.Download {
	m.mu.Lock()
	defer m.mu.Unlock()
	needed, ids := map[string]*model{}, make(map[*function.Function]string, len(versions))
	downloads := map[*function.Function]*weights.Download{}
	hasChanged := false
	for _, f := range versions {
		id, wasNeeded := m.ids[f]
		if !wasNeeded {
			id, hasChanged = f.Server.Weights.ID(), true
		}
		ids[f] = id
		if needed[id] == nil {
			needed[id] = m.needed[id]
			if needed[id] == nil {
				needed[id] = &model{id: id, progress: weights.Download{Total: f.Server.Weights.Size()}, retry: pause.NewSignal()}
			}
			needed[id].versions = nil
		}
		needed[id].versions = append(needed[id].versions, f)
		if !wasNeeded {
			needed[id].retryNow()
		}
	}
	for f, id := range ids {
		if !m.stored[id] {
			downloads[f] = new(needed[id].progress)
		}
	}
	if hasChanged || len(needed) != len(m.needed) {
		m.needsChanged.Raise()
	}
	m.needed, m.ids = needed, ids
	return downloads
}

// retryNow forgets a failure, and has the next attempt made at once.
func (w *model) retryNow() {
	w.progress.Failure = ""
	w.retry.Raise()
}

// Check looks for a model on the disk, and records the answer for Need.
func (m *Manager) Check(manifest *weights.Manifest) (isStored bool) {
	m.inspecting.Lock()
	defer m.inspecting.Unlock()
	isStored = m.Store.Has(manifest)
	m.setStored(manifest.ID(), isStored)
	return isStored
}

func (m *Manager) setStored(id string, isStored bool) (was bool) {
	m.mu.Lock()
	was = m.stored[id]
	if isStored {
		m.stored[id] = true
	} else {
		delete(m.stored, id)
	}
	if w := m.needed[id]; w != nil && was && !isStored {
		w.progress = weights.Download{Total: w.progress.Total}
	}
	m.mu.Unlock()
	if was != isStored {
		m.needsChanged.Raise()
		m.Changed()
	}
	return was
}

// Run starts and cancels downloads until ctx ends, and returns once all have stopped. It may then be called again.
func (m *Manager) Run(ctx context.Context) {
	var all sync.WaitGroup
	defer all.Wait()
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	type job struct {
		ctx    context.Context
		cancel context.CancelFunc
	}
	jobs := map[*model]job{}
	for {
		isMissing := m.neededModels()
		for w, j := range jobs {
			if _, isNeeded := isMissing[w]; !isNeeded {
				j.cancel()
				delete(jobs, w)
			}
		}
		for w := range isMissing {
			// A model that is stored gets one job too, which sees that its files have reached the disk.
			if j, hasJob := jobs[w]; !hasJob || j.ctx.Err() != nil && isMissing[w] {
				ctx, cancel := context.WithCancel(ctx)
				jobs[w] = job{ctx, cancel}
				all.Go(func() {
					defer m.needsChanged.Raise() // The model may have been removed again meanwhile.
					defer cancel()
					m.fetchUntilStored(ctx, w)
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-m.needsChanged:
		case <-checks.C:
			m.checkStored()
		}
	}
}

// neededModels tells, for each model that is needed, whether the store lacks it.
func (m *Manager) neededModels() (isMissing map[*model]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isMissing = map[*model]bool{}
	for id, w := range m.needed {
		isMissing[w] = !m.stored[id]
	}
	return isMissing
}

// checkStored finds the needed models that someone has removed from the disk.
func (m *Manager) checkStored() {
	var manifests []*weights.Manifest
	m.mu.Lock()
	for id, w := range m.needed {
		if m.stored[id] {
			manifests = append(manifests, w.versions[0].Server.Weights)
		}
	}
	m.mu.Unlock()
	for _, manifest := range manifests {
		if !m.Check(manifest) {
			m.Log.Warn("stored weights are gone, and are fetched again", "weights", manifest.Name())
		}
	}
}
