package routing

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Routers that get long prompts at the same moment would all pick the replica with the least to prefill. So they take turns: such
// a call first waits in the queue until the other routers have seen it, and until they have routed their older calls.

const (
	// turnWorthSeconds is the least prefill for which a call waits its turn. A turn costs about one round trip between routers.
	turnWorthSeconds = 0.03
	// longestTurnWait is how long after its arrival a call goes ahead in any case.
	longestTurnWait = 10 * time.Millisecond
)

// takesTurns reports whether a new call waits its turn. Under a max_inflight, claims keep the calls in order instead. Beside a parked
// replica, a waiting call would wake that replica.
func (p *pool) takesTurns(call request) bool {
	return call.prompt != nil && p.settings.MaxInflight == 0 && p.settings.Policy == function.Fastest &&
		len(p.ready) > 1 && len(p.parked) == 0 && p.links.anyAnswers() &&
		float64(call.prompt.Size())*p.batchModel().prefill.secondsPerByte() >= turnWorthSeconds
}

// awaitsTurn reports whether a waiter must still let the other routers go first.
func (p *pool) awaitsTurn(w *waiter, now time.Time) bool {
	if w.turnVersion == 0 || now.Sub(w.arrived) >= longestTurnWait {
		return false
	}
	older, _ := p.olderRemoteCalls(w)
	return older > 0 || w.turnVersion > p.links.seenByAll(p)
}
