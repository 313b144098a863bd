// Package proxy carries one call to one replica, and reports how it ended.
//
// It speaks HTTP/1.1 to replicas over connections of its own, because Go's transport resends a GET that may
// already have run, and rewrites a path that it finds irregular. It may import routing, refusal and pause, and no back end.
package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// Proxy carries calls. It is safe for concurrent use.
type Proxy struct {
	// callerTimeout is how long a caller may send nothing of its body, or take nothing of the reply.
	callerTimeout time.Duration
	conns         connPool
}

// New makes a proxy that keeps its connections to replicas open.
func New(callerTimeout time.Duration) *Proxy {
	return &Proxy{callerTimeout: callerTimeout, conns: connPool{idle: map[string][]*conn{}}}
}

// Route is where a call goes.
type Route struct {
	// Target is the path and query that the replica gets, byte for byte.
	Target string
	// Lease finds the replica. Its context ends when the caller hangs up.
	Lease func(context.Context) (*routing.Lease, error)
	// Done, where set, learns the status that the caller got, even of a reply that broke.
	Done func(status int)
	// Body, where set, is the request's body, which has been read to its end.
	Body []byte
	// Refuse, where set, answers in the function's place in another form than plain text.
	Refuse func(http.ResponseWriter, error)
}

// statusCallerLeft is what a call counts as when nobody was left to answer, as in nginx.
const statusCallerLeft = 499

// Serve carries a call, and ends its lease. Headers that are already set on the reply are kept over the replica's.
// Where the reply breaks midway it panics with http.ErrAbortHandler, so that the caller sees it break.
func (p *Proxy) Serve(w http.ResponseWriter, r *http.Request, route Route) {
	c := &call{proxy: p, w: w, r: r, control: http.NewResponseController(w), ctx: r.Context(), target: route.Target}
	if route.Done != nil {
		defer func() { route.Done(c.status) }()
	}
	// The server's own deadline is for requests that are answered at once. Only a test's recorder has none.
	_ = c.control.SetWriteDeadline(time.Time{})
	if r.ContentLength != 0 {
		defer c.watchBody(route.Body)()
	}

	lease, err := route.Lease(c.ctx)
	for err == nil {
		err = c.exchange(lease)
		again, ok := errors.AsType[*retry](err)
		if !ok {
			break
		}
		lease, err = lease.Retry(c.ctx, again.outcome)
		if _, asleep := errors.AsType[routing.AtZeroError](err); asleep {
			lease, err = route.Lease(c.ctx)
		}
	}
	switch {
	case err == nil:
	case c.status != 0:
		panic(http.ErrAbortHandler)
	case c.ctx.Err() != nil && refusal.Status(context.Cause(c.ctx)) == http.StatusInternalServerError:
		c.status = statusCallerLeft
		panic(http.ErrAbortHandler)
	default:
		c.status = refusal.Status(err)
		c.beginReply()
		if route.Refuse == nil {
			route.Refuse = Refuse
		}
		route.Refuse(w, err)
	}
}

// Refuse answers a call in the function's place, and marks the answer as ours.
func Refuse(w http.ResponseWriter, err error) {
	MarkRefused(w.Header())
	refusal.Write(w, err)
}

// MarkRefused marks an answer as ours, and not the function's.
func MarkRefused(header http.Header) { header.Set(headerInternal, "proxy") }

// headerInternal names the part of OpenFaaS that answered in a function's place.
const headerInternal = "X-Openfaas-Internal"
