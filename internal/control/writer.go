package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	// WriteTimeout is each write's deadline. It is the longest that Kubernetes lets an admission webhook take.
	WriteTimeout = 30 * time.Second
	// WriteGrace is how long a write that is under way may go on after its loop has ended. If it were cut off at once,
	// it could still take effect after the next leader has listed the pods.
	WriteGrace = 3 * time.Second

	// retryWriteAfter is how soon a failed write is followed by a pass, which submits the write again if it is still needed.
	retryWriteAfter = time.Second
	// repeatLogAfter is how soon the same error is logged again.
	repeatLogAfter = time.Minute
)

// Slots bound how many writes a Writer runs at once. A function that has no write of some Kind under way may start one
// beyond the Shared slots, up to All. So one function's slow creates delay neither another function's, nor its own parking.
type Slots struct{ Shared, All int }

var (
	// UrgentSlots are for the writes that calls may be waiting for.
	UrgentSlots = Slots{Shared: 16, All: 64}
	// ReportSlots are for statuses. They are few, so that a busy API server spends its time on the urgent writes.
	ReportSlots = Slots{Shared: 2, All: 6}
)

// Write is one request to a disk or an API server.
type Write struct {
	// Kind names the sort of write in the log and in the metric of failed writes, such as "create_pod".
	Kind string
	// Key names the thing that is written, and must be comparable. Two writes with the same Key never run at once.
	Key any
	// Owner is the function that the write is for, if any.
	Owner function.Ref
	// Begin, where set, is called just before Do, and returns false to drop the write. It is the place to record that
	// the write is under way. It must be quick, and must not call the Writer.
	Begin func() bool
	Do    func(context.Context) error
}

// LoggedError is a write's error whose cause the back end has logged already. The Writer only counts it and tries again.
type LoggedError interface {
	error
	AlreadyLogged()
}

// writeClass is one function's writes of one kind, which tend to be slow together.
type writeClass struct {
	owner function.Ref
	kind  string
}

func (w *Write) class() writeClass { return writeClass{owner: w.Owner, kind: w.Kind} }

// errOverdue is reported for a write that goes on past its deadline, as a write to a disk cannot be cancelled.
var errOverdue = fmt.Errorf("it has not ended within %s", WriteTimeout)

// Writer runs writes in the background, so that a pass never waits for them. It has no retries of its own:
// each pass submits all the writes that are still needed, in the order of their urgency.
type Writer struct {
	loop    *Loop
	slots   Slots
	workers sync.WaitGroup

	mu sync.Mutex // guards all below
	// waiting are the writes of the last Submit that have not begun.
	waiting     []Write
	runningKeys map[any]bool
	runningFor  map[writeClass]int
	// logged has the last error of each Kind that was logged.
	logged map[string]logEntry
}

type logEntry struct {
	text string
	at   time.Time
}

// NewWriter makes a Writer that reports its failures to the loop. Each Writer has slots of its own.
func (l *Loop) NewWriter(slots Slots) *Writer {
	return &Writer{
		loop: l, slots: slots,
		runningKeys: map[any]bool{}, runningFor: map[writeClass]int{}, logged: map[string]logEntry{},
	}
}

// Submit replaces the writes that have not begun, and takes over the slice. It does not wait for any write.
// All calls must give the same context, which is the loop's.
func (w *Writer) Submit(ctx context.Context, writes []Write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = writes
	w.startWaiting(ctx)
}

// Withdraw drops the writes that have not begun. Once it returns, no Begin is called until the next Submit.
func (w *Writer) Withdraw() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = nil
}

// Wait returns once no write is running or waiting. It must not be called at the same time as Submit.
func (w *Writer) Wait() { w.workers.Wait() }

// startWaiting starts as many writes as have a slot, in order. It is called with the lock held.
func (w *Writer) startWaiting(ctx context.Context) {
	if ctx.Err() != nil {
		w.waiting = nil
		return
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(write Write) bool {
		if !w.hasSlot(&write) {
			return false
		}
		if write.Begin == nil || write.Begin() {
			w.start(ctx, write)
		}
		return true
	})
}

func (w *Writer) hasSlot(write *Write) bool {
	running := len(w.runningKeys)
	if running >= w.slots.All || running >= w.slots.Shared && w.runningFor[write.class()] > 0 {
		return false
	}
	return !w.runningKeys[write.Key]
}

func (w *Writer) start(ctx context.Context, write Write) {
	w.runningKeys[write.Key] = true
	w.runningFor[write.class()]++
	w.workers.Go(func() {
		overdue := time.AfterFunc(WriteTimeout+time.Second, func() { w.reportFailure(write, errOverdue) })
		err := runWithDeadline(ctx, write.Do)
		alreadyReported := !overdue.Stop()
		if err != nil && !alreadyReported && ctx.Err() == nil {
			w.reportFailure(write, err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.runningKeys, write.Key)
		w.runningFor[write.class()]--
		if w.runningFor[write.class()] == 0 {
			delete(w.runningFor, write.class())
		}
		w.startWaiting(ctx)
	})
}

func runWithDeadline(loop context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(loop), WriteTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(loop, func() { time.AfterFunc(WriteGrace, cancel) })
	defer stopWatching()
	return do(ctx)
}

func (w *Writer) reportFailure(write Write, err error) {
	w.loop.config.Metrics.WriteFailed(write.Kind)
	w.loop.PassAgainIn(retryWriteAfter)
	if _, logged := errors.AsType[LoggedError](err); logged {
		return
	}

	w.mu.Lock()
	last := w.logged[write.Kind]
	isNews := last.text != err.Error() || time.Since(last.at) > repeatLogAfter
	if isNews {
		w.logged[write.Kind] = logEntry{text: err.Error(), at: time.Now()}
	}
	w.mu.Unlock()
	if isNews {
		w.loop.config.Log.Warn("a write failed, and will be tried again", "kind", write.Kind, "of", write.Key, "error", err)
	}
}
