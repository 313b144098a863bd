// Package logqueue keeps a process from waiting for whoever reads its output. Lines are queued and written in the
// background. Those that do not fit in the queue, or cannot be written, are dropped and counted.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// Source says who wrote a line. Each source has its own room in the queue, so neither can crowd out the other.
type Source int

const (
	// Own lines are the process's own.
	Own Source = iota
	// Relayed lines were printed by another process.
	Relayed
)

const (
	// roomPerSource is how many bytes of one source may wait.
	roomPerSource = 2 << 20
	// entryOverhead is about what a queued write takes beside its text.
	entryOverhead = 64
	// atomicWrite is the most that a pipe takes in one piece, so that another process's lines cannot land inside ours.
	atomicWrite = 4096
)

// Queue is a writer that never blocks. It is safe for concurrent use.
type Queue struct {
	out    io.Writer
	notice func(dropped uint64) []byte
	// midLine says that a write broke off inside a line. Only the goroutine that writes uses it.
	midLine bool

	mu      sync.Mutex // guards all below
	entries []entry
	// queued has the bytes of each source that wait or are being written.
	queued  [2]int
	dropped [2]uint64
	// reported is how many of the dropped lines a notice has told of.
	reported uint64
	lastErr  error
	// written is closed when the goroutine that writes has emptied the queue and ends. It is nil while there is none.
	written chan struct{}
}

type entry struct {
	source Source
	text   []byte
}

// New returns a queue in front of out. Once out takes lines again after some were dropped, the queue writes the line
// that notice returns.
func New(out io.Writer, notice func(dropped uint64) []byte) *Queue {
	return &Queue{out: out, notice: notice}
}

// Write queues the process's own text, which is kept or dropped as a whole. The error is that of the latest write in
// the background, so that a caller can learn that the reader has gone.
func (q *Queue) Write(text []byte) (int, error) { return q.add(Own, text) }

func (q *Queue) add(source Source, text []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queued[source] >= roomPerSource {
		q.dropped[source] += countLines(text)
		return len(text), q.lastErr
	}
	q.queued[source] += len(text) + entryOverhead
	q.entries = append(q.entries, entry{source, bytes.Clone(text)})
	if q.written == nil {
		q.written = make(chan struct{})
		go q.writeAll()
	}
	return len(text), q.lastErr
}

func countLines(text []byte) uint64 { return uint64(max(bytes.Count(text, []byte("\n")), 1)) }

// Dropped returns how many of a source's lines have been dropped.
func (q *Queue) Dropped(source Source) uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped[source]
}

// Flush returns once the queue is empty, or the timeout has passed.
func (q *Queue) Flush(timeout time.Duration) {
	q.mu.Lock()
	written := q.written
	q.mu.Unlock()
	if written == nil {
		return
	}
	select {
	case <-written:
	case <-time.After(timeout):
	}
}

// writeAll writes until the queue is empty.
func (q *Queue) writeAll() {
	var piece []byte
	for batch := q.takeBatch(); len(batch) > 0; batch = q.takeBatch() {
		for len(batch) > 0 {
			count := 1
			piece = append(piece[:0], batch[0].text...)
			for ; count < len(batch) && len(piece)+len(batch[count].text) <= atomicWrite; count++ {
				piece = append(piece, batch[count].text...)
			}
			written, err := q.write(piece)
			q.settle(batch[:count], written, err)
			clear(batch[:count])
			batch = batch[count:]
		}
		q.reportDrops()
	}
}

// takeBatch removes all entries from the queue. If there are none, it records that the writing has ended.
func (q *Queue) takeBatch() []entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.entries
	q.entries = nil
	if len(batch) == 0 {
		close(q.written)
		q.written = nil
	}
	return batch
}

// write writes to the output. It first ends a line that an earlier write left unfinished, as on a full disk.
func (q *Queue) write(text []byte) (int, error) {
	if q.midLine {
		if _, err := io.WriteString(q.out, "\n"); err != nil {
			return 0, err
		}
	}
	written, err := q.out.Write(text)
	q.midLine = err != nil && written > 0 && text[written-1] != '\n'
	return written, err
}

// settle frees the room of entries that were sent in one write, and counts those that it did not get to.
func (q *Queue) settle(entries []entry, written int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastErr = err
	for _, e := range entries {
		q.queued[e.source] -= len(e.text) + entryOverhead
		written -= len(e.text)
		if written < 0 {
			q.dropped[e.source] += countLines(e.text)
		}
	}
}

// reportDrops writes a notice if the output works, and lines have been dropped since the last notice.
func (q *Queue) reportDrops() {
	q.mu.Lock()
	unreported := q.dropped[Own] + q.dropped[Relayed] - q.reported
	works := q.lastErr == nil
	q.mu.Unlock()
	if unreported == 0 || !works {
		return
	}
	if _, err := q.write(q.notice(unreported)); err != nil {
		return // The next notice includes these lines.
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reported += unreported
}
