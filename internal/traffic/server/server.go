// Package server is the provider's HTTP server. It keeps slow and idle clients from using up its connections, and
// drains open calls when the provider stops.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// Limits bound the resources that clients can tie up.
type Limits struct {
	// Connections is how many connections may be open at once.
	Connections int
	// ClientTimeout is how long a client may go without sending any of its request, or without reading any of its reply.
	ClientTimeout time.Duration
	// HeadMemory is how many bytes the large heads of all requests may take together.
	HeadMemory int64
	// Files, if set, keeps calls within the limit of open files.
	Files *FileBudget
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits {
	return Limits{Connections: 10000, ClientTimeout: time.Minute, HeadMemory: memory.DefaultHeads}
}

// Server is an HTTP server that can be drained.
type Server struct {
	*http.Server
	conns *connTracker
	log   *slog.Logger
	// hasTLS is set once ServeOverTLS has been called.
	hasTLS atomic.Bool
	// limitHeads wraps a listener so that its connections keep to Limits.HeadMemory.
	limitHeads func(net.Listener) net.Listener
	// draining is set once Drain has begun.
	draining atomic.Bool
	// acceptPaused is held during PauseAccepting.
	acceptPaused sync.RWMutex
	// pass is what PassConnections was given, or nil.
	pass atomic.Pointer[PassFunc]
}

// New returns a server for the handler. When the context ends, all calls that are still open are cut off, WebSockets
// included.
func New(ctx context.Context, handler http.Handler, limits Limits, log *slog.Logger) *Server {
	conns := &connTracker{limit: limits.Connections, all: map[net.Conn]*trackedConn{}}
	s := &Server{conns: conns, log: log}
	handler = conns.countUpgraded(handler)
	s.Server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.draining.Load() && r.Header["Upgrade"] == nil {
				w.Header().Set("Connection", "close")
			}
			if s.hasTLS.Load() {
				markIfTLS(r)
			}
			handler.ServeHTTP(w, r)
		}),
		MaxHeaderBytes: 64 << 10,
		// The proxy and the log stream extend these deadlines while a call makes progress.
		ReadHeaderTimeout: min(10*time.Second, limits.ClientTimeout),
		ReadTimeout:       limits.ClientTimeout, WriteTimeout: limits.ClientTimeout,
		// This timeout is longer than Go's client keeps an idle connection, so that an OpenFaaS gateway closes first.
		IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: proxy.ConnContext,
		ConnState: func(conn net.Conn, state http.ConnState) {
			trackIdleness(conn, state)
			conns.onStateChange(conn, state)
		},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	// Shutdown would wait five seconds for a connection that has sent nothing, such as a browser's spare one.
	s.RegisterOnShutdown(conns.closeIdle)
	s.limitOpenFiles(limits.Files, log)
	s.limitHeads = memory.LimitHeads(s.Server, limits.HeadMemory, refuseConn)
	return s
}

// Serve answers requests on a listener, within the server's limits.
func (s *Server) Serve(listener net.Listener) error { return s.Server.Serve(s.limitHeads(listener)) }

// Drain returns once all open calls have ended, WebSockets included, or once the context has ended.
//
// During gracePeriod the server still accepts calls, and closes each connection after its reply. A load balancer needs
// that time to notice the shutdown, and a call that is sent just as its idle connection closes would be lost.
func (s *Server) Drain(ctx context.Context, gracePeriod time.Duration) error {
	s.draining.Store(true)
	pause.For(ctx, gracePeriod)
	if s.Shutdown(ctx) != nil {
		return s.Close()
	}
	s.AwaitNoConnections(ctx)
	return nil
}

// CloseWhenIdle closes the connections that have no request under way, and each other one after its reply.
func (s *Server) CloseWhenIdle() {
	s.SetKeepAlivesEnabled(false)
	s.conns.closeIdle()
}

// AwaitNoConnections returns once the server has no connection left, WebSockets included, or once the context has ended.
func (s *Server) AwaitNoConnections(ctx context.Context) {
	for s.conns.count() > 0 && pause.For(ctx, 50*time.Millisecond) {
		continue
	}
}
