package agent

import (
	"net/http"
	"sync/atomic"

	"github.com/faas-slice/faas-slice/internal/sys/watchdog"
)

// Liveness is the HTTP handler for the kubelet's probes. It answers 503 until the agent's first pass has ended, and
// while a later pass is stalled. A pass's requests to the API server give up long before that.
type Liveness struct {
	watchdog watchdog.Watchdog
	started  atomic.Bool
}

func (p *Liveness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if err := p.watchdog.Stalled(); err != nil {
		http.Error(w, err.Error()+"; the agent's log says where it is stuck", http.StatusServiceUnavailable)
	} else if !p.started.Load() {
		http.Error(w, "the agent has not looked at its GPUs yet", http.StatusServiceUnavailable)
	}
}
