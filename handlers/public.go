package handlers

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// leaseForCaller is lease with the errors that a caller without the password may see. Every call's errors from the back
// end pass through here. Only a public refusal keeps its text, since any other error may quote a path on the machine, a
// replica's output or the API server.
func (a *api) leaseForCaller(ctx context.Context, name, target string) (*routing.Lease, error) {
	if trace := calltrace.From(ctx); trace != nil {
		// A call that gets no replica has waited too.
		defer func(start time.Time) { trace.Queued = time.Since(start) }(time.Now())
	}
	lease, err := a.lease(ctx, name, target)
	if err == nil || errors.Is(err, context.Cause(ctx)) {
		return lease, err // The cause comes from the proxy, and is about the caller's own request.
	}
	if public := refusal.PublicPart(err); public != nil {
		return nil, a.OpenAI.Models.HideOthers(ctx, function.ParseRef(name, a.DefaultNamespace), public)
	}
	ref := function.ParseRef(name, a.DefaultNamespace)
	if _, isWake := errors.AsType[wakeError](err); isWake {
		return nil, refusal.Public(http.StatusServiceUnavailable,
			"%s is scaled to 0 replicas, and cannot be woken as its new count cannot be stored; "+
				"the reply to POST /system/scale-function/%[1]s, which needs the password, says why", ref)
	}
	return nil, refusal.Public(http.StatusServiceUnavailable,
		"%s cannot take calls, because of a fault in the provider; %s", ref, ref.WhereToLook())
}

// wakeError is a back end's failure to scale a function up from zero for a call.
type wakeError struct{ error }

func (e wakeError) Unwrap() error { return e.error }
