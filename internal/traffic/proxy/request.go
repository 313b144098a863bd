package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// hopByHop are the headers that concern one connection, and those that frame a body on it.
var hopByHop = map[string]bool{
	"Connection": true, "Keep-Alive": true, "Proxy-Connection": true, "Proxy-Authenticate": true, "Proxy-Authorization": true,
	"Te": true, "Trailer": true, "Transfer-Encoding": true, "Upgrade": true,
}

// endToEnd tells whether a header is passed on.
func endToEnd(header http.Header, name string) bool {
	return !hopByHop[name] && !httpguts.HeaderValuesContainsToken(header["Connection"], name)
}

func wantsUpgrade(r *http.Request) bool {
	return httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade") && r.Header["Upgrade"] != nil
}

// send writes the request's head, and starts the upload of its body.
func (x *exchange) send() error {
	// A body that is too large to send twice is held back until a replica that may be full has asked for it.
	if x.lease.Limited && x.r.ContentLength > replayLimit {
		x.proceed = pause.NewSignal()
	}
	x.writeHead()
	if err := x.conn.writer.Flush(); err != nil || x.body == nil {
		return err
	}
	// A replica may answer while the body is still arriving.
	_ = x.control.EnableFullDuplex()
	x.sent = make(chan error, 1)
	source := x.body.reader()
	go func() { x.sent <- x.upload(source) }()
	return nil
}

// writeHead fills a buffered writer, which keeps its first error for Flush. The server has checked the names and values.
func (x *exchange) writeHead() {
	r, w := x.r, x.conn.writer
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = w.WriteString(part)
		}
	}
	header := func(name, value string) { write(name, ": ", value, "\r\n") }

	write(r.Method, " ", x.target, " HTTP/1.1\r\n")
	header("Host", x.lease.Address)
	for name, values := range r.Header {
		// Our own server answers Expect.
		if endToEnd(r.Header, name) && name != "Expect" && name != "Content-Length" {
			for _, value := range values {
				header(name, value)
			}
		}
	}
	// A gateway in front of us knows the caller better than we do.
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil && r.Header["X-Forwarded-For"] == nil {
		header("X-Forwarded-For", host)
	}
	if r.Header["X-Forwarded-Host"] == nil {
		header("X-Forwarded-Host", r.Host)
	}
	if wantsUpgrade(r) {
		header("Connection", "Upgrade")
		header("Upgrade", strings.Join(r.Header["Upgrade"], ", "))
	}
	if x.proceed != nil {
		header("Expect", "100-continue")
	}
	if r.ContentLength < 0 {
		header("Transfer-Encoding", "chunked")
	} else if r.Header["Content-Length"] != nil {
		header("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	}
	write("\r\n")
}

// upload passes each piece of the body on as it comes.
func (x *exchange) upload(source io.Reader) error {
	// Waiting less than this for a piece is not worth telling the router.
	const noticeable = time.Millisecond
	if x.proceed != nil {
		// Not every server answers Expect.
		select {
		case <-x.proceed:
		case <-time.After(250 * time.Millisecond):
		}
	}
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	out, chunked := io.Writer(x.conn.writer), x.r.ContentLength < 0
	if chunked {
		out = httputil.NewChunkedWriter(out)
	}
	for done := false; !done; {
		start := time.Now()
		n, err := source.Read(buffer[:])
		if done = errors.Is(err, io.EOF); err != nil && !done {
			return err
		}
		if waited := time.Since(start); waited > noticeable {
			x.lease.Excuse(waited)
		}
		x.expectProgress()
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
