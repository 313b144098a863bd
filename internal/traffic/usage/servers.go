package usage

import (
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/engine"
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

// habit is what a server's replies have shown.
type habit struct {
	// running is the option for running counts that the server's kind has, if it has one.
	running engine.RunningUsage
	// accepts is the level at which the server has answered a call, while tried was taken for its option for running counts.
	// since is when that was found, or zero.
	accepts level
	tried   engine.RunningUsage
	since   time.Time
	// fingerprint is the system_fingerprint that the server moves to the event with the usage, as a member to be added.
	fingerprint string
}

func (s *Servers) recall(at server) habit {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.habits[at]
	if h.accepts != askRunning && time.Since(h.since) > askAgainAfter {
		h.accepts, h.since = askRunning, time.Time{}
	}
	return h
}

// update changes a habit in place, so that concurrent calls do not undo what each has learned.
func (s *Servers) update(at server, change func(*habit)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, found := s.habits[at]
	if s.habits == nil || !found && len(s.habits) >= maxServers {
		s.habits = map[server]habit{}
	}
	change(&h)
	s.habits[at] = h
}
