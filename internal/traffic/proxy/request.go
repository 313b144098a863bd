package proxy

import (
	"errors"
	"io"
	"net"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// send writes the request line and headers to the replica, and starts a goroutine that uploads the body. That goroutine
// ends with the body, or when the connection is closed or the body abandoned.
func (x *exchange) send() error {
	// A body that cannot be kept cannot be sent twice. If the replica may be full, the upload therefore waits
	// for "100 Continue".
	if x.lease.HasInflightLimit && x.body != nil && x.body.mayNotBeKept() {
		x.gotContinue = pause.NewSignal()
	}
	x.writeHead()
	if err := x.conn.writer.Flush(); err != nil || x.body == nil {
		return err
	}
	// A replica may answer while the body is still arriving. Only a test's response recorder cannot do that.
	_ = x.control.EnableFullDuplex()
	x.uploadDone = make(chan error, 1)
	source := x.meter.Edit(x.body.newReader())
	go func() { x.uploadDone <- x.upload(source) }()
	return nil
}

// writeHead buffers the request line and headers. Write errors are ignored, because the buffered writer keeps its first
// error for Flush. Go's server has already validated the headers' names and values.
func (x *exchange) writeHead() {
	r, w := x.r, x.conn.writer
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = w.WriteString(part)
		}
	}
	header := func(name, value string) { write(name, ": ", value, "\r\n") }

	write(r.Method, " ", x.lease.PathPrefix, x.target, " HTTP/1.1\r\n")
	header("Host", x.lease.Address)
	for name, values := range r.Header {
		// Expect is not forwarded, because the provider's own server answers it.
		if endToEnd(r.Header, name) && name != "Expect" && name != "Content-Length" {
			for _, value := range values {
				header(name, value)
			}
		}
	}
	// The forwarding headers of a gateway in front are kept, because the gateway knows the real caller.
	lacks := func(name string) bool { return r.Header[name] == nil || !endToEnd(r.Header, name) }
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil && lacks("X-Forwarded-For") {
		header("X-Forwarded-For", host)
	}
	if lacks("X-Forwarded-Host") {
		header("X-Forwarded-Host", r.Host)
	}
	x.writeOrigin(header)
	if offer := upgradeOffer(r); offer != "" {
		header("Connection", "Upgrade")
		header("Upgrade", offer)
	}
	if x.gotContinue != nil {
		header("Expect", "100-continue")
	}
	if r.ContentLength < 0 {
		header("Transfer-Encoding", "chunked")
	} else if r.Header["Content-Length"] != nil {
		header("Content-Length", strconv.FormatInt(r.ContentLength+x.meter.Growth(), 10))
	}
	write("\r\n")
}

// upload streams the body to the replica, chunk by chunk. Write errors are ignored, because Flush reports them.
func (x *exchange) upload(source io.Reader) error {
	// A wait for the caller that is shorter than this is not worth reporting to the router.
	const shortestReportedWait = time.Millisecond
	if x.gotContinue != nil {
		// The wait is bounded, because not every server answers Expect.
		select {
		case <-x.gotContinue:
		case <-time.After(250 * time.Millisecond):
		}
	}
	var buffers copyBuffer
	defer buffers.release()
	buffer := buffers.next(int(min(x.r.ContentLength, bufferSize)))
	out := io.Writer(x.conn.writer)
	chunked := x.r.ContentLength < 0
	if chunked {
		out = httputil.NewChunkedWriter(out)
	}
	for done := false; !done; {
		start := time.Now()
		n, err := source.Read(buffer)
		done = errors.Is(err, io.EOF)
		if err != nil && !done {
			return err
		}
		if waited := time.Since(start); waited > shortestReportedWait {
			x.lease.ExcludeUploadWait(waited)
		}
		x.extendReplicaDeadline()
		_, _ = out.Write(buffer[:n])
		if done && chunked {
			_ = out.(io.Closer).Close()
			_ = forwardedTrailers(x.r.Header, x.r.Trailer).Write(x.conn.writer)
			_, _ = x.conn.writer.WriteString("\r\n")
		}
		if err := x.conn.writer.Flush(); err != nil {
			return err
		}
		if !done {
			buffer = buffers.next(n)
		}
	}
	return nil
}
