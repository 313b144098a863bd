package control

import (
	"context"
	"slices"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// watchWakes starts a pass when a call waits for a parked or stopped replica, since no back end has an event for that.
func (l *Loop) watchWakes(ctx context.Context) {
	var poll <-chan time.Time
	if l.config.Wakes == nil {
		poll = time.Tick(pollEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.config.Wakes:
			l.Trigger()
		case <-poll:
			if l.callsWaitForUnloaded() {
				l.Trigger()
			}
		}
	}
}

func (l *Loop) callsWaitForUnloaded() bool {
	l.mu.Lock()
	unloaded := l.view.unloaded
	l.mu.Unlock()
	return slices.ContainsFunc(unloaded, func(ref function.Ref) bool {
		return slices.ContainsFunc(l.config.Routers.Loads(ref), func(load model.Load) bool { return load.Waiting > 0 })
	})
}
