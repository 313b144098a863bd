package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// hopByHop is the set of headers that a proxy does not forward, because they concern one connection or the framing of a
// body on that connection.
var hopByHop = map[string]bool{
	"Connection": true, "Keep-Alive": true, "Proxy-Connection": true, "Proxy-Authenticate": true,
	"Proxy-Authorization": true, "Te": true, "Trailer": true, "Transfer-Encoding": true, "Upgrade": true,
}

// endToEnd reports whether the named header is forwarded.
func endToEnd(header http.Header, name string) bool {
	return !hopByHop[name] && !httpguts.HeaderValuesContainsToken(header["Connection"], name)
}

// offersUpgrade reports whether the caller asks for another protocol, and the replica is to hear of that.
//
// Over HTTP/2 or TLS, a caller could send further requests whose paths the router never sees. Where paths matter, such
// an offer is left out, and the call goes on in HTTP/1.1.
func (x *exchange) offersUpgrade() bool {
	header := x.r.Header
	if header["Upgrade"] == nil || !httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade") {
		return false
	}
	pathsMatter := x.lease.HidesPaths || x.lease.Passive
	return !pathsMatter || !slices.ContainsFunc(header["Upgrade"], carriesRequests.MatchString)
}

// carriesRequests matches an Upgrade header that names a protocol for further HTTP requests.
var carriesRequests = regexp.MustCompile(`(?i)\b(h2c?|http|tls|spdy)\b`)

// send writes the request line and headers to the replica, and starts a goroutine that uploads the body. That goroutine
// ends with the body, or when the connection is closed or the body abandoned.
func (x *exchange) send() error {
	// A body that is too large to buffer cannot be sent twice. If the replica may be full, the upload therefore waits
	// for "100 Continue".
	if x.lease.HasInflightLimit && x.r.ContentLength > replayLimit {
		x.gotContinue = pause.NewSignal()
	}
	x.writeHead()
	if err := x.conn.writer.Flush(); err != nil || x.body == nil {
		return err
	}
	// A replica may answer while the body is still arriving. Only a test's response recorder cannot do that.
	_ = x.control.EnableFullDuplex()
	x.uploadDone = make(chan error, 1)
	source := x.body.newReader()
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
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil && r.Header["X-Forwarded-For"] == nil {
		header("X-Forwarded-For", host)
	}
	if r.Header["X-Forwarded-Host"] == nil {
		header("X-Forwarded-Host", r.Host)
	}
	if x.offersUpgrade() {
		header("Connection", "Upgrade")
		header("Upgrade", strings.Join(r.Header["Upgrade"], ", "))
	}
	if x.gotContinue != nil {
		header("Expect", "100-continue")
	}
	if r.ContentLength < 0 {
		header("Transfer-Encoding", "chunked")
	} else if r.Header["Content-Length"] != nil {
		header("Content-Length", strconv.FormatInt(r.ContentLength, 10))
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
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	out := io.Writer(x.conn.writer)
	chunked := x.r.ContentLength < 0
	if chunked {
		out = httputil.NewChunkedWriter(out)
	}
	for done := false; !done; {
		start := time.Now()
		n, err := source.Read(buffer[:])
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
			_ = x.r.Trailer.Write(x.conn.writer)
			_, _ = x.conn.writer.WriteString("\r\n")
		}
		if err := x.conn.writer.Flush(); err != nil {
			return err
		}
	}
	return nil
}
