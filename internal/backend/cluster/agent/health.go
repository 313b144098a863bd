package agent

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Pulse answers the kubelet's probes: with 200 while the agent's loop goes round.
type Pulse struct{ last atomic.Pointer[time.Time] }

func (p *Pulse) beat() { p.last.Store(new(time.Now())) }

func (p *Pulse) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if last := p.last.Load(); last == nil || time.Since(*last) > time.Minute {
		http.Error(w, "the agent has not looked at its GPUs within a minute", http.StatusServiceUnavailable)
	}
}
