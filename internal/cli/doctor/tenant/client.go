package tenant

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

// replyTimeout is how long a tenant may take to reply, beyond the duration of the work that it was given. It is
// generous because the first reply has to wait for the driver to start.
const replyTimeout = time.Minute

// client sends the doctor's requests to a tenant, whether that is a host process or a container, and reads the replies.
// It is not safe for concurrent use.
type client struct {
	requests io.WriteCloser
	replies  chan Reply
	// exited is closed once the tenant has exited.
	exited <-chan struct{}
	// describeExit returns the tenant's exit status and output. It may be called only after exited is closed.
	describeExit func() string
}

// readReplies passes the tenant's replies to Ask, until the tenant's output ends.
func (c *client) readReplies(output io.Reader) {
	decoder := json.NewDecoder(output)
	for {
		var reply Reply
		if decoder.Decode(&reply) != nil {
			return // Ask reports that the tenant has exited.
		}
		select {
		case c.replies <- reply:
		default: // No request is waiting for this reply.
		}
	}
}

// Ask sends a request and waits for the reply. After an error, the only thing left to do with the tenant is to stop it.
func (c *client) Ask(ctx context.Context, request Request) (Reply, error) {
	// The write fails only if the tenant has exited, which the select below reports.
	_ = json.NewEncoder(c.requests).Encode(request)
	select {
	case reply := <-c.replies:
		return reply, nil
	case <-c.exited:
		return Reply{}, fmt.Errorf("the tenant ended %s", c.describeExit())
	case <-time.After(request.Work + replyTimeout):
		return Reply{}, fmt.Errorf("the tenant has not answered for %s", replyTimeout)
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
}

// Finish closes the tenant's input, so that the tenant exits once its work is done. It reports whether the tenant
// exited within the given time.
func (c *client) Finish(within time.Duration) bool {
	_ = c.requests.Close() // The only likely error is that the input is closed already.
	select {
	case <-c.exited:
		return true
	case <-time.After(within):
		return false
	}
}

// oneLine joins a tenant's output into one line, without the program's name in front.
func oneLine(output string) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(output, "faas-slice:")), " ")
}
