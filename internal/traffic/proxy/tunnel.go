package proxy

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// closeTimeout is how long the two ends of an evicted WebSocket have to answer the proxy's close frames.
const closeTimeout = 2 * time.Second

// tunnel copies bytes both ways between the caller and the replica after a protocol upgrade, as for a WebSocket.
// It returns once either side closes, both have sent nothing for the lease's timeout, or the router evicts the lease.
// Errors from the two connections are ignored, because any of them just ends the tunnel and no HTTP reply is left to
// report them in.
func (x *exchange) tunnel(response *http.Response) error {
	if upgradeOffer(x.r) == "" || slices.ContainsFunc(response.Header["Upgrade"], carriesRequests.MatchString) {
		return x.fail(x.lease, routing.Failed, errUnaskedUpgrade)
	}
	if x.stopCancelOnEviction != nil {
		x.stopCancelOnEviction() // The tunnel has its own, cleaner way to end.
	}
	caller, buffered, err := x.control.Hijack()
	if err != nil {
		x.lease.End(routing.Cancelled)
		return err
	}
	defer caller.Close()
	// Pauses within a tunnel say nothing about the replica's speed, so the replica is judged by the handshake alone.
	x.lease.ChunkReceived()
	x.lease.Upgraded()
	defer x.lease.End(routing.Answered)

	x.status = response.StatusCode
	x.copyHeader(response)
	header := x.w.Header()
	header["Connection"] = []string{"Upgrade"}
	header["Upgrade"] = response.Header["Upgrade"]
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = buffered.Flush()

	extendDeadlines := func() {
		x.extendReplicaDeadline()
		_ = caller.SetWriteDeadline(time.Now().Add(x.proxy.callerTimeout))
	}
	t := &tunnel{
		lease: x.lease, caller: caller, replica: x.conn,
		toReplica: pipe{from: buffered.Reader, to: x.conn, onBytes: extendDeadlines, onMessage: x.lease.MessageSeen},
		toCaller:  pipe{from: x.conn.reader, to: caller, onBytes: extendDeadlines, onMessage: x.lease.MessageSeen},
	}
	if httpguts.HeaderValuesContainsToken(response.Header["Upgrade"], "websocket") {
		t.toReplica.frames = new(frameScanner)
		t.toCaller.frames = new(frameScanner)
	}
	t.run()
	return nil
}

// tunnel is an upgraded connection between a caller and a replica.
type tunnel struct {
	lease               *routing.Lease
	caller, replica     net.Conn
	toReplica, toCaller pipe
}

// run copies both ways until either direction ends or the lease is evicted. It then closes both connections.
func (t *tunnel) run() {
	callerDone := inBackground(t.toReplica.copy)
	replicaDone := inBackground(t.toCaller.copy)
	select {
	case <-callerDone:
	case <-replicaDone:
	case <-t.lease.Eviction().Done():
		if t.toCaller.frames != nil {
			t.closeWebSocket(callerDone, replicaDone)
		}
	}
	t.cutOff()
	<-callerDone
	<-replicaDone
}

// closeWebSocket tells each end that the other is going away, and waits for at most closeTimeout until both have
// answered. The lease ends with the replica's answer, so that a caller who is not reading does not delay the drain.
func (t *tunnel) closeWebSocket(callerDone, replicaDone <-chan struct{}) {
	defer time.AfterFunc(closeTimeout, t.cutOff).Stop()
	reason := context.Cause(t.lease.Eviction()).Error()
	// Both frames are set before either is sent, so that one end's answer is not passed on to the other end.
	t.toCaller.closeFrame.Store(new(goingAwayFrame(reason, false)))
	t.toReplica.closeFrame.Store(new(goingAwayFrame(reason, true)))
	callerTold := inBackground(t.toCaller.sendClose)
	t.toReplica.sendClose()
	<-replicaDone
	t.lease.End(routing.Answered)
	<-callerTold
	<-callerDone
}

// cutOff closes both connections, which ends every read and write on them.
func (t *tunnel) cutOff() {
	_ = t.caller.Close()
	_ = t.replica.Close()
}

// inBackground runs work in a goroutine, and returns a channel that is closed when the work is done.
func inBackground(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}
