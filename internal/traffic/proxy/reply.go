package proxy

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// relay streams the replica's reply to the caller, chunk by chunk, and ends the lease.
func (x *exchange) relay(response *http.Response) error {
	x.awaitUpload()
	x.body.endReplay()
	metered := x.meter.Reply(response)
	x.copyHeader(response)
	if refusedAsFull(response) {
		x.w.Header().Set("Retry-After", "1")
	}
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		x.lease.TurnedAway()
	}
	x.beginReply()
	x.status = response.StatusCode
	x.w.WriteHeader(x.status)

	var buffers copyBuffer
	defer buffers.release()
	buffer := buffers.next(x.conn.reader.Buffered())
	// The headers normally go out with the first chunk. If that chunk has not arrived yet, they are sent at once.
	if response.Body != http.NoBody && x.conn.reader.Buffered() == 0 {
		_ = x.control.Flush() // If the caller has gone, the next write fails too.
	}
	// Most replies arrive complete with their headers. Nothing blocks then, so no deadline needs to be extended.
	fullyBuffered := response.ContentLength >= 0 && int64(x.conn.reader.Buffered()) >= response.ContentLength
	if !fullyBuffered {
		x.relayBegan = time.Now()
	}
	counter := tokenCounterFor(response)
	for {
		if !fullyBuffered && x.readRenewal.due(x.lease.SilenceTimeout) {
			x.extendReplicaDeadline()
		}
		n, err := response.Body.Read(buffer)
		if x.inspect != nil && (outcomeOf(response) != routing.Answered || !x.inspect(x.lease, buffer[:n])) {
			x.inspect = nil
		}
		chunk := buffer[:n]
		if metered {
			chunk = x.meter.Pass(chunk, err != nil)
		}
		if errors.Is(err, io.EOF) {
			if !fullyBuffered {
				x.extendWriteDeadline()
			}
			if tokens, _ := counter.count(chunk); len(chunk) > 0 && tokens > 0 {
				x.lease.TokensReceived(tokens)
			}
			x.finish(response, chunk)
			return nil
		}
		if n > 0 || len(chunk) > 0 {
			if err := x.relayChunk(chunk, counter); err != nil {
				x.lease.End(routing.Cancelled)
				return err
			}
		}
		if err != nil {
			return x.fail(x.lease, routing.Failed, err)
		}
		buffer = buffers.next(n)
	}
}

// relayChunk reports a chunk to the router, and passes it on. The time that the caller takes to accept the chunk does
// not count against the replica.
func (x *exchange) relayChunk(chunk []byte, counter tokenCounter) error {
	tokens, isFiller := counter.count(chunk)
	if isFiller {
		// The replica's clock runs on, because the caller is still waiting for a token.
		x.lease.KeepAliveReceived()
		start := time.Now()
		err := x.writeChunk(chunk)
		x.lease.ExcludeUploadWait(time.Since(start))
		return err
	}
	x.lease.TokensReceived(tokens)
	if err := x.writeChunk(chunk); err != nil {
		return err
	}
	x.lease.AwaitNextChunk()
	return nil
}

func (x *exchange) writeChunk(chunk []byte) error {
	if x.writeRenewal.due(x.proxy.callerTimeout) {
		x.extendWriteDeadline()
	}
	x.body.extendDeadline()
	_, _ = x.w.Write(chunk) // Flush reports the error.
	return x.control.Flush()
}

// finish ends the lease before it writes the last chunk, because the caller may send its next call as soon as it has
// that chunk. Write errors are ignored: the replica has answered, and a caller that has gone cannot be told.
func (x *exchange) finish(response *http.Response, last []byte) {
	if x.mayReuseConn(response) {
		x.reuseConn()
	}
	x.lease.End(outcomeOf(response))
	trailer := forwardedTrailers(response.Header, response.Trailer)
	if len(trailer) > 0 {
		// Without a flush, Go's server would give a short reply a Content-Length, which leaves no place for trailers.
		_ = x.control.Flush()
	}
	_, _ = x.w.Write(last)
	for name, values := range trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
}
