package handlers

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
)

const fleetPath = "/system/fleet"

// fleetReader describes the GPUs, nodes, functions, replicas and groups, the same on every provider of a cluster.
type fleetReader interface {
	Overview(ctx context.Context) (overview.Fleet, error)
	// Activity asks the routers and the GPUs what they are doing.
	Activity(ctx context.Context) activity.Heard
}

func (a *api) fleet(w http.ResponseWriter, r *http.Request) error {
	fleet, err := a.Fleet.Overview(r.Context())
	if err != nil {
		return err
	}
	if fleet.Namespaces, err = a.Namespaces.ListNamespaces(r.Context()); err != nil {
		return err
	}
	fleet.Limits, fleet.DefaultNamespace = a.Limits, a.DefaultNamespace
	if name := r.URL.Query().Get("function"); name != "" {
		fleet.Narrow(function.ParseRef(name, a.DefaultNamespace))
	}
	if fleet.Sort(); r.URL.Query().Has("live") {
		fleet.Slim()
		a.Fleet.Activity(r.Context()).AddTo(&fleet)
	}
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, fleet)
}

// fromAnyOrigin lets the page, which has an origin of its own, read a route. A browser adds no password that it remembers
// to such a request, so a page has to know it.
func fromAnyOrigin(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Headers", "Authorization")
		w.Header().Set("Access-Control-Max-Age", "3600")
	}
}
