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
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const functionPrefix = "/function/"

// splitTarget takes the function's name off the request's target as it came, which Go's URL does not keep.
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

func (a *api) invoke(w http.ResponseWriter, r *http.Request) {
	name, target := splitTarget(r)
	a.carry(w, r, name, proxy.Route{Target: target})
}

// carry takes a call to "name" or "name.namespace".
func (a *api) carry(w http.ResponseWriter, r *http.Request, name string, route proxy.Route) {
	route.Lease = func(ctx context.Context) (*routing.Lease, error) { return a.lease(ctx, name) }
	if a.Standalone {
		a.playGateway(w, r, name, &route)
	}
	a.proxy.Serve(w, r, route)
}

// playGateway adds what a gateway does to a call: its headers and its metrics.
func (a *api) playGateway(w http.ResponseWriter, r *http.Request, name string, route *proxy.Route) {
	start := time.Now()
	if len(r.Header["X-Call-Id"]) == 0 {
		r.Header["X-Call-Id"] = []string{uuid.NewString()}
	}
	r.Header["X-Start-Time"] = []string{strconv.FormatInt(start.UnixNano(), 10)}
	reply := w.Header()
	reply["X-Call-Id"], reply["X-Start-Time"] = r.Header["X-Call-Id"], r.Header["X-Start-Time"]

	route.Done = a.Calls.Begin(function.ParseRef(name, a.DefaultNamespace), start)
}

// lease wakes a function that is at zero. A gateway would too, but may have seen it just before it was scaled down.
func (a *api) lease(ctx context.Context, name string) (*routing.Lease, error) {
	// The router may be slow to see a wake, and the count may be set to 0 again while the call waits.
	const mostWakes = 3
	for wakes := 0; ; wakes++ {
		lease, err := a.Lookup.Lease(ctx, name)
		atZero, asleep := errors.AsType[routing.AtZeroError](err)
		if !asleep || wakes == mostWakes {
			return lease, err
		}
		if _, err, _ := a.waking.Do(atZero.Ref.String(), func() (any, error) {
			return nil, a.Functions.Wake(context.WithoutCancel(ctx), atZero.Ref)
		}); err != nil {
			return nil, err
		}
	}
}

func refuseAsync(w http.ResponseWriter, _ *http.Request) {
	proxy.Refuse(w, refusal.New(http.StatusNotImplemented, "asynchronous calls need a queue, which faas-slice does not have; "+
		"call /function/NAME, or run it with --standalone=false behind an OpenFaaS gateway and its queue worker"))
}
