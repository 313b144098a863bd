// Package openai serves an OpenAI-compatible API under /v1, in front of every function that has a model name. It finds
// the function from the request's "model" field, and leaves the forwarding to its caller.
package openai

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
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
	Limits Limits
	// Bodies is the provider's one budget for request bodies, which /v1 shares with the other routes.
	Bodies *memory.Budget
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
	bodies := &bodyBuffers{maxBody: config.Limits.Body, budget: config.Bodies, clientTimeout: callerTimeout}
	return &handler{Config: config, bodies: bodies, forward: forward}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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
		RefuseUnread(w, r, err)
		return
	}
	buffer, err := h.bodies.read(w, r)
	defer buffer.Release()
	if err != nil {
		RefuseUnread(w, r, err)
		return
	}
	var body []byte
	if buffer != nil {
		body = buffer.Bytes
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
	route := proxy.Route{Target: targetOf(r), Bodies: h.Bodies, Body: buffer, Refuse: refuse}
	modelInQuery := strings.Contains(r.URL.RawQuery, modelField+"=")
	route.PublicTarget = func(target string, repeated bool) string {
		return publicTarget(name, target, repeated && !modelInQuery)
	}
	if r.Method == http.MethodPost {
		// Every lease of the call is taken with a context that derives from the request's.
		ctx := routing.WithPrompt(r.Context(), h.bodies.readPrompt(r.URL.Path, body))
		if r.URL.Path == responsesPath {
			ctx = followResponses(ctx, body, &route)
		}
		r = r.WithContext(ctx)
	}
	h.forward(w, r, name.By, route)
}

// publicTarget returns the path and query by which a caller reaches a target on a model's replica. A target under /v1
// stays there, since an ingress may expose nothing else. It gets the model's name in its query, unless the caller
// will send a body that has the name.
func publicTarget(name function.ModelName, target string, bodyNamesModel bool) string {
	parsed, err := url.Parse(target)
	switch {
	// The parser takes a target that starts with two slashes for a host and a path.
	case err != nil || strings.HasPrefix(target, "//") || !Serves(parsed.Path):
		return "/function/" + name.By.String() + target
	case bodyNamesModel || parsed.Query().Has(modelField):
		return target
	case parsed.RawQuery != "":
		parsed.RawQuery += "&"
	}
	parsed.RawQuery += modelField + "=" + url.QueryEscape(name.Model)
	return parsed.String()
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
