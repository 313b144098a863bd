package server

import (
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/openfiles"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

const (
	// minIdleToClose is how long a connection must have been idle to be closed for its descriptor. A younger one may
	// have a request that is about to be read.
	minIdleToClose = 500 * time.Millisecond
	// maxAcceptDelay is how long a new connection waits for others to end before it is refused.
	maxAcceptDelay = time.Second
	// guaranteedConns is how many connections without a call a server takes, however few descriptors are free.
	guaranteedConns = 8
)

// fileGate applies a FileBudget to one server.
type fileGate struct {
	budget *FileBudget
	conns  *connTracker
	log    *slog.Logger
	// calls counts this server's open calls.
	calls atomic.Int64
	// warnings spaces out the log's warnings about refusals.
	warnings rate.Sometimes
}

// limitOpenFiles makes the server keep to a budget, unless that is nil.
func (s *Server) limitOpenFiles(budget *FileBudget, log *slog.Logger) {
	if budget == nil {
		return
	}
	gate := &fileGate{budget: budget, conns: s.conns, log: log, warnings: rate.Sometimes{Interval: openfiles.WarnInterval}}
	s.conns.total = &budget.conns
	s.Handler = gate.refuseExcessCalls(s.Handler)
	track := s.ConnState
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew && !gate.awaitRoomForConn() {
			gate.refuse(conn)
			return
		}
		track(conn, state)
	}
}

// awaitRoomForConn reports whether a new connection may stay. Connections may use half of the reserve, since only its
// request tells whether a connection carries a call. Past that, this method holds up the server's accept loop, so that
// the rest of a burst waits in the kernel's backlog while the first calls are refused.
func (g *fileGate) awaitRoomForConn() bool {
	for start := time.Now(); time.Since(start) < maxAcceptDelay; {
		free, limit := g.budget.free()
		if free > reserveOf(limit)/2 || g.conns.count()-int(g.calls.Load()) < guaranteedConns {
			return true
		}
		if closed := g.conns.closeLongIdle(g.refuse); !closed {
			time.Sleep(time.Millisecond)
		}
	}
	return false
}

// refuseExcessCalls wraps a handler so that a call which would eat into the reserve gets a 503.
func (g *fileGate) refuseExcessCalls(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.budget.IsCall(r) {
			next.ServeHTTP(w, r)
			return
		}
		if !g.admitCall() {
			g.recordRefusal()
			// The server reads the rest of a short body before it closes, which must not keep the descriptor for long.
			// Setting the deadline fails only if the connection is closed already.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(minIdleToClose))
			w.Header().Set("Connection", "close")
			if err := refusal.Unavailable("%s", openfiles.Shortage()); openai.Serves(r.URL.Path) {
				openai.RefuseUnread(w, r, err)
			} else {
				proxy.Refuse(w, err)
			}
			return
		}
		defer g.countCalls(-1)
		next.ServeHTTP(w, r)
	})
}

// admitCall counts a new call if there is room for it, or if closing idle connections makes room.
func (g *fileGate) admitCall() bool {
	g.countCalls(1)
	for {
		if free, limit := g.budget.free(); free >= reserveOf(limit) {
			return true
		}
		if closed := g.conns.closeLongIdle(g.refuse); !closed {
			g.countCalls(-1)
			return false
		}
	}
}

func (g *fileGate) countCalls(change int64) {
	g.calls.Add(change)
	g.budget.calls.Add(change)
}

func (g *fileGate) refuse(conn net.Conn) {
	g.recordRefusal()
	refuseConn(conn, openfiles.Shortage())
}

func (g *fileGate) recordRefusal() {
	refused := g.budget.refused.Add(1)
	g.warnings.Do(func() {
		g.log.Warn("calls are refused at the limit of open files; raise it with ulimit -n, or LimitNOFILE in systemd",
			"limit", openfiles.Limit(), "openCalls", g.budget.calls.Load(), "refusedSoFar", refused)
	})
}
