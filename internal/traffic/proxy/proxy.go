// Package proxy forwards one call to one replica, and reports the outcome to the router.
//
// The package speaks HTTP/1.1 to replicas over its own connections. Go's transport is not used, because it resends a
// GET that may already have run, and rewrites a path that it finds irregular.
//
// Errors from setting a deadline are ignored throughout. They come only from a closed connection, whose next read or
// write fails anyway, or from a test's response recorder.
package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// Proxy forwards calls to replicas. It is safe for concurrent use.
type Proxy struct {
	// callerTimeout is how long a caller may go without sending any of its body, or without reading any of the reply.
	callerTimeout time.Duration
	conns         connPool
	// outOfFilesLog spaces out the warnings about calls that found no descriptor for their connection.
	outOfFilesLog rate.Sometimes
}

// New returns a proxy that reuses its connections to replicas.
func New(callerTimeout time.Duration) *Proxy {
	return &Proxy{
		callerTimeout: callerTimeout, conns: connPool{idle: map[string][]*conn{}},
		outOfFilesLog: rate.Sometimes{Interval: openfiles.WarnInterval},
	}
}

// Route says where one call goes, and how its end is reported.
type Route struct {
	// Target is the path and query that the replica gets, byte for byte.
	Target string
	// Lease picks the replica for the call. Its context ends when the caller hangs up.
	Lease func(context.Context) (*routing.Lease, error)
	// Done, if set, is called with the status that the caller got, even if the reply broke midway.
	Done func(status int)
	// Bodies is the budget for what is kept of the request's body. Its guard may refuse the call.
	Bodies *memory.Budget
	// Body, if set, is the request's body, which has already been read to its end. It is released once the reply begins.
	Body *memory.Buffer
	// Mount is the path under which the caller reaches the replica's root, with no slash at its end.
	Mount string
	// PublicTarget, if set, takes the place of Mount. It returns the path and query by which the caller reaches a target
	// on the replica. repeated says that the caller will send the same method and body there.
	PublicTarget func(target string, repeated bool) string
	// Refuse, if set, writes the proxy's own error replies, which are plain text by default.
	Refuse func(http.ResponseWriter, error)
	// Inspect, if set, is shown each chunk of a successful reply before the caller gets it, until it asks for no more.
	Inspect func(lease *routing.Lease, chunk []byte) (more bool)
	// Meter, if set, counts the call's tokens. It may add to Body on its way, and take the effects of that out of the reply.
	Meter *usage.Meter
}

// Serve leases a replica, forwards the call, and ends the lease. A call that cannot have run is retried. Headers that
// are already set on the reply take precedence over the replica's headers. If the reply breaks midway, Serve panics
// with http.ErrAbortHandler, so that the caller sees a broken connection and not a complete reply.
func (p *Proxy) Serve(w http.ResponseWriter, r *http.Request, route Route) {
	c := &call{
		proxy: p, w: w, r: r, control: http.NewResponseController(w), ctx: r.Context(),
		target: route.Target, mount: route.Mount, publicTarget: route.PublicTarget, inspect: route.Inspect, meter: route.Meter,
	}
	if route.Done != nil {
		defer func() { route.Done(c.status) }()
	}
	if r.ContentLength != 0 {
		// The server's write deadline suits only requests that are answered at once. The proxy sets its own before it
		// writes, but the server may write "100 Continue" whenever the body is first read.
		_ = c.control.SetWriteDeadline(time.Time{})
		stopWatching := c.watchBody(route.Body, route.Bodies)
		defer stopWatching()
	}

	err := c.run(&route)
	switch {
	case err == nil:
	case c.status != 0:
		panic(http.ErrAbortHandler)
	case c.ctx.Err() != nil && refusal.Status(context.Cause(c.ctx)) == http.StatusInternalServerError:
		c.status = refusal.StatusCallerLeft
		panic(http.ErrAbortHandler)
	default:
		err = c.forCaller(err)
		c.status = refusal.Status(err)
		c.beginReply()
		if route.Refuse == nil {
			route.Refuse = Refuse
		}
		route.Refuse(w, err)
	}
}

// run makes attempts at the call until one has been answered, or may have run.
func (c *call) run(route *Route) error {
	guard := route.Bodies.Guard()
	if err := guard.Admit(); err != nil {
		// An idle connection takes memory too.
		c.w.Header().Set("Connection", "close")
		return err
	}
	defer guard.Leave()
	lease, err := route.Lease(c.ctx)
	for err == nil {
		err = c.attempt(lease)
		if errors.Is(err, errAskedTooMuch) {
			err = nil
			continue
		}
		retry, ok := errors.AsType[*retryError](err)
		if !ok {
			break
		}
		lease, err = lease.Retry(c.ctx, retry.outcome)
		if _, atZero := errors.AsType[routing.AtZeroError](err); atZero {
			lease, err = route.Lease(c.ctx)
		}
	}
	return err
}

// Refuse answers a call with an error in plain text, and marks the reply as coming from the proxy.
func Refuse(w http.ResponseWriter, err error) {
	MarkRefused(w.Header())
	refusal.Write(w, err)
}

// CloseIfUnread has the connection closed after the reply to a call whose body will not be read. Go's server would otherwise
// wait for the rest of the body before it answers.
func CloseIfUnread(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
}

// MarkRefused marks a reply as coming from the proxy, and not from the function.
func MarkRefused(header http.Header) { header.Set(headerInternal, "proxy") }

// headerInternal is the header that names the OpenFaaS component which answered instead of the function.
const headerInternal = "X-Openfaas-Internal"
