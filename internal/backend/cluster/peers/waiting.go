package peers

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// announceWaitingEvery is the least time between two announcements of waiting calls.
const announceWaitingEvery = 50 * time.Millisecond

// announceWaitingCalls tells the other providers whenever a call begins to wait here for a parked or stopped function. Only
// the leader can bring that function back, and it would otherwise not know until its next poll.
func (g *Group) announceWaitingCalls(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.Table.Wakes():
		}
		g.forEachPeer(func(peer Peer) {
			ctx, cancel := context.WithTimeout(ctx, pollInterval)
			defer cancel()
			// A peer that misses this, or whose release lacks the route, learns of the call from its next poll.
			_ = g.call(ctx, peer, pathWaiting, struct{}{}, &struct{}{})
		})
		select {
		case <-ctx.Done():
		case <-time.After(announceWaitingEvery):
		}
	}
}

// pollNow returns the signal that brings the next poll forward.
func (g *Group) pollNow() pause.Signal {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.callsWait == nil {
		g.callsWait = pause.NewSignal()
	}
	return g.callsWait
}
