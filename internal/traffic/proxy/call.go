package proxy

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// minConnectAttempts is how many times in a row a call tries to connect before it may fail, however quickly the
// attempts are refused.
const minConnectAttempts = 8

// call is one request that is being forwarded, across all of its attempts.
type call struct {
	proxy   *Proxy
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	// target is the path and query that the replica gets.
	target string
	// mount and publicTarget are those of the Route.
	mount        string
	publicTarget func(target string, repeated bool) string
	// inspect is Route.Inspect, or nil once that wants no more.
	inspect func(*routing.Lease, []byte) bool
	// meter is nil unless the call's tokens are counted.
	meter *usage.Meter
	// ctx ends when the caller hangs up or stalls, or a passive call is evicted.
	ctx context.Context
	// stopCancelOnEviction keeps an eviction from ending ctx. It is nil unless the call is passive.
	stopCancelOnEviction func() bool
	// body is nil if the request has no body.
	body *body

	// connectFailures counts the current run of failed attempts to connect.
	connectFailures int
	// firstConnectFailure and lastConnectFailure are when that run began and when it last grew.
	firstConnectFailure, lastConnectFailure time.Time
	// status is the HTTP status that the caller gets. It is 0 until the reply has begun.
	status int
}

// retryError says that a call cannot have run, so it is safe to send the call to another replica.
type retryError struct{ outcome routing.Outcome }

func (r *retryError) Error() string { return r.outcome.String() }

// errAskedTooMuch says that a replica has refused a call to whose body the meter had added options. The same lease
// serves the next attempt.
var errAskedTooMuch = errors.New("the replica has refused the options that ask for usage")

// attempt sends the call to the leased replica, and relays the reply. It ends the lease, unless it returns a
// retryError or errAskedTooMuch.
func (c *call) attempt(lease *routing.Lease) error {
	if trace := calltrace.From(c.ctx); trace != nil {
		trace.Replica, trace.Queued = lease.Name, lease.Queued()
	}
	c.meter.Attempt(lease.ID, lease.PathPrefix != "")
	if lease.Passive {
		undo := c.cancelOnEviction(lease)
		defer undo()
	}
	start := time.Now()
	conn, err := c.proxy.conns.get(c.ctx, lease.Address)
	if openfiles.Exhausted(err) {
		lease.End(routing.Cancelled)
		c.proxy.outOfFilesLog.Do(func() { c.logf("calls are refused for lack of open files; raise ulimit -n: %v", err) })
		return refusal.Unavailable("%s", openfiles.Shortage())
	}
	if err != nil {
		c.countConnectFailure(start)
		if c.mayRetryConnect(lease) {
			return &retryError{routing.Unreachable}
		}
		return c.fail(lease, routing.Unreachable, err)
	}
	x := &exchange{call: c, lease: lease, conn: conn, stopCloseOnCancel: context.AfterFunc(c.ctx, conn.close)}
	defer x.release()

	x.extendReplicaDeadline()
	if err := x.send(); err != nil {
		return c.fail(lease, routing.Failed, err)
	}
	response, err := x.readHead()
	switch {
	case err != nil:
		return c.fail(lease, routing.Failed, err)
	case refusedAsFull(response) && !lease.Passive && c.body.rewind():
		return &retryError{routing.Full}
	case c.meter.Refused(response.StatusCode) && c.body.rewind():
		return errAskedTooMuch
	case response.StatusCode == http.StatusSwitchingProtocols:
		return x.tunnel(response)
	}
	return x.relay(response)
}

// cancelOnEviction makes the eviction of a passive lease end the call's context, until undo is called. The lease then
// ends at once, because the call may be stuck in a write to its caller.
func (c *call) cancelOnEviction(lease *routing.Lease) (undo func()) {
	parent := c.ctx
	ctx, cancel := context.WithCancelCause(parent)
	c.ctx = ctx
	c.stopCancelOnEviction = context.AfterFunc(lease.Eviction(), func() {
		cancel(context.Cause(lease.Eviction()))
		lease.End(routing.Cancelled)
	})
	return func() {
		c.stopCancelOnEviction()
		cancel(nil)
		c.ctx = parent
	}
}

// countConnectFailure records that an attempt which began at start could not connect.
func (c *call) countConnectFailure(start time.Time) {
	// A call that has since waited for a replica which was only busy starts a new count.
	if start.Sub(c.lastConnectFailure) > time.Second {
		c.connectFailures = 0
		c.firstConnectFailure = start
	}
	c.lastConnectFailure = time.Now()
	c.connectFailures++
}

// mayRetryConnect reports whether a call that could not connect should try again. A kubelet takes a second or two to
// report a dead container, and the router offers the replica until then. Where the replica's node may be
// lost, the router decides how long calls wait for it.
func (c *call) mayRetryConnect(lease *routing.Lease) bool {
	if c.ctx.Err() != nil {
		return false
	}
	return c.connectFailures < minConnectAttempts || time.Since(c.firstConnectFailure) < lease.UnreachableTimeout ||
		lease.NodeMayBeLost
}

// refusedAsFull reports whether a reply is a 429 from an OpenFaaS watchdog at its max_inflight, which means that the
// call has not run. A 429 from the function itself lacks the watchdog's header.
func refusedAsFull(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests && response.Header.Get(headerInternal) == "faas-middleware"
}

func outcomeOf(response *http.Response) routing.Outcome {
	switch status := response.StatusCode; {
	case refusedAsFull(response):
		return routing.Full
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return routing.Failed
	case status >= http.StatusBadRequest:
		return routing.Rejected
	}
	return routing.Answered
}

// fail ends the lease of a call that broke, and returns the error for the caller. The replica is blamed only if the
// caller is not the cause.
func (c *call) fail(lease *routing.Lease, outcome routing.Outcome, err error) error {
	timedOut := outcome == routing.Failed && errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case c.ctx.Err() != nil:
		outcome = routing.Cancelled
		err = context.Cause(c.ctx)
	case timedOut && c.body.awaitsCaller():
		outcome = routing.Cancelled
		err = stalledBodyError(lease.SilenceTimeout)
	case timedOut:
		outcome = routing.Silent
		err = refusal.New(http.StatusGatewayTimeout,
			"replica %s sent nothing for %s; to wait longer, raise its exec_timeout", lease.Name, lease.SilenceTimeout)
	default:
		err = c.replicaError(lease.Name, err)
	}
	if outcome == routing.Cancelled && c.body.awaitsCaller() {
		lease.AwaitCaller()
	}
	lease.End(outcome)
	return err
}

// beginReply prepares the caller's connection for the reply. It must run before the reply's headers are written.
func (c *call) beginReply() {
	// The unread rest of a body would be parsed as the caller's next request, so the connection must close.
	if c.body != nil && !c.body.allRead() {
		c.w.Header().Set("Connection", "close")
	}
	c.extendWriteDeadline()
}

// extendWriteDeadline restarts the time that the caller has to read the next part of the reply.
func (c *call) extendWriteDeadline() {
	_ = c.control.SetWriteDeadline(deadlineAfter(c.proxy.callerTimeout))
}
