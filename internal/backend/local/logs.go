package local

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
)

// logBuffer keeps in memory the latest output lines of one function's replicas, including replicas that have ended.
type logBuffer struct {
	mu       sync.Mutex // guards all below
	messages []logs.Message
	// dropped counts the older lines that have been discarded. A line's position is dropped plus its index in messages.
	dropped int
	// closed says that the function has been deleted.
	closed bool
	// changed is closed at the next change. It is nil while no reader waits.
	changed chan struct{}
}

func (b *logBuffer) add(ref function.Ref, replica, line string) {
	b.change(func() {
		b.messages = append(b.messages, logs.Message{
			Name: ref.Name, Namespace: ref.Namespace, Instance: replica, Timestamp: time.Now().UTC(), Text: line,
		})
		if len(b.messages) > lines.MaxTail {
			b.messages = b.messages[1:]
			b.dropped++
		}
	})
}

func (b *logBuffer) close() { b.change(func() { b.closed = true }) }

// change runs do under the lock, and wakes the waiting readers.
func (b *logBuffer) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// from returns the lines from a position on, the position after them, and a channel that is closed at the next change.
// The channel is nil once the buffer is closed.
func (b *logBuffer) from(position int) (messages []logs.Message, next int, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil && !b.closed {
		b.changed = make(chan struct{})
	}
	return slices.Clone(b.messages[max(position-b.dropped, 0):]), b.dropped + len(b.messages), b.changed
}

// Query sends a function's latest log lines. With request.Follow it goes on to send new lines, until the context ends
// or the function is deleted.
func (p *Provider) Query(ctx context.Context, request logs.Request) (<-chan logs.Message, error) {
	ref := function.Ref{Name: request.Name, Namespace: request.Namespace}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.functions[ref] == nil {
		return nil, ref.NotFound()
	}
	out := make(chan logs.Message)
	go p.logBuffer(ref).send(ctx, request, out)
	return out, nil
}

// logBuffer returns a function's buffer, and creates it on first use. It is called with the provider's lock held.
func (p *Provider) logBuffer(ref function.Ref) *logBuffer {
	if p.logBuffers[ref] == nil {
		p.logBuffers[ref] = &logBuffer{}
	}
	return p.logBuffers[ref]
}

// send writes the lines that a request selects to out, and closes out. The request's Tail limits only the first batch.
func (b *logBuffer) send(ctx context.Context, request logs.Request, out chan<- logs.Message) {
	defer close(out)
	for position, tail := 0, lines.Tail(request.Tail); ; tail = lines.MaxTail {
		messages, next, changed := b.from(position)
		messages = slices.DeleteFunc(messages, func(m logs.Message) bool {
			return request.Instance != "" && m.Instance != request.Instance ||
				request.Since != nil && m.Timestamp.Before(*request.Since)
		})
		for _, message := range messages[max(len(messages)-tail, 0):] {
			select {
			case out <- message:
			case <-ctx.Done():
				return
			}
		}
		position = next
		if !request.Follow || changed == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// KeptLogs returns a copy of all the lines that are kept.
func (p *Provider) KeptLogs() (messages []logs.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, buffer := range p.logBuffers {
		kept, _, _ := buffer.from(0)
		messages = append(messages, kept...)
	}
	return messages
}

// RestoreLogs appends lines that KeptLogs has returned.
func (p *Provider) RestoreLogs(messages []logs.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range messages {
		buffer := p.logBuffer(function.Ref{Name: m.Name, Namespace: m.Namespace})
		buffer.change(func() { buffer.messages = append(buffer.messages, m) })
	}
}
