package handlers

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const functionPrefix = "/function/"

// splitTarget splits a request for /function/NAME/REST into the function's name and the path and query for the replica.
// It reads RequestURI, because Go's parsed URL does not keep the target byte for byte.
func splitTarget(r *http.Request) (name, target string) {
	_, rest, _ := strings.Cut(r.RequestURI, functionPrefix)
	end := strings.IndexAny(rest, "/?")
	switch {
	case end < 0:
		return rest, "/"
	case rest[end] == '?':
		return rest[:end], "/" + rest[end:]
	}
	return rest[:end], rest[end:]
}

// mountOf returns /function/NAME as the caller has written it.
func mountOf(r *http.Request, name string) string {
	if end := len(functionPrefix) + len(name); strings.HasPrefix(r.RequestURI, functionPrefix) {
		return r.RequestURI[:end] // This spares nearly every call an allocation.
	}
	return functionPrefix + name
}

func (a *api) invoke(w http.ResponseWriter, r *http.Request) {
	name, target := splitTarget(r)
	route := proxy.Route{Target: target, Mount: mountOf(r, name), Bodies: a.OpenAI.Bodies}
	if served := a.checkAsModelCall(w, r, name, route); !served {
		a.forward(w, r, name, route)
	}
}

// forward sends a call to a replica of a function, which is given as "name" or "name.namespace".
func (a *api) forward(w http.ResponseWriter, r *http.Request, name string, route proxy.Route) {
	target := route.Target
	trace := calltrace.From(r.Context())
	if trace != nil {
		trace.Function = function.ParseRef(name, a.DefaultNamespace)
	}
	route.Lease = func(ctx context.Context) (*routing.Lease, error) { return a.leaseForCaller(ctx, name, target) }
	if a.Standalone {
		a.actAsGateway(w, r, name, &route)
	}
	route.Meter = a.modelServers.NewMeter(r, target, trace != nil && trace.Key != nil)
	if route.Meter != nil {
		a.serveMetered(w, r, function.ParseRef(name, a.DefaultNamespace), trace, route)
		return
	}
	a.proxy.Serve(w, r, route)
}

// actAsGateway adds the headers and the metrics that the OpenFaaS gateway would add to a call.
func (a *api) actAsGateway(w http.ResponseWriter, r *http.Request, name string, route *proxy.Route) {
	start := time.Now()
	if len(r.Header["X-Call-Id"]) == 0 {
		r.Header["X-Call-Id"] = []string{uuid.NewString()}
	}
	r.Header["X-Start-Time"] = []string{strconv.FormatInt(start.UnixNano(), 10)}
	reply := w.Header()
	reply["X-Call-Id"] = r.Header["X-Call-Id"]
	reply["X-Start-Time"] = r.Header["X-Start-Time"]

	route.Done = a.Calls.Begin(function.ParseRef(name, a.DefaultNamespace), route.Target, start)
}

// lease picks a replica for a call, and first wakes a function that is at zero replicas. A gateway in front wakes
// functions too, but may have checked this function just before it was scaled down.
func (a *api) lease(ctx context.Context, name, target string) (*routing.Lease, error) {
	// One wake may not be enough: the router may be slow to see the wake, and the function may be scaled to zero again
	// while the call waits.
	const maxWakes = 3
	for wakes := 0; ; wakes++ {
		lease, err := a.Lookup.LeaseFor(ctx, name, target)
		atZero, isAtZero := errors.AsType[routing.AtZeroError](err)
		if !isAtZero || wakes == maxWakes {
			return lease, err
		}
		// Other calls share this wake, so it must not end when this call's caller hangs up.
		_, err, _ = a.wakes.Do(atZero.Ref.String(), func() (any, error) {
			return nil, a.Functions.Wake(context.WithoutCancel(ctx), atZero.Ref)
		})
		if err != nil {
			return nil, wakeError{err}
		}
	}
}

func refuseAsync(w http.ResponseWriter, _ *http.Request) {
	proxy.Refuse(w, refusal.New(http.StatusNotImplemented,
		"asynchronous calls need a queue, which faas-slice does not have; "+
			"call /function/NAME, or run it with --standalone=false behind an OpenFaaS gateway and its queue worker"))
}
