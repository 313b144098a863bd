package controller

import (
	"sync/atomic"

	"github.com/faas-slice/faas-slice/internal/control"
)

// Health follows the control loop from one term as leader to the next. The zero value is that of a follower.
type Health struct{ loop atomic.Pointer[control.Loop] }

// Stalled returns an error while the latest term's loop has stalled. It never blocks.
func (h *Health) Stalled() error {
	if loop := h.loop.Load(); loop != nil {
		return loop.Stalled()
	}
	return nil
}

// follow reports on a term's loop until stop is called, which lets that term's memory be freed.
func (h *Health) follow(loop *control.Loop) (stop func()) {
	h.loop.Store(loop)
	return func() { h.loop.Store(nil) }
}
