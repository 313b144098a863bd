// Package openai serves an OpenAI-compatible API under /v1, in front of every function that has a model name. It finds
// the function from the request's "model" field or from a response's ID, holds the call to what its API key may reach, and
// leaves the forwarding to its caller.
package openai

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/checksums"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// Config is what the /v1 handler needs.
type Config struct {
	Models Models
	Limits Limits
	// Bodies is the provider's one budget for request bodies, which /v1 shares with the other routes.
	Bodies *memory.Budget
	// KeyWasMade, if set, reports whether any API key has ever been made. The key in --openai-key-file does not count.
	KeyWasMade func() bool
}

// ForwardFunc forwards a call to a function. It completes the route with the parts that every call to that function
// needs, such as the lease.
type ForwardFunc func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route)

// Handler serves the paths that Serves accepts.
type Handler struct {
	Config
	bodies  *bodyBuffers
	forward ForwardFunc
}

// New returns a handler. callerTimeout is how long a client may stall its body.
func New(config Config, callerTimeout time.Duration, forward ForwardFunc) *Handler {
	bodies := &bodyBuffers{maxBody: config.Limits.Body, budget: config.Bodies, clientTimeout: callerTimeout}
	return &Handler{Config: config, bodies: bodies, forward: forward}
}

// call is one request on its way to a function.
type call struct {
	// r is the handler's own copy of the request, which describes the body that the server gets.
	r     *http.Request
	route proxy.Route
	// key is nil for a call without one.
	key *apikey.Key
	// keysInUse says that several keys may share the servers, so a call that cannot be checked for whose response it reaches is
	// refused. The key in --openai-key-file alone has nobody to be kept from.
	keysInUse     bool
	fields        bodyFields
	modelsInQuery []mention
	responses     responsesRoute
}

func (h *Handler) newCall(r *http.Request, route proxy.Route) *call {
	path, query, _ := strings.Cut(route.Target, "?")
	key := calltrace.KeyOf(r.Context())
	keysInUse := key != nil && key.Name != apikey.FileKeyName || h.KeyWasMade != nil && h.KeyWasMade()
	return &call{
		r: r.WithContext(r.Context()), route: route, key: key, keysInUse: keysInUse,
		modelsInQuery: modelsInQuery(query), responses: responsesRouteOf(r.Method, path),
	}
}

func (c *call) bytes() []byte {
	if c.route.Body == nil {
		return nil
	}
	return c.route.Body.Bytes
}

// describeNewBody makes the request's headers true of a body that has been unpacked or edited.
func (c *call) describeNewBody() {
	c.r.ContentLength, c.r.TransferEncoding = int64(len(c.bytes())), nil
	c.r.Header.Set("Content-Length", strconv.Itoa(len(c.bytes())))
	c.r.Header.Del("Content-Encoding")
	checksums.Drop(c.r.Header)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if AsksForModels(r) {
		h.describeModels(w, r)
		return
	}
	if err := checkPath(r.URL.Path); err != nil {
		RefuseUnread(w, r, err)
		return
	}
	c := h.newCall(r, proxy.Route{Target: targetOf(r), Bodies: h.Bodies})
	defer func() { c.route.Body.Release() }()
	if err := h.readBody(w, c); err != nil {
		RefuseUnread(w, r, err)
		return
	}
	name, err := h.resolve(c)
	if err == nil {
		err = h.replaceAliases(c, name)
	}
	if err != nil {
		refuse(w, r, err)
		return
	}
	c.route.Refuse = func(w http.ResponseWriter, err error) { refuse(w, r, err) }
	c.route.PublicTarget = func(target string, repeated bool) string {
		return publicTarget(name, target, repeated && len(c.modelsInQuery) == 0)
	}
	if r.Method == http.MethodPost {
		// Every lease of the call is taken with a context that derives from the request's.
		c.r = c.r.WithContext(routing.WithPrompt(c.r.Context(), h.bodies.readPrompt(r.URL.Path, c.bytes())))
	}
	c.watchForResponse(name.Model)
	h.forward(w, c.r, name.By, c.route)
}

// readBody reads, unpacks and parses a call's body. The route's Body must be released, even after an error.
func (h *Handler) readBody(w http.ResponseWriter, c *call) error {
	encoding, err := encodingOf(c.r.Header)
	if err != nil && c.r.ContentLength != 0 {
		w.Header().Set("Accept-Encoding", acceptedEncodings)
		return err
	}
	c.route.Body, err = h.bodies.read(w, c.r)
	if err != nil {
		return err
	}
	if packed := c.route.Body; encoding != "" && len(c.bytes()) > 0 {
		c.route.Body, err = h.bodies.unpack(encoding, packed.Bytes)
		packed.Release()
		if err != nil {
			return err
		}
		c.describeNewBody()
	}
	c.fields = readFields(c.r.Header, c.bytes())
	return nil
}

// resolve returns the name under which a call goes to a function, if its key allows that. A call that is about a stored
// response is tied to that response's replica.
func (h *Handler) resolve(c *call) (name function.ModelName, err error) {
	model, modelErr := modelOf(&c.fields, c.modelsInQuery)
	c.traceModel(model)
	home, found, err := h.findResponse(c, model != "")
	if err != nil {
		return name, err
	}
	switch {
	case model != "":
		name, err = h.Models.find(c.r.Context(), model)
	case c.responses.id != "":
		name = function.ModelName{Model: home.Model, First: home.Model, By: home.Function}
		c.traceModel(home.Model)
	default:
		err = modelErr
	}
	if err == nil {
		err = c.checkMentions()
	}
	if err == nil {
		err = c.checkNotDefault(name)
	}
	if err == nil && found {
		err = c.tieTo(home, name.By)
	}
	return name, err
}

func (c *call) traceModel(model string) {
	if trace := calltrace.From(c.r.Context()); trace != nil && len(model) <= function.MaxModelNameBytes {
		trace.Model = model
	}
}
