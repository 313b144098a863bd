package proxy

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// minTries is how many times in quick succession one call may meet a closed port, however soon that is.
const minTries = 8

// call is one request on its way.
type call struct {
	proxy   *Proxy
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	target  string
	// ctx ends when the caller hangs up or stalls.
	ctx context.Context
	// body is nil where the request has none.
	body *body

	unreachable                       int
	firstUnreachable, lastUnreachable time.Time
	// status is 0 until the reply has begun.
	status int
}

// retry says that a call cannot have run, so that another replica may have it.
type retry struct{ outcome routing.Outcome }

func (r *retry) Error() string { return r.outcome.String() }

// exchange offers the call to one replica. It ends the lease, unless its error is a retry.
func (c *call) exchange(lease *routing.Lease) error {
	start := time.Now()
	conn, err := c.proxy.conns.get(c.ctx, lease.Address)
	if err != nil {
		// A call that has waited since, for a replica that is only busy, starts a new count.
		if start.Sub(c.lastUnreachable) > time.Second {
			c.unreachable, c.firstUnreachable = 0, start
		}
		c.lastUnreachable = time.Now()
		// A kubelet takes a second or two to report a dead container, which is offered until then.
		if c.unreachable++; c.ctx.Err() == nil && (c.unreachable < minTries || time.Since(c.firstUnreachable) < lease.Patience || lease.Doubtful) {
			return &retry{routing.Unreachable}
		}
		return c.fail(lease, routing.Unreachable, err)
	}
	x := &exchange{call: c, lease: lease, conn: conn, unwatch: context.AfterFunc(c.ctx, conn.close)}
	defer x.release()

	x.expectProgress()
	if err := x.send(); err != nil {
		return c.fail(lease, routing.Failed, err)
	}
	response, err := x.readHead()
	switch {
	case err != nil:
		return c.fail(lease, routing.Failed, err)
	case turnedAway(response) && c.body.rewind():
		return &retry{routing.Full}
	case response.StatusCode == http.StatusSwitchingProtocols:
		return x.tunnel(response)
	}
	return x.relay(response)
}

// turnedAway tells a watchdog at its max_inflight from a function that answers 429 itself.
func turnedAway(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests && response.Header.Get(headerInternal) == "faas-middleware"
}

func outcomeOf(response *http.Response) routing.Outcome {
	switch status := response.StatusCode; {
	case turnedAway(response):
		return routing.Full
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return routing.Failed
	case status >= http.StatusBadRequest:
		return routing.Rejected
	}
	return routing.Answered
}

// fail ends the lease of a call that broke, and blames the replica only where the caller is not the cause.
func (c *call) fail(lease *routing.Lease, outcome routing.Outcome, err error) error {
	timedOut := outcome == routing.Failed && errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case c.ctx.Err() != nil:
		outcome, err = routing.Cancelled, context.Cause(c.ctx)
	case timedOut && c.body.awaitsCaller():
		outcome, err = routing.Cancelled, stalled(lease.Silence)
	case timedOut:
		outcome, err = routing.Silent, refusal.New(http.StatusGatewayTimeout,
			"replica %s sent nothing for %s; to wait longer, raise its exec_timeout", lease.Name, lease.Silence)
	default:
		err = refusal.New(http.StatusBadGateway, "replica %s did not answer: %v", lease.Name, err)
	}
	lease.End(outcome)
	return err
}

// beginReply is called before the reply's head is written.
func (c *call) beginReply() {
	// What is left of a body that has not been read would be taken for the caller's next request.
	if c.body != nil && !c.body.allRead() {
		c.w.Header().Set("Connection", "close")
	}
	c.expectCallerToRead()
}

func (c *call) expectCallerToRead() {
	_ = c.control.SetWriteDeadline(time.Now().Add(c.proxy.callerTimeout))
}

// exchange is a call's turn on one connection.
type exchange struct {
	*call
	lease   *routing.Lease
	conn    *conn
	unwatch func() bool
	// sent gets the end of the body's upload, where there is one.
	sent chan error
	// proceed lets the upload of a body that waits for the replica's consent begin. It is nil for any other.
	proceed pause.Signal
}

// expectProgress restarts the time for which the replica may be silent. A write that is stuck ends with the read.
func (x *exchange) expectProgress() { _ = x.conn.SetReadDeadline(time.Now().Add(x.lease.Silence)) }

// keep puts the connection back for the next call, if all of this one has passed through it.
func (x *exchange) keep() {
	if x.awaitSent() && x.conn.reader.Buffered() == 0 && x.unwatch() {
		x.proxy.conns.put(x.lease.Address, x.conn)
		x.unwatch = nil
	}
}

// awaitSent gives an upload that is about to end a moment to do so, and tells whether it has.
func (x *exchange) awaitSent() bool {
	const moment = 5 * time.Millisecond
	if x.sent == nil {
		return true
	}
	var err error
	select {
	case err = <-x.sent:
	default:
		select {
		case err = <-x.sent:
		case <-time.After(moment):
			return false
		}
	}
	x.sent <- err
	return err == nil
}

func (x *exchange) release() {
	if x.unwatch != nil {
		x.unwatch()
		x.conn.close()
	}
}
