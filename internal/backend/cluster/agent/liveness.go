package agent

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Liveness is the HTTP handler for the kubelet's probes. It answers 200 if the agent's loop has finished a pass within the
// last minute, and 503 otherwise.
type Liveness struct{ lastPass atomic.Pointer[time.Time] }

// beat records that the agent's loop has finished a pass.
func (p *Liveness) beat() { p.lastPass.Store(new(time.Now())) }

func (p *Liveness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if lastPass := p.lastPass.Load(); lastPass == nil || time.Since(*lastPass) > time.Minute {
		http.Error(w, "the agent has not looked at its GPUs within a minute", http.StatusServiceUnavailable)
	}
}
