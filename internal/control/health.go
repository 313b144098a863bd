package control

import (
	"sync/atomic"

	"github.com/faas-slice/faas-slice/internal/sys/watchdog"
)

// health has the parts of the loop that wait for nothing outside the process, and so must always end soon.
type health struct {
	watchdog watchdog.Watchdog
	// pass and scaleTick are under way while one runs, and duePass is from a Trigger until the next pass begins.
	pass, scaleTick, duePass watchdog.Task
	// runsPasses is true while Run answers triggers. No pass is due at any other time.
	runsPasses atomic.Bool
}

func (h *health) nameTasks() {
	h.pass.Symptom = "a pass has not ended"
	h.scaleTick.Symptom = "a scale tick has not ended"
	h.duePass.Symptom = "a pass that is due has not begun"
}

// Stalled returns an error while a pass or a scale tick does not end, or a pass that is due does not begin. The log then
// says where the loop is stuck. A loop is never stalled outside Run. Stalled never blocks, and its error names no path.
func (l *Loop) Stalled() error { return l.health.watchdog.Stalled() }

// watchHealth watches the loop until stop is called.
func (l *Loop) watchHealth() (stop func()) {
	h := &l.health
	return h.watchdog.Watch("the control loop", l.config.Log, &h.pass, &h.scaleTick, &h.duePass)
}

// expectPasses makes each Trigger count as a pass that is due, until stop is called.
func (h *health) expectPasses() (stop func()) {
	h.runsPasses.Store(true)
	return func() {
		h.runsPasses.Store(false)
		h.duePass.End()
	}
}
