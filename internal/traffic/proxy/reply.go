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

// readHead reads the reply's head, past any that are only informational.
func (x *exchange) readHead() (*http.Response, error) {
	const mostBytes = 1 << 20
	x.conn.allow(mostBytes)
	defer x.conn.allowAll()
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
		x.proceed.Raise()
	}
}

func (x *exchange) copyHeader(response *http.Response) {
	header := x.w.Header()
	for name, values := range response.Header {
		if header[name] == nil && endToEnd(response.Header, name) {
			header[name] = values
		}
	}
	// With it, a function's script could take over all that a browser asks of this origin, the page's password too.
	delete(header, "Service-Worker-Allowed")
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // The server would guess one.
	}
}

// relay passes each piece of the reply on as it comes.
func (x *exchange) relay(response *http.Response) error {
	x.awaitSent()
	x.copyHeader(response)
	if turnedAway(response) {
		x.w.Header().Set("Retry-After", "1")
	}
	x.beginReply()
	x.status = response.StatusCode
	x.w.WriteHeader(x.status)

	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The head goes out with the first piece, unless that has yet to come.
	if response.Body != http.NoBody && x.conn.reader.Buffered() == 0 {
		_ = x.control.Flush()
	}
	// Most replies have come whole with their head, and then nothing is waited for.
	whole := response.ContentLength >= 0 && int64(x.conn.reader.Buffered()) >= response.ContentLength
	for {
		if !whole {
			x.expectProgress()
		}
		n, err := response.Body.Read(buffer[:])
		if errors.Is(err, io.EOF) {
			if !whole {
				x.expectCallerToRead()
			}
			x.finish(response, buffer[:n])
			return nil
		}
		if n > 0 {
			x.lease.Heard()
			x.expectCallerToRead()
			x.body.expectMore()
			_, _ = x.w.Write(buffer[:n])
			if err := x.control.Flush(); err != nil {
				x.lease.End(routing.Cancelled)
				return err
			}
			x.lease.Listening()
		}
		if err != nil {
			return x.fail(x.lease, routing.Failed, err)
		}
	}
}

// finish frees the replica before it writes the last piece, since the caller may then send its next call at once.
func (x *exchange) finish(response *http.Response, last []byte) {
	// llama.cpp closes the connection just after an event stream without saying so, which would lose the next call on it.
	if !response.Close && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		x.keep()
	}
	x.lease.End(outcomeOf(response))
	if len(response.Trailer) > 0 {
		_ = x.control.Flush() // A reply that is written whole gets a length, and then has no place for trailers.
	}
	_, _ = x.w.Write(last)
	for name, values := range response.Trailer {
		x.w.Header()[http.TrailerPrefix+name] = values
	}
}

// tunnel joins the two connections after an upgrade, as for a WebSocket, until either closes or both are silent.
func (x *exchange) tunnel(response *http.Response) error {
	if !wantsUpgrade(x.r) || !x.awaitSent() {
		return x.fail(x.lease, routing.Failed, errors.New("it switched protocols unasked"))
	}
	caller, buffered, err := x.control.Hijack()
	if err != nil {
		x.lease.End(routing.Cancelled)
		return err
	}
	defer caller.Close()
	// Its silences are the two sides' own business, so the replica is judged by the handshake alone.
	x.lease.Heard()
	defer x.lease.End(routing.Answered)

	x.status = response.StatusCode
	x.copyHeader(response)
	header := x.w.Header()
	header["Connection"], header["Upgrade"] = []string{"Upgrade"}, response.Header["Upgrade"]
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	_ = buffered.Flush()

	progress := func() {
		x.expectProgress()
		_ = caller.SetWriteDeadline(time.Now().Add(x.proxy.callerTimeout))
	}
	var up sync.WaitGroup
	up.Go(func() {
		_, _ = io.Copy(progressWriter{x.conn, progress}, buffered.Reader)
		x.conn.close()
	})
	_, _ = io.Copy(progressWriter{caller, progress}, x.conn.reader)
	_ = caller.Close()
	x.conn.close()
	up.Wait()
	return nil
}

type progressWriter struct {
	to       io.Writer
	progress func()
}

func (w progressWriter) Write(p []byte) (int, error) {
	w.progress()
	return w.to.Write(p)
}
