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

// journal holds the last lines of all of one function's replicas, past and present, in memory.
type journal struct {
	mu      sync.Mutex // guards all below
	kept    []logs.Message
	dropped int
	closed  bool
	// grew is closed at the next change. It is nil while nobody follows.
	grew chan struct{}
}

func (j *journal) add(ref function.Ref, replica, line string) {
	j.change(func() {
		j.kept = append(j.kept, logs.Message{Name: ref.Name, Namespace: ref.Namespace, Instance: replica, Timestamp: time.Now().UTC(), Text: line})
		if len(j.kept) > lines.Kept {
			j.kept, j.dropped = j.kept[1:], j.dropped+1
		}
	})
}

func (j *journal) close() { j.change(func() { j.closed = true }) }

func (j *journal) change(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
	if j.grew != nil {
		close(j.grew)
		j.grew = nil
	}
}

// from gives the lines from a position on, the position after them, and a channel for the next change, or nil if none will come.
func (j *journal) from(position int) (messages []logs.Message, next int, grew <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.grew == nil && !j.closed {
		j.grew = make(chan struct{})
	}
	return slices.Clone(j.kept[max(position-j.dropped, 0):]), j.dropped + len(j.kept), j.grew
}

// Query sends a function's last lines, and then, for a follower, new ones until the function is deleted.
func (p *Provider) Query(ctx context.Context, request logs.Request) (<-chan logs.Message, error) {
	ref := function.Ref{Name: request.Name, Namespace: request.Namespace}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.functions[ref] == nil {
		return nil, ref.NotFound()
	}
	out := make(chan logs.Message)
	go p.journal(ref).send(ctx, request, out)
	return out, nil
}

// journal is called with the lock held.
func (p *Provider) journal(ref function.Ref) *journal {
	if p.journals[ref] == nil {
		p.journals[ref] = &journal{}
	}
	return p.journals[ref]
}

func (j *journal) send(ctx context.Context, request logs.Request, out chan<- logs.Message) {
	defer close(out)
	for position, tail := 0, lines.Tail(request.Tail); ; tail = lines.Kept {
		messages, next, grew := j.from(position)
		messages = slices.DeleteFunc(messages, func(m logs.Message) bool {
			return request.Instance != "" && m.Instance != request.Instance || request.Since != nil && m.Timestamp.Before(*request.Since)
		})
		for _, message := range messages[max(len(messages)-tail, 0):] {
			select {
			case out <- message:
			case <-ctx.Done():
				return
			}
		}
		if position = next; !request.Follow || grew == nil {
			return
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return
		}
	}
}
