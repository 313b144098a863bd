package watchdog

import (
	"fmt"
	"log/slog"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
)

// logStacks logs a stall with the stacks that pass through the function which began the task. Every other distinct
// stack follows on a line of its own, since one of those holds the lock that the task may be waiting for.
func logStacks(log *slog.Logger, stall error, begunAt uintptr) {
	frame, _ := runtime.CallersFrames([]uintptr{begunAt}).Next()
	beginner := path.Base(frame.Function) + " "
	counts := countStacks()
	var stuck, others []string
	for _, stack := range slices.Sorted(maps.Keys(counts)) {
		if strings.Contains(stack, beginner) {
			stuck = append(stuck, stack)
		} else {
			others = append(others, stack)
		}
	}
	log.Error(stall.Error(), "at", strings.Join(stuck, "; "))
	for _, stack := range others {
		log.Info("other goroutines during the stall", "count", counts[stack], "at", stack)
	}
}

// countStacks counts the goroutines by their stacks.
func countStacks() map[string]int {
	var records []runtime.StackRecord
	count, complete := runtime.GoroutineProfile(nil)
	for !complete {
		records = make([]runtime.StackRecord, 2*count)
		count, complete = runtime.GoroutineProfile(records)
	}
	counts := map[string]int{}
	for i := range records[:count] {
		counts[describe(records[i].Stack())]++
	}
	return counts
}

// describe puts a stack on one line, with the innermost call first and without the runtime's own frames.
func describe(stack []uintptr) string {
	var calls []string
	frames := runtime.CallersFrames(stack)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") {
			calls = append(calls, fmt.Sprintf("%s %s:%d", path.Base(frame.Function), path.Base(frame.File), frame.Line))
		}
	}
	return strings.Join(calls, " < ")
}
