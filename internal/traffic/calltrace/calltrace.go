// Package calltrace carries what is known of one call along its way: whose it is, where it went, and what it used.
package calltrace

import (
	"context"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Trace is filled in by each step of a call, and read when the call has ended. Only the call's own goroutine uses it.
type Trace struct {
	// Key is the caller's key, or nil if the call needs none and has none. It must not be changed.
	Key *apikey.Key
	// Forwarded says that the provider's predecessor has sent the call on, at an upgrade in place. The predecessor has checked the
	// key and its limits, and it counts and logs the call.
	Forwarded bool
	// Model is the name that a call to /v1 asked for.
	Model    string
	Function function.Ref
	// Replica is the name of the last replica that the call was given, and Queued is how long the call had waited by then.
	Replica string
	Queued  time.Duration
	Tokens  model.Tokens
}

type contextKey struct{}

// With returns a context that carries a trace.
func With(ctx context.Context, trace *Trace) context.Context {
	return context.WithValue(ctx, contextKey{}, trace)
}

// From returns a context's trace. To keep plain calls cheap, it is nil for a call to /function that has no key, unless calls
// are logged.
func From(ctx context.Context) *Trace {
	trace, _ := ctx.Value(contextKey{}).(*Trace)
	return trace
}

// KeyOf returns the key of a context's call, or nil.
func KeyOf(ctx context.Context) *apikey.Key {
	if trace := From(ctx); trace != nil {
		return trace.Key
	}
	return nil
}
