package hub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

// DefaultStallTimeout is how long a server may send nothing before a read fails.
const DefaultStallTimeout = time.Minute

type stallError time.Duration

func (e stallError) Error() string { return fmt.Sprintf("it sent nothing for %v", time.Duration(e)) }

// Open reads length bytes of one of a manifest's files, from offset on. The reader gives exactly those bytes or an error,
// also where the server ignores ranges. It does not compare checksums.
func (c Client) Open(ctx context.Context, m *weights.Manifest, file weights.File, offset, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return http.NoBody, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	b := &body{ctx: ctx, cancel: cancel, timeout: cmp.Or(c.StallTimeout, DefaultStallTimeout), left: length}
	b.stall = time.AfterFunc(b.timeout, func() { cancel(stallError(b.timeout)) })
	defer b.stall.Stop()

	reply, err := c.getRange(ctx, m, file, offset, length) //nolint:bodyclose // The body that is returned closes it.
	if err != nil {
		cancel(nil)
		return nil, err
	}
	b.reply = reply
	first, size := extentOf(reply)
	b.skip = offset - first
	switch isOtherSize := size >= 0 && size != file.Size; {
	case first < 0 || first > offset:
		err = badGateway("%s answered with another range of %s than was asked for", reply.Request.URL.Host, file.Path)
	case m.Repo == "" && (isOtherSize || file.Checksum == "" && hasChanged(reply.Header, m.Version)):
		err = errChanged
	case isOtherSize:
		err = badGateway("%s has %d bytes for %s, where the hub listed %d; check the mirror or the proxy that is in between",
			reply.Request.URL.Host, size, file.Path, file.Size)
	default:
		return b, nil
	}
	return nil, cmp.Or(err, b.Close())
}

var errChanged = refusal.Invalid("the file at its URL has changed since the deploy; deploy the function again, to take the new one")

// getRange returns a reply with status 200 or 206.
func (c Client) getRange(ctx context.Context, m *weights.Manifest, file weights.File, offset, length int64) (*http.Response, error) {
	header := http.Header{}
	if length < file.Size {
		header = rangeHeader(offset, length)
		if m.Version != "" && file.Checksum == "" {
			header.Set("If-Range", m.Version) // A checksum, where there is one, tells more than a version does.
		}
	}
	address := m.URL
	if m.Repo == "" {
		c = Client{}
	} else {
		address = fileURL(m, file)
		if hub, err := url.Parse(m.Endpoint); err != nil || !c.isOwn(hub) {
			c = Client{Endpoint: m.Endpoint} // The token is another hub's.
		}
		if err := c.check(); err != nil {
			return nil, err
		}
	}
	reply, err := c.get(ctx, address, header)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusPartialContent {
		return reply, nil
	}
	defer discard(reply)
	switch {
	case m.Repo != "":
		return nil, c.explain(reply, subject{repo: m.Repo, revision: m.Commit, file: file.Path})
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil, errChanged
	}
	return nil, explainURL(reply)
}

func fileURL(m *weights.Manifest, file weights.File) string {
	segments := strings.Split(m.Repo+"/resolve/"+m.Commit+"/"+file.Path, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return m.Endpoint + "/" + strings.Join(segments, "/")
}

func rangeHeader(offset, length int64) http.Header {
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)}}
}

// extentOf returns the offset of a reply's first byte, and the size of the whole file. Each is negative where it is not known.
func extentOf(reply *http.Response) (first, size int64) {
	if reply.StatusCode != http.StatusPartialContent {
		return 0, reply.ContentLength
	}
	var last int64
	first, size = -1, -1
	// What cannot be read stays unknown, as the size does in "bytes 0-3/*".
	_, _ = fmt.Sscanf(reply.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &size)
	return first, size
}

// body is a range of a file, which is read from a reply.
type body struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	reply  *http.Response
	// stall runs only while a read waits for the server, so a slow disk is not taken for a stalled server.
	stall   *time.Timer
	timeout time.Duration
	// skip counts the bytes that the reply has before the range, and left those of the range that are still to come.
	skip, left int64
}

func (b *body) Read(into []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	for b.skip > 0 && len(into) > 0 {
		n, err := b.readReply(into[:min(int64(len(into)), b.skip)])
		b.skip -= int64(n)
		if err != nil {
			return 0, b.failure(err)
		}
	}
	n, err := b.readReply(into[:min(int64(len(into)), b.left)])
	b.left -= int64(n)
	if err != nil && b.left > 0 {
		return n, b.failure(err)
	}
	return n, nil
}

func (b *body) readReply(into []byte) (int, error) {
	b.stall.Reset(b.timeout)
	defer b.stall.Stop()
	return b.reply.Body.Read(into)
}

func (b *body) failure(err error) error { return unreachable(b.ctx, b.reply.Request.URL.Host, err) }

func (b *body) Close() error {
	discard(b.reply)
	b.cancel(nil)
	return nil
}
