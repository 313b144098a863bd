package autoscale

import (
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Scalers keeps one scaler for each function. The zero value is ready to use, and it is safe for concurrent use.
type Scalers struct {
	mu  sync.Mutex // guards the map and its values
	all map[function.Ref]*entry
}

// entry is one function's scaler with its latest decision.
type entry struct {
	*scaler
	last Decision
}

// Decide returns a decision for each function, in the same order, and reports whether any function's note has changed.
// The caller calls it every Tick with all functions that the autoscaler manages. Any other function is forgotten.
func (s *Scalers) Decide(now time.Time, functions []Function) (decisions []Decision, notesChanged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.all
	decisions = make([]Decision, len(functions))
	s.all = make(map[function.Ref]*entry, len(functions))
	for i, f := range functions {
		e := before[f.Ref]
		if e == nil {
			e = &entry{scaler: newScaler(now, f)}
		}
		decisions[i] = e.decide(now, f)
		notesChanged = notesChanged || decisions[i].Note != e.last.Note
		e.last = decisions[i]
		s.all[f.Ref] = e
	}
	return decisions, notesChanged
}

// Notes returns the sentences that the autoscaler adds to a function's status.
func (s *Scalers) Notes(ref function.Ref) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.all[ref]; e != nil && e.last.Note != "" {
		return []string{e.last.Note}
	}
	return nil
}

// EachLoad calls report with each function's scaling type, and the latest figure that the function was scaled by.
func (s *Scalers) EachLoad(report func(ref function.Ref, by function.ScaleType, load float64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, e := range s.all {
		report(ref, e.previous.Type, e.last.Load)
	}
}
