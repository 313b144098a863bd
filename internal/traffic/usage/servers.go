package usage

import (
	"sync"
	"time"
)

const (
	// askAgainAfter is how long a replica that has refused an option is not asked for it. The refusal may have had another cause.
	askAgainAfter = time.Minute
	// maxServers bounds what is remembered. Forgetting costs only a retry.
	maxServers = 4096
	// maxFingerprint bounds a remembered system_fingerprint.
	maxFingerprint = 512
)

// Servers remembers how each replica takes being asked for usage. The zero value is ready, and safe for concurrent use.
type Servers struct {
	mu     sync.Mutex
	habits map[server]habit
}

// server is one API of one replica.
type server struct {
	replica string
	api     api
}

type habit struct {
	// accepts is the level at which the server has answered a call, and since is when that was found, or zero.
	accepts level
	since   time.Time
	// fingerprint is that of filter.
	fingerprint string
}

func (s *Servers) recall(at server) (h habit, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h = s.habits[at]
	if h.accepts != askRunning && time.Since(h.since) > askAgainAfter {
		return habit{}, false
	}
	return h, !h.since.IsZero()
}

func (s *Servers) remember(at server, h habit) {
	if len(h.fingerprint) > maxFingerprint {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.habits == nil || len(s.habits) >= maxServers {
		s.habits = map[server]habit{}
	}
	s.habits[at] = h
}
