package server

import (
	"container/list"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// connTracker limits the number of open connections. At the limit, the connection that has been idle for longest is
// closed to admit a new one.
type connTracker struct {
	limit int

	mu  sync.Mutex // guards the fields below
	all map[net.Conn]*trackedConn
	// idle lists the connections that have no request under way, the longest idle first.
	idle list.List
}

type trackedConn struct {
	// idleElement is the connection's entry in the idle list, or nil while the connection has a request.
	idleElement *list.Element
	// hijacked says that a handler has taken the connection over, as for a WebSocket.
	hijacked bool
}

// onStateChange is the http.Server's ConnState hook. It refuses a new connection if all connections are busy.
func (c *connTracker) onStateChange(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		if len(c.all) >= c.limit {
			if closed := c.closeLongestIdle(); !closed {
				c.refuse(conn)
				return
			}
		}
		c.all[conn] = &trackedConn{}
	}
	t := c.all[conn]
	if t == nil {
		return
	}
	if t.idleElement != nil {
		c.idle.Remove(t.idleElement)
		t.idleElement = nil
	}
	switch state {
	case http.StateNew, http.StateIdle:
		t.idleElement = c.idle.PushBack(conn)
	case http.StateHijacked:
		t.hijacked = true
	case http.StateClosed:
		delete(c.all, conn)
	}
}

// countUpgraded wraps a handler so that an upgraded connection counts as open until the handler returns. The
// http.Server never reports the end of such a connection.
func (c *connTracker) countUpgraded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header["Upgrade"] != nil {
			defer c.forgetIfHijacked(proxy.ConnOf(r.Context()))
		}
		next.ServeHTTP(w, r)
	})
}

func (c *connTracker) forgetIfHijacked(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.all[conn]; t != nil && t.hijacked {
		delete(c.all, conn)
	}
}

func (c *connTracker) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.all)
}

func (c *connTracker) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.closeLongestIdle() {
		continue
	}
}

// closeLongestIdle returns false if no connection is idle. The caller holds the lock.
func (c *connTracker) closeLongestIdle() bool {
	if c.idle.Len() == 0 {
		return false
	}
	conn := c.idle.Remove(c.idle.Front()).(net.Conn)
	delete(c.all, conn)
	_ = conn.Close() // An error means that the connection is closed already.
	return true
}

// refuse answers 503 and closes the connection. It does not block, because the answer fits in a new socket's buffer.
// Errors are ignored, because they only mean that the client has already gone.
func (c *connTracker) refuse(conn net.Conn) {
	const head = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain\r\n"
	text := fmt.Sprintf("the server is busy with %d connections, which is its limit (--max-connections); try again\n", c.limit)
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(conn, head+"Content-Length: %d\r\n\r\n%s", len(text), text)
	_ = conn.Close()
}
