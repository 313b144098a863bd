package logstore

import (
	"context"
	"fmt"
	"time"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// step is what a reader does next: send a message, or else wait for a change. With neither, the reader has finished.
type step struct {
	message *logs.Message
	changed <-chan struct{}
}

// Read sends the lines that a request selects, and leaves them in the buffer. With request.Follow it goes on until the
// context ends or the buffer is closed. A reader copies one line at a time, so a slow one holds no memory. It is told of
// the lines that were dropped before it got to them.
func (b *Buffer) Read(ctx context.Context, request logs.Request) <-chan logs.Message {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	c := &cursor{buffer: b, request: request, position: b.added - b.count, end: b.added}
	c.skipToTail()
	return b.startReader(ctx, c.next)
}

// Drain removes and sends each line, until the context ends or the buffer is closed and empty. It is for a buffer with
// only one reader, who is told of the lines that the budget has dropped.
func (b *Buffer) Drain(ctx context.Context) <-chan logs.Message {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	return b.startReader(ctx, func() step {
		switch {
		case b.evicted > 0:
			notice := b.gapNotice(b.evicted)
			b.evicted = 0
			return step{message: &notice}
		case b.count > 0:
			return step{message: new(b.message(b.removeOldest()))}
		}
		return step{changed: b.nextChange()}
	})
}

// gapNotice is the line that stands in for lines which were dropped just before the oldest. The caller holds the lock.
func (b *Buffer) gapNotice(missing int) logs.Message {
	notice := logs.Message{Name: b.ref.Name, Namespace: b.ref.Namespace, Timestamp: time.Now().UTC()}
	if b.oldest != nil {
		notice = b.message(b.oldest)
	}
	notice.Text = fmt.Sprintf("faas-slice dropped %d lines here before they were read, as it keeps only the latest "+
		"(--log-memory)", missing)
	return notice
}

// startReader starts a goroutine that carries out the steps which next gives. Both startReader and next are called with
// the lock held.
func (b *Buffer) startReader(ctx context.Context, next func() step) <-chan logs.Message {
	out := make(chan logs.Message)
	b.readers++
	go func() {
		defer close(out)
		defer b.endReader()
		for ctx.Err() == nil {
			b.budget.mu.Lock()
			s := next()
			b.budget.mu.Unlock()
			switch {
			case s.message != nil:
				select {
				case out <- *s.message:
				case <-ctx.Done():
				}
			case s.changed != nil:
				select {
				case <-s.changed:
				case <-ctx.Done():
				}
			default:
				return
			}
		}
	}()
	return out
}

func (b *Buffer) endReader() {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	b.readers--
	b.releaseIfUnused()
}

// cursor is one reader's place in a buffer. Its methods are called with the lock held.
type cursor struct {
	buffer  *Buffer
	request logs.Request
	// position is that of the next line to look at, and previous is the line before it, if the cursor has passed one.
	position int
	previous *line
	// end is the position at which a reader who does not follow stops.
	end int
}

func (c *cursor) selects(l *line) bool {
	return (c.request.Instance == "" || c.request.Instance == l.replica.Value()) &&
		(c.request.Since == nil || !time.Unix(0, l.unixNano).Before(*c.request.Since))
}

func (c *cursor) pass(l *line) { c.previous, c.position = l, l.position+1 }

// skipToTail passes all but as many selected lines as the request's Tail asks for.
func (c *cursor) skipToTail() {
	excess := -lines.Tail(c.request.Tail)
	for l := c.buffer.oldest; l != nil; l = l.next {
		if c.selects(l) {
			excess++
		}
	}
	for l := c.buffer.oldest; excess > 0; l = l.next {
		if c.selects(l) {
			excess--
		}
		c.pass(l)
	}
}

func (c *cursor) next() step {
	b := c.buffer
	if c.request.Follow {
		c.end = b.added
	}
	first := b.added - b.count
	if missing := min(first, c.end) - c.position; missing > 0 {
		c.position = first
		return step{message: new(b.gapNotice(missing))}
	}
	for c.position < c.end {
		l := b.oldest
		if c.position > first {
			l = c.previous.next
		}
		c.pass(l)
		if c.selects(l) {
			return step{message: new(b.message(l))}
		}
	}
	if !c.request.Follow {
		return step{}
	}
	return step{changed: b.nextChange()}
}
