package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// tunnel copies bytes both ways between the caller and the replica after a protocol upgrade, as for a WebSocket.
// It returns once either side closes, or both have been silent for the lease's timeout. Errors from the two
// connections are ignored, because any of them just ends the tunnel and no HTTP reply is left to report them in.
func (x *exchange) tunnel(response *http.Response) error {
	if !wantsUpgrade(x.r) || !x.awaitUpload() {
		return x.fail(x.lease, routing.Failed, errors.New("it switched protocols unasked"))
	}
	caller, buffered, err := x.control.Hijack()
	if err != nil {
		x.lease.End(routing.Cancelled)
		return err
	}
	defer caller.Close()
	// Pauses within a tunnel say nothing about the replica's speed, so the replica is judged by the handshake alone.
	x.lease.ChunkReceived()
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
	var toReplica sync.WaitGroup
	toReplica.Go(func() {
		_, _ = io.Copy(progressWriter{x.conn, extendDeadlines}, buffered.Reader)
		x.conn.close()
	})
	_, _ = io.Copy(progressWriter{caller, extendDeadlines}, x.conn.reader)
	_ = caller.Close()
	x.conn.close()
	toReplica.Wait()
	return nil
}

// progressWriter calls onProgress before each write.
type progressWriter struct {
	to         io.Writer
	onProgress func()
}

func (w progressWriter) Write(p []byte) (int, error) {
	w.onProgress()
	return w.to.Write(p)
}
