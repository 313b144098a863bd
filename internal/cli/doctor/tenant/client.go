package tenant

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

// patience is how long a tenant may take beyond the work that it was given. Its first answer waits for the driver to start.
const patience = time.Minute

// client is the doctor's side of the talk with a tenant, wherever that runs. It is for one goroutine.
type client struct {
	requests io.WriteCloser
	replies  chan Reply
	// exited is closed once the tenant has ended, and only then may ending be called, which says how.
	exited <-chan struct{}
	ending func() string
}

// readReplies returns when the tenant's output ends.
func (c *client) readReplies(output io.Reader) {
	decoder := json.NewDecoder(output)
	for {
		var reply Reply
		if decoder.Decode(&reply) != nil {
			return // Ask tells of the tenant's end.
		}
		select {
		case c.replies <- reply:
		default: // Nobody asked for it.
		}
	}
}

// Ask gives the tenant's reply. After an error the tenant can only be stopped.
func (c *client) Ask(ctx context.Context, request Request) (Reply, error) {
	_ = json.NewEncoder(c.requests).Encode(request) // It fails where the tenant has ended, which is told below.
	select {
	case reply := <-c.replies:
		return reply, nil
	case <-c.exited:
		return Reply{}, fmt.Errorf("the tenant ended %s", c.ending())
	case <-time.After(request.Work + patience):
		return Reply{}, fmt.Errorf("the tenant has not answered for %s", patience)
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}

// Finish lets the tenant end by itself once its work is done, and tells whether it has in that time.
func (c *client) Finish(within time.Duration) bool {
	_ = c.requests.Close() // It may be closed already.
	select {
	case <-c.exited:
		return true
	case <-time.After(within):
		return false
	}
}

// lastWords puts what a tenant printed on one line.
func lastWords(output string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(output, "faas-slice:")), " ")
}
