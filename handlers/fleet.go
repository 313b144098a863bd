package handlers

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
)

const fleetPath = "/system/fleet"

// fleetReader describes the GPUs, nodes, functions, replicas and groups. Every provider of a cluster gives the same
// description.
type fleetReader interface {
	Overview(ctx context.Context) (overview.Fleet, error)
	// Activity collects the recent calls from the routers, and the current use of the GPUs.
	Activity(ctx context.Context) activity.Collected
}

// fleet serves the overview of the fleet. ?function= narrows the overview to one function, and ?live adds the recent
// activity.
func (a *api) fleet(w http.ResponseWriter, r *http.Request) error {
	fleet, err := a.Fleet.Overview(r.Context())
	if err != nil {
		return err
	}
	fleet.Namespaces, err = a.Namespaces.ListNamespaces(r.Context())
	if err != nil {
		return err
	}
	fleet.Limits = a.Limits
	fleet.DefaultNamespace = a.DefaultNamespace
	if name := r.URL.Query().Get("function"); name != "" {
		fleet.KeepOnly(function.ParseRef(name, a.DefaultNamespace))
	}
	fleet.Sort()
	if r.URL.Query().Has("live") {
		fleet.DropPlanningFields()
		a.Fleet.Activity(r.Context()).AddTo(&fleet)
	}
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, fleet)
}

// allowAnyOrigin adds the CORS headers that let the provider's web page read a route, which the page needs because its
// sandbox gives it an origin of its own. Other sites gain nothing: a browser adds no remembered password to such a
// request, so a page has to know the password.
func allowAnyOrigin(next http.Handler) http.HandlerFunc {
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
