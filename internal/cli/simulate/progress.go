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

// Writers is how many objects are written at once.
const Writers = 16

type task func(context.Context) error

// Progress is where a set says how far it is.
type Progress struct {
	Out io.Writer
	// Terminal rewrites one line. Anything else gets a new line now and then.
	Terminal bool
}

func (p Progress) say(format string, args ...any) { fmt.Fprintf(p.Out, format+"\n", args...) }

// run does the tasks, Writers at a time, and stops at the first error.
func (p Progress) run(ctx context.Context, doing string, total int, tasks iter.Seq[task]) error {
	if total == 0 {
		return nil
	}
	every, start, end := 2*time.Second, "", "\n"
	if p.Terminal {
		every, start, end = 100*time.Millisecond, "\r", ""
	}
	var (
		mu    sync.Mutex // guards both below, and Out
		done  int
		shown = time.Now()
	)
	group, work := errgroup.WithContext(ctx)
	group.SetLimit(Writers)
	for do := range tasks {
		if work.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := do(work); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; done < total && time.Since(shown) >= every {
				fmt.Fprintf(p.Out, "%s%s: %d of %d%s", start, doing, done, total, end)
				shown = time.Now()
			}
			return nil
		})
	}
	err := group.Wait()
	p.say("%s%s: %d of %d", start, doing, done, total)
	return firstOf(ctx, err)
}

var errInterrupted = errors.New("interrupted")

// firstOf puts an interruption before the errors that it causes.
func firstOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}
