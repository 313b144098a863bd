// Package openai serves every function that has a model's name under one base URL, as OpenAI's clients expect.
// It finds the function of a call, and leaves the carrying to its caller. It may import routing and proxy, and no back end.
package openai

import (
	"net/http"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

const (
	base       = "/v1"
	modelsPath = base + "/models"
)

// Config is what the base URL is served over.
type Config struct {
	Models Models
	Key    Key
	Limits Limits
}

// Carry takes a call to a function. The route lacks only what every call to that function has.
type Carry func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route)

type handler struct {
	Config
	bodies *bodies
	carry  Carry
}

// Serves tells whether a path is below the base URL.
func Serves(path string) bool { return path == base || strings.HasPrefix(path, base+"/") }

// New gives the handler for the paths that Serves accepts. CallerTimeout is how long a client may stall its body.
func New(config Config, callerTimeout time.Duration, carry Carry) http.Handler {
	return &handler{Config: config, bodies: &bodies{limits: config.Limits, stall: callerTimeout}, carry: carry}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h.Key.check(r.Header); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuseUnread(w, r, err)
		return
	}
	asksForModels := r.URL.Path == modelsPath || strings.HasPrefix(r.URL.Path, modelsPath+"/")
	serve := h.call
	if asksForModels && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		serve = h.describe
	}
	serve(w, r)
}

func (h *handler) call(w http.ResponseWriter, r *http.Request) {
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
	// The key opens every model, so no single function may learn it.
	if h.Key.isSet() {
		r.Header.Del("Authorization")
	}
	h.carry(w, r, name.By, proxy.Route{Target: targetOf(r), Body: body, Refuse: refuse})
}

// checkPath refuses a path that a server which cleans it would take for one outside the base URL.
func checkPath(path string) error {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return refusal.Invalid(`path: %.80q has ".." in it; write it without, or call /function/NAME for a path outside %s`, path, base)
		}
	}
	return nil
}

// targetOf gives the path and query as they came, unless the client has sent a whole URL, as to a forward proxy.
func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}
