// Package server is the provider's HTTP server. It keeps slow and idle clients from using it up.
// It may import proxy, and no back end.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/pause"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// Limits bound what clients hold.
type Limits struct {
	Connections int
	// Stall is how long a client may send nothing of a request, or take nothing of a reply.
	Stall time.Duration
}

// DefaultLimits are the defaults of the flags that set Limits.
func DefaultLimits() Limits { return Limits{Connections: 10000, Stall: time.Minute} }

// Server is an HTTP server that can be drained.
type Server struct {
	*http.Server
	conns   *connections
	leaving atomic.Bool
}

// New makes a server. Ending the context cuts off the calls that are still open, WebSockets too.
func New(ctx context.Context, handler http.Handler, limits Limits, log *slog.Logger) *Server {
	conns := &connections{limit: limits.Connections, all: map[net.Conn]*tracked{}}
	s := &Server{conns: conns}
	handler = conns.countUpgraded(handler)
	s.Server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.leaving.Load() && r.Header["Upgrade"] == nil {
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		}),
		MaxHeaderBytes: 64 << 10,
		// The proxy and the log stream move the deadlines on as a call makes progress.
		ReadHeaderTimeout: min(10*time.Second, limits.Stall), ReadTimeout: limits.Stall, WriteTimeout: limits.Stall,
		// Longer than Go's client keeps an idle connection, so that the gateway closes first.
		IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: proxy.ConnContext,
		ConnState:   conns.note,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	// Shutdown would wait five seconds for a connection that has sent nothing, such as a browser's spare one.
	s.RegisterOnShutdown(conns.closeIdle)
	return s
}

// Drain returns once all open calls have ended, WebSockets too, or the context has. For the first part of that time it
// still takes calls, and closes each connection after its answer: a load balancer takes a moment to notice,
// and a call that crosses the closing of an idle connection is lost.
func (s *Server) Drain(ctx context.Context, notice time.Duration) error {
	s.leaving.Store(true)
	pause.For(ctx, notice)
	if s.Shutdown(ctx) != nil {
		return s.Close()
	}
	for s.conns.count() > 0 && pause.For(ctx, 50*time.Millisecond) {
		continue
	}
	return nil
}
