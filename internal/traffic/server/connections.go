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

// connections bounds the open connections. At the limit, the one that has gone longest without a request makes way.
type connections struct {
	limit int

	mu  sync.Mutex // guards both below
	all map[net.Conn]*tracked
	// idle holds those with no request under way, the longest first.
	idle list.List
}

type tracked struct {
	// place is where it stands in idle, or nil while it has a request.
	place    *list.Element
	hijacked bool
}

func (c *connections) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		if len(c.all) >= c.limit && !c.closeLongestIdle() {
			c.refuse(conn)
			return
		}
		c.all[conn] = &tracked{}
	}
	t := c.all[conn]
	if t == nil {
		return
	}
	if t.place != nil {
		c.idle.Remove(t.place)
		t.place = nil
	}
	switch state {
	case http.StateNew, http.StateIdle:
		t.place = c.idle.PushBack(conn)
	case http.StateHijacked:
		t.hijacked = true
	case http.StateClosed:
		delete(c.all, conn)
	}
}

// countUpgraded keeps a connection that was upgraded, whose end the server never reports, counted until its handler returns.
func (c *connections) countUpgraded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header["Upgrade"] != nil {
			defer c.forgetIfHijacked(proxy.ConnOf(r.Context()))
		}
		next.ServeHTTP(w, r)
	})
}

func (c *connections) forgetIfHijacked(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.all[conn]; t != nil && t.hijacked {
		delete(c.all, conn)
	}
}

func (c *connections) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.all)
}

func (c *connections) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.closeLongestIdle() {
		continue
	}
}

func (c *connections) closeLongestIdle() bool {
	if c.idle.Len() == 0 {
		return false
	}
	conn := c.idle.Remove(c.idle.Front()).(net.Conn)
	delete(c.all, conn)
	_ = conn.Close()
	return true
}

// refuse does not block: the answer fits in a new socket's buffer.
func (c *connections) refuse(conn net.Conn) {
	text := fmt.Sprintf("the server is busy with %d connections, which is its limit (--max-connections); try again\n", c.limit)
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s",
		len(text), text)
	_ = conn.Close()
}
