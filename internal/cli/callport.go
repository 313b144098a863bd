package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// callPort is the second port of "faas-slice local", on which replicas in containers call other functions. It serves
// none of the API's other routes. It stays open until the replicas have exited, since a replica that is draining may
// still make calls of its own.
type callPort struct {
	// listener receives the listener that the provider opens when it starts its first container. The channel is
	// buffered, because that may happen before serve is called.
	listener        chan net.Listener
	noMoreListeners sync.Once
	stop            context.CancelFunc
	serving         sync.WaitGroup
}

func newCallPort() *callPort { return &callPort{listener: make(chan net.Listener, 1), stop: func() {}} }

// open hands over the listener to serve on. It must be called at most once.
func (c *callPort) open(listener net.Listener) { c.listener <- listener }

// serve starts a goroutine that waits for the listener and then answers calls on it, until close is called.
func (c *callPort) serve(api http.Handler, limits server.Limits, log *slog.Logger) *server.Server {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	calls := server.New(ctx, callsOnly(api), limits, log)
	context.AfterFunc(ctx, func() { _ = calls.Close() }) // The replicas have exited, so an error affects nobody.
	c.serving.Go(func() {
		listener, opened := <-c.listener
		if !opened {
			return
		}
		if err := calls.ServeMovable(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			log.Error("containers can no longer call functions", "error", err)
		}
	})
	return calls
}

// awaitLastAccept returns once the listener has been closed, or at once if there is none. Open must not be called afterwards.
func (c *callPort) awaitLastAccept() {
	c.noMoreListeners.Do(func() { close(c.listener) })
	c.serving.Wait()
}

func (c *callPort) close() {
	c.stop()
	c.awaitLastAccept()
}

// callsOnly passes function calls on to api, and answers every other path with 404.
func callsOnly(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/function/") || openai.Serves(r.URL.Path) {
			api.ServeHTTP(w, r)
			return
		}
		proxy.Refuse(w, refusal.NotFound("this address takes only calls, at /function/NAME and /v1"))
	})
}
