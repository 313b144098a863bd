package local

import (
	"context"
	"time"

	"github.com/openfaas/faas-provider/logs"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/sys/lines"
	"github.com/faas-slice/faas-slice/internal/sys/logqueue"
)

// logBuffer keeps in memory the latest output lines of one function's replicas, including replicas that have ended.
type logBuffer struct{ *logstore.Buffer }

func (b *logBuffer) close() { b.Close() }

// logBuffer returns a function's buffer, and creates it on first use. It is called with the provider's lock held.
func (p *Provider) logBuffer(ref function.Ref) *logBuffer {
	if p.logBuffers[ref] == nil {
		p.logBuffers[ref] = &logBuffer{p.logBudget.NewBuffer(ref)}
	}
	return p.logBuffers[ref]
}

// recordOutput keeps a line that the replica has printed, and relays it to the provider's own output.
func (r *replica) recordOutput(line string) {
	r.logBuffer.Add(r.Name, time.Now(), line, lines.MaxTail)
	r.log.InfoContext(logqueue.RelayContext, "output", "line", line)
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
	return p.logBuffer(ref).Read(ctx, request), nil
}

// KeptLogs returns a copy of all the lines that are kept. Each function's lines are in the order of their arrival.
func (p *Provider) KeptLogs() (messages []logs.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, buffer := range p.logBuffers {
		messages = append(messages, buffer.Messages()...)
	}
	return messages
}

// RestoreLogs appends lines that KeptLogs has returned, with their timestamps. It skips the lines of functions that the
// provider does not have.
func (p *Provider) RestoreLogs(messages []logs.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range messages {
		if ref := (function.Ref{Name: m.Name, Namespace: m.Namespace}); p.functions[ref] != nil {
			p.logBuffer(ref).Add(m.Instance, m.Timestamp, m.Text, lines.MaxTail)
		}
	}
}
