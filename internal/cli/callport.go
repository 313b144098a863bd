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
	listener chan net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

func newCallPort() *callPort { return &callPort{listener: make(chan net.Listener, 1), stop: func() {}} }

// open hands over the listener to serve on. It must be called at most once.
func (c *callPort) open(listener net.Listener) { c.listener <- listener }

// serve starts a goroutine that waits for the listener and then answers calls on it, until close is called.
func (c *callPort) serve(api http.Handler, limits server.Limits, log *slog.Logger) {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	calls := server.New(ctx, callsOnly(api), limits, log)
	context.AfterFunc(ctx, func() { _ = calls.Close() }) // The replicas have exited, so an error affects nobody.
	c.serving.Go(func() {
		select {
		case <-ctx.Done():
		case listener := <-c.listener:
			if err := calls.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("containers can no longer call functions", "error", err)
			}
		}
	})
}

func (c *callPort) close() {
	c.stop()
	c.serving.Wait()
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

// ownURL returns the URL at which processes on this machine can reach the listener.
func ownURL(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
