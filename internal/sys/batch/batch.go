// Package batch lets concurrent callers share the work of reading something that must be fresh.
package batch

import (
	"sync"
	"sync/atomic"
)

// Shared runs Do for callers that come together. Unlike singleflight, it never gives a caller the result of a run that
// began before the call.
type Shared[T any] struct {
	Do func() (T, error)

	// begun counts the runs, and changes only while mu is held.
	begun atomic.Uint64
	mu    sync.Mutex // is held during a run, and guards the fields below
	value T
	err   error
}

// Next returns the result of a run that began after the call. Callers must not change the value.
func (s *Shared[T]) Next() (T, error) {
	before := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun.Load() == before {
		s.begun.Add(1)
		s.value, s.err = s.Do()
	}
	return s.value, s.err
}
