// Package watchdog notices work that has begun and does not end, and logs where it is stuck. It counts only the time in
// which the process could have done the work, so neither a suspended process nor a starved one is taken for stalled.
package watchdog

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

const (
	// Limit is how long a task may be under way before it counts as stalled.
	Limit = time.Minute
	// lookEvery is the time between two looks at the tasks. No look counts for more, however late it comes.
	lookEvery = time.Second
)

// Task is a piece of work that is done again and again, by one goroutine at a time. Its methods never block.
type Task struct {
	// Symptom says what has gone wrong if the task does not end, such as "a pass has not ended".
	Symptom string
	// changes counts the beginnings and the ends, so it is odd while the task is under way.
	changes atomic.Uint64
	// begunAt is the program counter of Begin's latest caller.
	begunAt atomic.Uintptr
}

// Begin says that the task is under way, unless it is already.
func (t *Task) Begin() {
	if n := t.changes.Load(); n%2 == 0 && t.changes.CompareAndSwap(n, n+1) {
		var caller [1]uintptr
		runtime.Callers(2, caller[:])
		t.begunAt.Store(caller[0])
	}
}

// End says that the task is not under way.
func (t *Task) End() {
	if n := t.changes.Load(); n%2 == 1 {
		t.changes.CompareAndSwap(n, n+1)
	}
}

// Watchdog tells whether one of the tasks that it watches has stalled. The zero value is ready for use.
type Watchdog struct {
	stalled atomic.Pointer[error]
	// cpuTimes replaces readCPUTimes in tests.
	cpuTimes func() cpuTimes
}

// Stalled returns an error while a watched task is stalled. The error names no path. Stalled never blocks.
func (w *Watchdog) Stalled() error {
	if err := w.stalled.Load(); err != nil {
		return *err
	}
	return nil
}

// Watch watches the tasks of a subject, such as "the control loop", until stop is called. Where several tasks have
// stalled, the first is reported. Watch may be called again after stop.
func (w *Watchdog) Watch(subject string, log *slog.Logger, tasks ...*Task) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		defer w.stalled.Store(nil)
		watch := newWatch(tasks, w.cpuTimes)
		for pause.For(ctx, lookEvery) {
			w.report(subject, watch.look(), log)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// report stores the verdict before it logs, because the log may be what the task is stuck on.
func (w *Watchdog) report(subject string, stalled *Task, log *slog.Logger) {
	switch wasStalled := w.Stalled() != nil; {
	case stalled != nil && !wasStalled:
		err := fmt.Errorf("%s has stalled: %s for %.0f s", subject, stalled.Symptom, Limit.Seconds())
		w.stalled.Store(&err)
		logStacks(log, err, stalled.begunAt.Load())
	case stalled == nil && wasStalled:
		w.stalled.Store(nil)
		log.Info(subject + " runs again")
	}
}

// watch is what a Watchdog remembers from one look to the next.
type watch struct {
	tasks []*Task
	// changes has each task's count at the last look, and underWay the time that has been charged to it since it began.
	changes  []uint64
	underWay []time.Duration
	meter    meter
}

func newWatch(tasks []*Task, read func() cpuTimes) *watch {
	if read == nil {
		read = readCPUTimes
	}
	return &watch{
		tasks: tasks, changes: make([]uint64, len(tasks)), underWay: make([]time.Duration, len(tasks)),
		meter: meter{read: read},
	}
}

// look returns the first task that has stalled, or nil.
func (w *watch) look() (stalled *Task) {
	var unfinished []int
	for i, task := range w.tasks {
		changes := task.changes.Load()
		if changes%2 == 1 && changes == w.changes[i] {
			unfinished = append(unfinished, i)
		} else {
			w.changes[i], w.underWay[i] = changes, 0
		}
	}
	// The meter reads a file for each thread, so it runs only while some task is slow.
	if len(unfinished) == 0 {
		w.meter.reset()
		return nil
	}
	usable := w.meter.usableTime()
	for _, i := range unfinished {
		w.underWay[i] += usable
		if stalled == nil && w.underWay[i] >= Limit {
			stalled = w.tasks[i]
		}
	}
	return stalled
}
