package simulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Writers is how many objects are written to the API server concurrently.
const Writers = 16

// task is one write to the API server, or a few that belong together.
type task func(context.Context) error

// Progress runs the tasks of scaling a set, and prints how many are done.
type Progress struct {
	Out io.Writer
	// Terminal says that Out is a terminal, where one line is rewritten in place. Otherwise a new line is printed
	// periodically.
	Terminal bool
}

func (p Progress) printf(format string, args ...any) { fmt.Fprintf(p.Out, format+"\n", args...) }

// run does the tasks, Writers at a time, and stops at the first error.
func (p Progress) run(ctx context.Context, doing string, total int, tasks iter.Seq[task]) error {
	if total == 0 {
		return nil
	}
	interval, start, end := 2*time.Second, "", "\n"
	if p.Terminal {
		interval, start, end = 100*time.Millisecond, "\r", ""
	}
	var (
		mu        sync.Mutex // guards done, lastShown and writes to p.Out
		done      int
		lastShown = time.Now()
	)
	group, workCtx := errgroup.WithContext(ctx)
	group.SetLimit(Writers)
	for do := range tasks {
		if workCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := do(workCtx); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			if done < total && time.Since(lastShown) >= interval {
				fmt.Fprintf(p.Out, "%s%s: %d of %d%s", start, doing, done, total, end)
				lastShown = time.Now()
			}
			return nil
		})
	}
	err := group.Wait()
	p.printf("%s%s: %d of %d", start, doing, done, total)
	return interruptedOr(ctx, err)
}

var errInterrupted = errors.New("interrupted")

// interruptedOr returns errInterrupted if ctx has ended, since the cancellation probably caused err. Otherwise it
// returns err.
func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}
