package proxy

import (
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// exchange is one attempt at a call, over one connection to one replica.
type exchange struct {
	*call
	lease *routing.Lease
	conn  *conn
	// stopCloseOnCancel undoes the hook that closes conn when the call's context ends, and returns false if the hook
	// has already run. The field is nil once conn has gone back to the pool.
	stopCloseOnCancel func() bool
	// uploadDone receives the result of uploading the body. It is nil if the call has no body.
	uploadDone chan error
	// gotContinue is raised when the replica answers "100 Continue". It is nil unless the request asks for that.
	gotContinue pause.Signal
	// readRenewal and writeRenewal say when relay has to move the replica's deadline and the caller's.
	readRenewal, writeRenewal renewal
	// relayBegan is when the relay of the reply's body began. It is zero if the body came along with the head.
	relayBegan time.Time
}

// extendReplicaDeadline restarts the time for which the replica may send nothing. Writes need no deadline, because
// the connection is closed when a read times out, which also ends a write that is stuck.
func (x *exchange) extendReplicaDeadline() {
	_ = x.conn.SetReadDeadline(deadlineAfter(x.lease.SilenceTimeout))
}

// reuseConn returns the connection to the pool, provided that the whole request has been sent and no bytes are unread.
func (x *exchange) reuseConn() {
	if !x.awaitUpload() || x.conn.reader.Buffered() > 0 {
		return
	}
	if stillOpen := x.stopCloseOnCancel(); stillOpen {
		x.proxy.conns.put(x.lease.Address, x.conn)
		x.stopCloseOnCancel = nil
	}
}

// awaitUpload waits briefly for an upload that is about to end, and reports whether the whole body has been sent.
func (x *exchange) awaitUpload() bool {
	const maxWait = 5 * time.Millisecond
	if x.uploadDone == nil {
		return true
	}
	var err error
	select {
	case err = <-x.uploadDone:
	default:
		select {
		case err = <-x.uploadDone:
		case <-time.After(maxWait):
			return false
		}
	}
	x.uploadDone <- err // A later call needs the result too.
	return err == nil
}

// release closes the connection, unless it has gone back to the pool.
func (x *exchange) release() {
	if x.stopCloseOnCancel != nil {
		x.stopCloseOnCancel()
		x.conn.close()
	}
}
