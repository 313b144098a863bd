package openai

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// ReadIfSmall reads the body of a call that has come by another route, as /v1 would. A body over the limit is not refused: whole
// is false then, and r.Body still gives all of it. The buffer must be released, even with an error.
func (c Config) ReadIfSmall(
	w http.ResponseWriter, r *http.Request, clientTimeout time.Duration,
) (buffer *memory.Buffer, whole bool, err error) {
	if r.ContentLength == 0 || r.ContentLength > c.Limits.Body {
		return nil, false, nil
	}
	bodies := bodyBuffers{maxBody: c.Limits.Body, budget: c.Bodies, clientTimeout: clientTimeout}
	buffer, err = bodies.read(w, r)
	if err == nil || refusal.Status(err) != http.StatusRequestEntityTooLarge {
		return buffer, err == nil, err
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(buffer.Bytes), r.Body), r.Body}
	return buffer, false, nil
}
