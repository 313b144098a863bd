package handlers

import (
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/crossorigin"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

const asyncPrefix = "/async-function/"

// withCallRoutes serves the routes that lead to functions, each behind access control, and leaves all other paths to rest. Calls bypass
// the mux router, which would normalize their paths and copy each request twice.
func (a *api) withCallRoutes(rest http.Handler) http.Handler {
	byName := access.Route{Refuse: refuseUnread}
	invoke := a.Access.Guard(byName, http.HandlerFunc(a.invoke))
	async := a.Access.Guard(byName, rest)
	modelAPI := a.Access.Guard(access.Route{ModelAPI: true, IsFree: openai.AsksForModels, Refuse: openai.RefuseUnread},
		a.openAIHandler())
	// A browser sends no key with a preflight, and must be able to read a 401 or a 429.
	invoke, modelAPI = crossorigin.Allow(a.CORSOrigins, invoke), crossorigin.Allow(a.CORSOrigins, modelAPI)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, functionPrefix):
			invoke.ServeHTTP(w, r)
		case openai.Serves(path):
			modelAPI.ServeHTTP(w, r)
		case strings.HasPrefix(path, asyncPrefix):
			async.ServeHTTP(w, r)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

// refuseUnread refuses a call that names its function in the path, before its body has been read. A client of a model's API gets
// that API's format, and any other gets plain text.
func refuseUnread(w http.ResponseWriter, r *http.Request, err error) {
	_, target := splitTarget(r)
	if path, _, _ := strings.Cut(target, "?"); openai.Serves(path) {
		openai.RefuseUnread(w, r, err)
		return
	}
	proxy.CloseIfUnread(w, r)
	proxy.Refuse(w, err)
}
