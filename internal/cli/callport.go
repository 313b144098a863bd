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

// callPort is the second port of "local", at which containers call functions. It has none of the API's other routes.
// It stays open until the replicas have ended, since a call that is being drained may still make calls of its own.
type callPort struct {
	// listener takes the one that the provider opens for its first container, which may be before there is an API to serve.
	listener chan net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

func newCallPort() *callPort { return &callPort{listener: make(chan net.Listener, 1), stop: func() {}} }

func (c *callPort) open(listener net.Listener) { c.listener <- listener }

// serve answers in the background until close.
func (c *callPort) serve(api http.Handler, limits server.Limits, log *slog.Logger) {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	calls := server.New(ctx, callsOnly(api), limits, log)
	context.AfterFunc(ctx, func() { _ = calls.Close() }) // No caller is left to tell.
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

func callsOnly(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/function/") || openai.Serves(r.URL.Path) {
			api.ServeHTTP(w, r)
			return
		}
		proxy.Refuse(w, refusal.NotFound("this address takes only calls, at /function/NAME and /v1"))
	})
}

// ownURL gives the address at which this machine's processes reach a listener.
func ownURL(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
