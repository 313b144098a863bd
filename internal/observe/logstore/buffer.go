package logstore

import (
	"time"
	"unique"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Buffer holds lines of one function, the oldest first. It is safe for concurrent use. Its lines count against the
// budget until it is closed, or merged into another.
type Buffer struct {
	budget *Budget
	ref    function.Ref

	// The budget's lock guards the rest.
	oldest, newest *line
	count          int
	// size is the memory that the lines take.
	size      int64
	heapIndex int
	// added counts all lines that were ever added, and so is the position of the next one.
	added int
	// evicted counts the lines that the budget has dropped, and that Drain has not yet told of.
	evicted int
	readers int
	closed  bool
	// changed is closed at the next change. It is nil while no reader waits.
	changed chan struct{}
}

// line is an element of a linked list, which unlike a slice holds no memory for lines that are gone.
type line struct {
	// next is cleared when the line is removed, so that a slow reader who is at the line keeps no others alive.
	next     *line
	position int
	unixNano int64
	replica  unique.Handle[string]
	// text was made by append, so its capacity is what the allocator has really set aside.
	text []byte
}

// lineOverhead is what the allocator sets aside for a line without its text.
const lineOverhead = 64

func (l *line) size() int64 { return int64(lineOverhead + cap(l.text)) }

// NewBuffer returns an empty buffer for a function's lines.
func (b *Budget) NewBuffer(ref function.Ref) *Buffer { return &Buffer{budget: b, ref: ref} }

// Add appends a line, and then keeps no more than the last keep lines. A closed buffer takes no lines.
func (b *Buffer) Add(replica string, at time.Time, text string, keep int) {
	l := &line{unixNano: at.UnixNano(), replica: unique.Make(replica), text: append([]byte(nil), text...)}
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	if b.closed {
		return
	}
	b.push(l)
	b.keepLast(keep)
	b.budget.enforce()
	b.wakeReaders()
}

// Merge moves all lines of another buffer of the same budget into this one, in order of time, and then keeps no more
// than the last keep lines. Neither buffer may have a reader yet.
func (b *Buffer) Merge(other *Buffer, keep int) {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	// This buffer's own lines leave at its front and return at its back.
	for own := b.count; own > 0 || other.count > 0; {
		if own == 0 || other.count > 0 && other.oldest.unixNano < b.oldest.unixNano {
			b.push(other.removeOldest())
		} else {
			b.push(b.removeOldest())
			own--
		}
	}
	b.evicted += other.evicted
	if b.count >= keep {
		b.evicted = 0 // The reader gets as many lines as it asked for.
	}
	b.keepLast(keep)
}

// Messages returns a copy of all lines.
func (b *Buffer) Messages() []logs.Message {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	messages := make([]logs.Message, 0, b.count)
	for l := b.oldest; l != nil; l = l.next {
		messages = append(messages, b.message(l))
	}
	return messages
}

// Close says that no more lines will come. The lines are released once the present readers have ended.
func (b *Buffer) Close() {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	b.closed = true
	b.releaseIfUnused()
	b.wakeReaders()
}

func (b *Buffer) message(l *line) logs.Message {
	return logs.Message{
		Name: b.ref.Name, Namespace: b.ref.Namespace, Instance: l.replica.Value(),
		Timestamp: time.Unix(0, l.unixNano).UTC(), Text: string(l.text),
	}
}

// The methods below are called with the budget's lock held.

func (b *Buffer) push(l *line) {
	l.position = b.added
	if b.newest == nil {
		b.oldest = l
	} else {
		b.newest.next = l
	}
	b.newest = l
	b.added++
	b.count++
	b.budget.resize(b, l.size())
}

func (b *Buffer) removeOldest() *line {
	l := b.oldest
	b.oldest, l.next = l.next, nil
	if b.oldest == nil {
		b.newest = nil
	}
	b.count--
	b.budget.resize(b, -l.size())
	return l
}

func (b *Buffer) keepLast(count int) {
	for b.count > count {
		b.removeOldest()
	}
}

func (b *Buffer) releaseIfUnused() {
	if b.closed && b.readers == 0 {
		b.keepLast(0)
	}
}

func (b *Buffer) wakeReaders() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// nextChange returns a channel that is closed at the next change, or nil if the buffer is closed.
func (b *Buffer) nextChange() <-chan struct{} {
	if b.changed == nil && !b.closed {
		b.changed = make(chan struct{})
	}
	return b.changed
}
