package autoscale

import (
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Scalers decides for all functions. Its zero value has seen none, and it is safe for concurrent use.
type Scalers struct {
	mu  sync.Mutex // guards the map and its values
	all map[function.Ref]*entry
}

type entry struct {
	*scaler
	last Decision
}

// Decide is called each Tick with all functions that are ours to scale, and forgets any other.
// It gives a decision for each, in order, and tells whether a note has changed.
func (s *Scalers) Decide(now time.Time, functions []Function) (decisions []Decision, news bool) {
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
		news = news || decisions[i].Note != e.last.Note
		s.all[f.Ref], e.last = e, decisions[i]
	}
	return decisions, news
}

// Notes gives what the scaler has to say in a function's status.
func (s *Scalers) Notes(ref function.Ref) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.all[ref]; e != nil && e.last.Note != "" {
		return []string{e.last.Note}
	}
	return nil
}

// EachLoad reports the figure that each function is scaled by.
func (s *Scalers) EachLoad(report func(ref function.Ref, by function.ScaleType, load float64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, e := range s.all {
		report(ref, e.seen.Type, e.last.Load)
	}
}
