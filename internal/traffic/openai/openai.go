// Package openai serves an OpenAI-compatible API under /v1, in front of every function that has a model name. It finds
// the function from the request's "model" field, and leaves the forwarding to its caller.
package openai

import (
	"net/http"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const (
	basePath   = "/v1"
	modelsPath = basePath + "/models"
)

// Config is what the /v1 handler needs.
type Config struct {
	Models Models
	Key    Key
	Limits Limits
}

// ForwardFunc forwards a call to a function. It completes the route with the parts that every call to that function
// needs, such as the lease.
type ForwardFunc func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route)

type handler struct {
	Config
	bodies  *bodyBuffers
	forward ForwardFunc
}

// Serves reports whether a path is /v1 or lies below it.
func Serves(path string) bool { return path == basePath || strings.HasPrefix(path, basePath+"/") }

// New returns the handler for the paths that Serves accepts. callerTimeout is how long a client may stall its body.
func New(config Config, callerTimeout time.Duration, forward ForwardFunc) http.Handler {
	bodies := &bodyBuffers{limits: config.Limits, clientTimeout: callerTimeout}
	return &handler{Config: config, bodies: bodies, forward: forward}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.Key.check(r.Header); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuseUnread(w, r, err)
		return
	}
	asksForModels := r.URL.Path == modelsPath || strings.HasPrefix(r.URL.Path, modelsPath+"/")
	serve := h.forwardCall
	if asksForModels && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		serve = h.describeModels
	}
	serve(w, r)
}

// forwardCall reads the request's body, finds the function that serves the model named there, and forwards the call.
func (h *handler) forwardCall(w http.ResponseWriter, r *http.Request) {
	if err := checkPath(r.URL.Path); err != nil {
		refuseUnread(w, r, err)
		return
	}
	body, err := h.bodies.read(w, r)
	defer h.bodies.release(body)
	if err != nil {
		refuseUnread(w, r, err)
		return
	}
	var name function.ModelName
	model, err := modelOf(r, body)
	if err == nil {
		name, err = h.Models.find(r.Context(), model)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	// The API key gives access to every model, so no single function may see it.
	if h.Key.isSet() {
		r.Header.Del("Authorization")
	}
	route := proxy.Route{Target: targetOf(r), Body: body, Refuse: refuse}
	if r.Method == http.MethodPost {
		// Every lease of the call is taken with a context that derives from the request's.
		ctx := routing.WithPrompt(r.Context(), prefix.Read(r.URL.Path, body))
		if r.URL.Path == responsesPath {
			ctx = followResponses(ctx, body, &route)
		}
		r = r.WithContext(ctx)
	}
	h.forward(w, r, name.By, route)
}

// checkPath refuses a path with a ".." segment, which a replica that normalizes paths would resolve to outside /v1.
func checkPath(path string) error {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return refusal.Invalid(
				`path: %.80q has ".." in it; write it without, or call /function/NAME for a path outside %s`, path, basePath)
		}
	}
	return nil
}

// targetOf returns the request's path and query exactly as they came. If the client sent an absolute URL, as it would
// to a forward proxy, they are taken from the parsed URL.
func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}
