package server

import (
	"container/list"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// connTracker limits the number of open connections. At the limit, the connection that has been idle for longest is
// closed to admit a new one.
type connTracker struct {
	limit int
	// total, if set, counts the connections of all the process's servers.
	total *atomic.Int64

	mu  sync.Mutex // guards the fields below
	all map[net.Conn]*trackedConn
	// idle lists the connections that have no request under way, the longest idle first.
	idle list.List
}

type trackedConn struct {
	// idleElement is the connection's entry in the idle list, or nil while the connection has a request.
	idleElement *list.Element
	idleSince   time.Time
	// unused says that the connection has had no request yet.
	unused bool
	// hijacked says that a handler has taken the connection over, as for a WebSocket.
	hijacked bool
}

// onStateChange is the http.Server's ConnState hook. It refuses a new connection if all connections are busy.
func (c *connTracker) onStateChange(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		c.awaitFirstRequests()
		if len(c.all) >= c.limit {
			reason := fmt.Sprintf("the server is busy with %d connections, which is its limit (--max-connections); try again", c.limit)
			if closed := c.closeLongestIdle(func(idle net.Conn) { refuseConn(idle, reason) }); !closed {
				refuseConn(conn, reason)
				return
			}
		}
		c.all[conn] = &trackedConn{}
		c.addToTotal(1)
	}
	t := c.all[conn]
	if t == nil {
		if state == http.StateActive {
			panic(http.ErrAbortHandler) // The request came just as its connection was closed, and must not run unanswered.
		}
		return
	}
	if t.idleElement != nil {
		c.idle.Remove(t.idleElement)
		t.idleElement = nil
	}
	t.unused = state == http.StateNew
	switch state {
	case http.StateNew, http.StateIdle:
		t.idleElement, t.idleSince = c.idle.PushBack(conn), time.Now()
	case http.StateHijacked:
		t.hijacked = true
	case http.StateClosed:
		c.forget(conn)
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
		c.forget(conn)
	}
}

// forget stops tracking a connection that is tracked. The caller holds the lock.
func (c *connTracker) forget(conn net.Conn) {
	delete(c.all, conn)
	c.addToTotal(-1)
}

func (c *connTracker) addToTotal(change int64) {
	if c.total != nil {
		c.total.Add(change)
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
	for c.closeLongestIdle(func(net.Conn) {}) {
		continue
	}
}

// closeLongIdle is closeLongestIdle for a connection that has been idle for long enough.
func (c *connTracker) closeLongIdle(refuse func(net.Conn)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle.Len() == 0 || c.requestMayBeComing(c.idle.Front().Value.(net.Conn)) {
		return false
	}
	return c.closeLongestIdle(refuse)
}

// requestMayBeComing reports whether an idle connection is too young to be closed. Under TLS a first request takes longer to come, and
// a caller that is closed during its handshake cannot be told why. The caller holds the lock.
func (c *connTracker) requestMayBeComing(conn net.Conn) bool {
	t, least := c.all[conn], minIdleToClose
	if _, isTLS := conn.(*tlsConn); isTLS && t.unused {
		least = hurriedHandshake
	}
	return time.Since(t.idleSince) < least
}

// awaitFirstRequests holds up the accept loop at the limit, while the connection that would be closed has only just been
// made. In a burst, new connections would otherwise close each other before their requests were read, and none of their
// callers would be told why. The caller holds the lock, which is released meanwhile.
func (c *connTracker) awaitFirstRequests() {
	for len(c.all) >= c.limit && c.idle.Len() > 0 {
		if conn := c.idle.Front().Value.(net.Conn); !c.all[conn].unused || !c.requestMayBeComing(conn) {
			return
		}
		c.mu.Unlock()
		time.Sleep(time.Millisecond)
		c.mu.Lock()
	}
}

// closeLongestIdle returns false if no connection is idle. It first gives a connection that has had no request to refuse,
// because a client tries again by itself only when a connection that it has used before is closed. The caller holds the lock.
func (c *connTracker) closeLongestIdle(refuse func(net.Conn)) bool {
	if c.idle.Len() == 0 {
		return false
	}
	conn := c.idle.Remove(c.idle.Front()).(net.Conn)
	if c.all[conn].unused {
		refuse(conn)
	}
	c.forget(conn)
	_ = conn.Close() // An error means that the connection is closed already.
	return true
}

// refuseConn answers 503 and closes the connection. It does not block, as the answer fits in a new socket's buffer.
// Errors are ignored, because they only mean that the client has already gone.
func refuseConn(conn net.Conn, reason string) {
	if secure, ok := conn.(*tlsConn); ok {
		secure.refuse(reason)
		return
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	writeRefusal(conn, http.StatusServiceUnavailable, reason)
	_ = conn.Close()
}

// writeRefusal writes a whole reply to a connection that is about to be closed.
func writeRefusal(conn io.Writer, status int, reason string) {
	const format = "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s\n"
	_, _ = fmt.Fprintf(conn, format, status, http.StatusText(status), len(reason)+1, reason) // The client may have gone.
}
