package logqueue

import (
	"bytes"
	"context"
	"log/slog"
)

type relayedKey struct{}

// RelayContext is the context with which to log a line that another process has printed.
var RelayContext = context.WithValue(context.Background(), relayedKey{}, true)

// Notice is the log line that says how many lines were dropped.
func Notice(dropped uint64) []byte {
	var line bytes.Buffer
	slog.New(slog.NewTextHandler(&line, nil)).Warn(
		"lines of this output were dropped, as they were not read in time or could not be written", "lines", dropped)
	return line.Bytes()
}

// Logger returns a logger that writes text to the queue.
func (q *Queue) Logger() *slog.Logger {
	return slog.New(handler{own: slog.NewTextHandler(q, nil), relayed: slog.NewTextHandler(relayWriter{q}, nil)})
}

type relayWriter struct{ queue *Queue }

func (w relayWriter) Write(text []byte) (int, error) { return w.queue.add(Relayed, text) }

// handler gives each record to the handler of its source.
type handler struct{ own, relayed slog.Handler }

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.own.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if ctx.Value(relayedKey{}) != nil {
		return h.relayed.Handle(ctx, record)
	}
	return h.own.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{own: h.own.WithAttrs(attrs), relayed: h.relayed.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{own: h.own.WithGroup(name), relayed: h.relayed.WithGroup(name)}
}
