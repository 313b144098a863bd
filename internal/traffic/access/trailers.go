package access

import (
	"errors"
	"io"
	"net/http"
)

// withoutKeysInTrailers returns a request whose trailers lose our keys as they arrive. A key there comes too late to count, but
// must not reach the function.
func (c *Control) withoutKeysInTrailers(r *http.Request) *http.Request {
	if r.ContentLength >= 0 {
		return r // Only a body of unknown length can have trailers.
	}
	// Go's server adds the trailers to the original request's map, which the copy must therefore share.
	if r.Trailer == nil {
		r.Trailer = http.Header{}
	}
	// The server looks at the original request's body once the handler has returned, so only a copy may get another.
	filtered := r.WithContext(r.Context())
	filtered.Body = &watchedBody{ReadCloser: r.Body, atEnd: func() { c.takeKeys(r.Trailer) }}
	return filtered
}

// watchedBody calls atEnd once, before its reader learns that the body has ended.
type watchedBody struct {
	io.ReadCloser
	atEnd func()
	ended bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) && !b.ended {
		b.ended = true
		b.atEnd()
	}
	return n, err
}
