package upgrade

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// relayTimeout is how long the successor may be silent during a relayed request. It applies the real limits itself.
const relayTimeout = 24 * time.Hour

// Relay serves the TLS connections of a provider that has been upgraded. Such a connection cannot be passed to the successor, and
// cannot be closed while idle without the risk of losing a request that is on its way. So its next request is sent to the successor
// as it is, key included, and the reply tells the client to close. The old provider's keys, which no longer change, judge nothing.
type Relay struct {
	api    http.Handler
	proxy  *proxy.Proxy
	bodies *memory.Budget
	// successor is nil until the upgrade, and then the address of the successor's port without TLS.
	successor atomic.Pointer[string]
}

// NewRelay returns a handler that leaves all requests to the API until the provider has been upgraded.
func NewRelay(api http.Handler, clientTimeout time.Duration, bodies *memory.Budget) *Relay {
	return &Relay{api: api, proxy: proxy.New(clientTimeout), bodies: bodies}
}

func (l *Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	successor := l.successor.Load()
	if successor == nil || r.TLS == nil {
		l.api.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Connection", "close")
	lease := func(ctx context.Context) (*routing.Lease, error) { return leaseOf(ctx, *successor) }
	l.proxy.Serve(w, r, proxy.Route{Target: r.RequestURI, Bodies: l.bodies, Lease: lease})
}

// leaseOf returns a lease on an address. It comes from a table of its own, so that one request's outcome delays no other.
func leaseOf(ctx context.Context, address string) (*routing.Lease, error) {
	table, ref := routing.NewTable(routing.DefaultLimits()), function.Ref{Name: "successor"}
	table.Set(ref, model.Target{
		CallSettings: function.CallSettings{Policy: function.LeastInflight, CallTimeout: relayTimeout},
		Endpoints:    []model.Endpoint{routing.SuccessorAt(address)},
	})
	return table.Lease(ctx, ref)
}
