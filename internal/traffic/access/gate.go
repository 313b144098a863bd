package access

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// Gate stands before every route that leads to a function.
type Gate struct {
	Keys    *Keyring
	FileKey FileKey
	// RequireKey says that every call needs a key.
	RequireKey bool
}

// Route says how the gate treats a group of paths.
type Route struct {
	// ModelAPI is set for /v1 and its siblings, which need a key as soon as any has been made.
	ModelAPI bool
	// Refuse answers a call whose body has not been read, in the format that its client expects.
	Refuse func(http.ResponseWriter, *http.Request, error)
}

// Guard returns a handler that passes on only the calls which the gate admits, with their traces and without their keys.
func (g *Gate) Guard(route Route, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if trace := calltrace.From(r.Context()); trace != nil && trace.Forwarded {
			next.ServeHTTP(w, r)
			return
		}
		key, err := g.identify(r, g.requiresKey(route))
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			route.Refuse(w, r, err)
			return
		}
		if key != nil || route.ModelAPI {
			r = r.WithContext(calltrace.With(r.Context(), &calltrace.Trace{Key: key}))
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Gate) requiresKey(route Route) bool {
	return g.RequireKey || route.ModelAPI && (g.FileKey.isSet() || g.Keys.EverUsed())
}
