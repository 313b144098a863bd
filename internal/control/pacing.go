package control

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// Trigger asks for a pass soon. It never blocks, and many calls lead to one pass.
func (l *Loop) Trigger() {
	if l.health.runsPasses.Load() {
		l.health.duePass.Begin()
	}
	l.triggered.Raise()
}

// PassAgainIn asks for a pass within the delay, for a change that no event announces. Each pass clears these requests,
// so a caller that is still waiting asks again in that pass.
func (l *Loop) PassAgainIn(delay time.Duration) {
	due := time.Now().Add(delay)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nextPass.IsZero() || due.Before(l.nextPass) {
		l.nextPass = due
		l.timer.Reset(delay)
	}
}

// clearDuePass drops the requests for a pass, as the pass that is beginning serves them all.
func (l *Loop) clearDuePass() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextPass = time.Time{}
	l.timer.Stop()
	select {
	case <-l.triggered:
	default:
	}
	// This comes last, and first in Trigger, so that no pass counts as due without a signal that will start it.
	l.health.duePass.End()
}

// pace keeps the passes to a small part of a core, as a large fleet's events never stop. DependsOnTime says that
// the mere passing of time may change the last decision.
func (l *Loop) pace(lastPassDuration time.Duration, dependsOnTime bool) {
	const (
		// The loop rests this many times as long as the pass took, but a wake should not wait for over longestCycle.
		restFactor   = 7
		longestCycle = time.Second
		// Passes that only check the time are spaced out further.
		timedFactor = 40
	)
	if dependsOnTime {
		l.PassAgainIn(min(max(timedFactor*lastPassDuration, retryEvery), longestCycle))
	}
	// Some writes wait during a pass, so even a slow pass is followed by an equal rest, up to longestCycle.
	rest := max(min(restFactor*lastPassDuration, longestCycle-lastPassDuration), min(lastPassDuration, longestCycle))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.restUntil = time.Now().Add(rest)
}

// awaitNextPass returns when there is a reason for another pass and the loop has rested, or when the context ends.
func (l *Loop) awaitNextPass(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-l.triggered:
	}
	l.mu.Lock()
	rest := time.Until(l.restUntil)
	l.mu.Unlock()
	if rest > 0 {
		pause.For(ctx, rest)
	}
}
