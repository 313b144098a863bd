package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"time"
)

const (
	// maxHeadBytes bounds the status line and headers of one reply.
	maxHeadBytes = 1 << 20
	// interimBurst is how many interim (1xx) replies to a call are passed on at once. After those, one a second is.
	interimBurst = 16
	// A replica is taken to be broken if it sends over floodBurst interim replies, and floodRate more for each second.
	floodBurst, floodRate = 1000, 100
)

var (
	errHeadTooLarge = fmt.Errorf("the headers of its reply are over %d bytes", maxHeadBytes)
	errInterimFlood = errors.New("it sent interim (1xx) replies without end")
)

// readHead reads the status line and headers of the replica's final reply, and passes on the interim (1xx) replies
// before it. Any interim reply lets an upload that waits for "100 Continue" begin.
func (x *exchange) readHead() (*http.Response, error) {
	var first time.Time
	for seen, passed := 0, 0; ; seen++ {
		response, err := x.conn.readResponse(x.r)
		if err != nil || response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
		if seen == 0 {
			first = time.Now()
		}
		seconds := int(time.Since(first).Seconds())
		if seen >= floodBurst+floodRate*seconds {
			return nil, errInterimFlood
		}
		x.gotContinue.Raise()
		// Only the proxy asks a replica for "100 Continue". The provider's own server answers the caller's Expect.
		if response.StatusCode == http.StatusContinue {
			continue
		}
		x.lease.KeepAliveReceived()
		// HTTP/1.0 has no interim replies, so such a caller would take one for the answer.
		if x.r.ProtoAtLeast(1, 1) && passed < interimBurst+seconds {
			passed++
			x.relayInterim(response)
		}
		x.extendReplicaDeadline()
	}
}

// relayInterim passes an interim reply on. If the caller has gone, the server ends the call's context.
func (x *exchange) relayInterim(response *http.Response) {
	start := time.Now()
	// The headers that are set so far belong to the final reply.
	header := x.w.Header()
	final := maps.Clone(header)
	clear(header)
	x.extendWriteDeadline()
	// The server writes its own "100 Continue" from the goroutine that first reads the body, and guards that write only
	// against this one.
	if x.r.Header["Expect"] != nil && x.body.claimContinue() {
		x.w.WriteHeader(http.StatusContinue)
	}
	x.copyHeader(response)
	x.w.WriteHeader(response.StatusCode)
	clear(header)
	maps.Copy(header, final)
	x.lease.ExcludeUploadWait(time.Since(start))
}

// replySource is what a connection's buffered reader reads from. While a head is being read, it bounds the head's size
// and can keep a copy.
type replySource struct {
	socket io.Reader
	// head has the bytes so far of a head that is being copied, and is nil at any other time.
	head []byte
}

func (s *replySource) Read(p []byte) (int, error) {
	if len(s.head) >= maxHeadBytes {
		return 0, errHeadTooLarge
	}
	n, err := s.socket.Read(p)
	if s.head != nil {
		s.head = append(s.head, p[:n]...)
	}
	return n, err
}

// replyReader parses the replies on one connection.
type replyReader struct {
	reader *bufio.Reader
	source replySource
}

func (r *replyReader) readFrom(socket io.Reader) {
	r.source.socket = socket
	r.reader = bufio.NewReader(&r.source)
}

// readResponse reads the head of the next reply. Go's parser deletes a Connection header that has "close", along with
// the names of other headers in it, so that header is read again from the head's own bytes.
func (r *replyReader) readResponse(request *http.Request) (*http.Response, error) {
	if _, err := r.reader.Peek(1); err != nil {
		return nil, err
	}
	// Most heads arrive whole. The parser then reads nothing more, so their bytes stay in the reader's buffer.
	head, _ := r.reader.Peek(r.reader.Buffered()) // Peeking at buffered bytes cannot fail.
	if !bytes.Contains(head, []byte("\r\n\r\n")) {
		r.source.head = bytes.Clone(head)
	}
	response, err := http.ReadResponse(r.reader, request)
	if r.source.head != nil {
		head, r.source.head = r.source.head, nil
	}
	switch {
	case err != nil && len(head) >= maxHeadBytes:
		return nil, errHeadTooLarge
	case err != nil:
		return nil, err
	case response.StatusCode < http.StatusContinue:
		return nil, fmt.Errorf("%d is no HTTP status", response.StatusCode)
	case response.Close && response.Header["Connection"] == nil:
		// These bytes have just been parsed without an error.
		again := textproto.NewReader(bufio.NewReaderSize(bytes.NewReader(head), 256))
		_, _ = again.ReadLine()
		header, _ := again.ReadMIMEHeader()
		response.Header["Connection"] = header["Connection"]
	}
	return response, nil
}
