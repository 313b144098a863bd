package upgrade

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httputil"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// WriteGate makes the API's writes wait during an upgrade. If the upgrade succeeds, it sends them on to the successor.
type WriteGate struct {
	api http.Handler
	// entry is held with a weight of 1 by each write, and in full during an upgrade. It guards successor.
	entry     *semaphore.Weighted
	successor http.Handler
}

// NewWriteGate returns an open gate in front of the API.
func NewWriteGate(api http.Handler) *WriteGate {
	return &WriteGate{api: api, entry: semaphore.NewWeighted(math.MaxInt64)}
}

func (g *WriteGate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || !strings.HasPrefix(r.URL.Path, "/system") {
		g.api.ServeHTTP(w, r)
		return
	}
	if g.entry.Acquire(r.Context(), 1) != nil {
		panic(http.ErrAbortHandler) // The caller has gone, or the calls have been cut off.
	}
	defer g.entry.Release(1)
	if g.successor != nil {
		g.successor.ServeHTTP(w, r)
		return
	}
	g.api.ServeHTTP(w, r)
}

// close returns once no write is under way.
func (g *WriteGate) close(ctx context.Context) error {
	if g.entry.Acquire(ctx, math.MaxInt64) != nil {
		return fmt.Errorf("a write to /system has not ended: %w", context.Cause(ctx))
	}
	return nil
}

func (g *WriteGate) open() { g.entry.Release(math.MaxInt64) }

// redirect sends all further writes to an address. The gate must be closed.
func (g *WriteGate) redirect(address string) {
	g.successor = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refusal.Write(w, refusal.Unavailable("the provider was upgraded during this request, and is not answering; try again"))
		},
	}
}
