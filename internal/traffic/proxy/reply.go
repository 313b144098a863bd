package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// readHead reads the status line and headers of the replica's final reply, and skips informational (1xx) replies. An
// informational reply lets an upload that waits for "100 Continue" begin.
func (x *exchange) readHead() (*http.Response, error) {
	const maxHeadBytes = 1 << 20
	x.conn.limitReads(maxHeadBytes)
	defer x.conn.removeReadLimit()
	for {
		response, err := http.ReadResponse(x.conn.reader, x.r)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode < http.StatusContinue:
			return nil, fmt.Errorf("%d is no HTTP status", response.StatusCode)
		case response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols:
			return response, nil
		}
		x.gotContinue.Raise()
	}
}

// copyHeader copies the replica's end-to-end headers to the caller's reply, but keeps headers that are already set.
func (x *exchange) copyHeader(response *http.Response) {
	header := x.w.Header()
	for name, values := range response.Header {
		if header[name] == nil && endToEnd(response.Header, name) {
			header[name] = values
		}
	}
	// With this header, a function's script could intercept every request that a browser makes to this origin,
	// including the password of the provider's web page.
	delete(header, "Service-Worker-Allowed")
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // A nil entry keeps Go's server from guessing a type.
	}
}

// relay streams the replica's reply to the caller, chunk by chunk, and ends the lease.
func (x *exchange) relay(response *http.Response) error {
	x.awaitUpload()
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

	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The headers normally go out with the first chunk. If that chunk has not arrived yet, they are sent at once.
	if response.Body != http.NoBody && x.conn.reader.Buffered() == 0 {
		_ = x.control.Flush() // If the caller has gone, the next write fails too.
	}
	// Most replies arrive complete with their headers. Nothing blocks then, so no deadline needs to be extended.
	fullyBuffered := response.ContentLength >= 0 && int64(x.conn.reader.Buffered()) >= response.ContentLength
	counter := tokenCounterFor(response)
	for {
		if !fullyBuffered && x.readRenewal.due(x.lease.SilenceTimeout) {
			x.extendReplicaDeadline()
		}
		n, err := response.Body.Read(buffer[:])
		if x.inspect != nil && (outcomeOf(response) != routing.Answered || !x.inspect(x.lease, buffer[:n])) {
			x.inspect = nil
		}
		if errors.Is(err, io.EOF) {
			if !fullyBuffered {
				x.extendWriteDeadline()
			}
			if tokens, _ := counter.count(buffer[:n]); n > 0 && tokens > 0 {
				x.lease.TokensReceived(tokens)
			}
			x.finish(response, buffer[:n])
			return nil
		}
		if n > 0 {
			if err := x.relayChunk(buffer[:n], counter); err != nil {
				x.lease.End(routing.Cancelled)
				return err
			}
		}
		if err != nil {
			return x.fail(x.lease, routing.Failed, err)
		}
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
	// llama.cpp closes the connection just after an event stream without announcing it, which would lose the next call
	// on that connection.
	if !response.Close && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		x.reuseConn()
	}
	x.lease.End(outcomeOf(response))
	if len(response.Trailer) > 0 {
		// Without a flush, Go's server would give a short reply a Content-Length, which leaves no place for trailers.
		_ = x.control.Flush()
	}
	_, _ = x.w.Write(last)
	for name, values := range response.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
}
