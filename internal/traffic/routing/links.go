package routing

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// links is the set of a table's links. Every call reads the set, so it is replaced whole and read without a lock.
type links struct {
	mu   sync.Mutex // held to replace list
	list atomic.Pointer[[]*link]
}

func (s *links) all() []*link {
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (s *links) add(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list.Store(new(append(slices.Clone(s.all()), l)))
}

func (s *links) remove(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list.Store(new(slices.DeleteFunc(slices.Clone(s.all()), func(other *link) bool { return other == l })))
}

// name returns the name by which the other routers know this router, or "" if there are none.
func (s *links) name() string {
	if all := s.all(); len(all) > 0 {
		return all[0].self
	}
	return ""
}

func (s *links) anyAnswers() bool {
	return slices.ContainsFunc(s.all(), func(l *link) bool { return l.answers.Load() })
}

// seenByAll returns the latest version of a pool that every answering router has seen. The caller holds the pool's lock.
func (s *links) seenByAll(p *pool) int64 {
	seen := int64(math.MaxInt64)
	if p.closed {
		return seen // A deleted function is no longer reported, and its claims are refused anyway.
	}
	for _, l := range s.all() {
		if l.answers.Load() {
			seen = min(seen, p.seenVersions[l.other])
		}
	}
	return seen
}

// takePrompts returns a pool's prompts that have not been reported to one router yet, and counts them as reported. The caller holds
// the pool's lock.
func (s *links) takePrompts(other string, p *pool) (prompts []SentPrompt) {
	for _, l := range s.all() {
		l.mu.Lock()
		if l.other == other && len(l.unsent[p]) > 0 {
			prompts, l.unsent[p] = l.unsent[p], nil
		}
		l.mu.Unlock()
	}
	return prompts
}
