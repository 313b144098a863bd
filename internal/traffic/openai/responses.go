package openai

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/sys/urlpath"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// A call to the responses API may name an earlier response, in its path or in its body. Only the replica that made that response
// has stored it, and the replica does not know whose it is. So the router is told the ID of each response, and is asked for each
// ID that a call names.

const (
	responsesSegment      = "responses"
	previousResponseField = "previous_response_id"
	chosenIDField         = "request_id"
)

// responsesRoute is what a call's path says about the responses API, in any spelling that a server might accept.
type responsesRoute struct {
	// matches says that the path may lead to the responses API.
	matches bool
	// id is the response that the path names, or empty.
	id string
	// ambiguous says that servers differ on which response the path names.
	ambiguous bool
}

func responsesRouteOf(method, path string) (route responsesRoute) {
	if !MayBeAboutResponses(path) {
		return route
	}
	segments, ambiguous := urlpath.Segments(path)
	for i, segment := range segments {
		// llama.cpp also has the API without its /v1.
		if !strings.EqualFold(segment, responsesSegment) || i > 0 && !ambiguous && !strings.EqualFold(segments[i-1], "v1") {
			continue
		}
		route = responsesRoute{matches: true, ambiguous: ambiguous}
		rest := segments[i+1:]
		isOperation := len(rest) == 1 && method == http.MethodPost && (rest[0] == "input_tokens" || rest[0] == "compact")
		if len(rest) > 0 && !isOperation {
			route.id = rest[0]
		}
		break
	}
	return route
}

// MayBeAboutResponses is a quick test of a path and query, which is false for nearly all that do not lead to the responses API.
func MayBeAboutResponses(target string) bool {
	for i := 0; i < len(target) && target[i] != '?'; i++ {
		switch target[i] {
		case '%':
			return true
		case 'r', 'R':
			if strings.EqualFold(target[i:min(i+len(responsesSegment), len(target))], responsesSegment) {
				return true
			}
		}
	}
	return false
}

// ServeResponses serves a call to /function/NAME if it is for the responses API of a function that has a model name, and
// reports whether it has. Such a call must not get round what /v1 checks.
func (h *Handler) ServeResponses(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route) bool {
	c := h.newCall(r, route)
	// A browser's preflight has no key, and gets nothing of a response.
	if !c.responses.matches || r.Method == http.MethodOptions || len(h.Models.Table.ClaimsOf(ref)) == 0 {
		return false
	}
	// A body that /v1 might refuse is streamed, as any other to /function is, unless it has to be checked.
	needsBody := c.keysInUse || r.ContentLength > 0 && r.ContentLength <= h.Limits.Body && r.Header["Content-Encoding"] == nil
	if trace := calltrace.From(r.Context()); trace != nil && trace.Forwarded {
		// The predecessor has checked the call, and only its replica remains to be found.
		c.keysInUse, needsBody = false, true
	}
	defer func() { c.route.Body.Release() }()
	if needsBody {
		if err := h.readBody(w, c); err != nil {
			RefuseUnread(w, r, err)
			return true
		}
	}
	home, found, err := h.findResponse(c, true)
	if found {
		err = c.tieTo(home, ref)
	}
	if err != nil {
		refuse(w, r, err)
		return true
	}
	c.watchForResponse("")
	h.forward(w, c.r, ref, c.route)
	return true
}

// findResponse returns the home of the response that a call names. While no keys are in use, a call that names its function
// goes on without one, because the replicas may share a store, or have made the response before the provider started.
func (h *Handler) findResponse(c *call, namesFunction bool) (home routing.Home, found bool, err error) {
	if err := c.checkReadable(); err != nil {
		return home, false, err
	}
	for _, named := range c.namedResponses() {
		home, err = h.homeOf(c, named)
		needsHome := c.keysInUse || !namesFunction && named.param != previousResponseField
		if err != nil && (needsHome || h.isOfFileKeyAlone(c, named)) {
			return home, false, err
		}
		found = err == nil
	}
	return home, found, nil
}

// isOfFileKeyAlone reports whether a call without a key names a response that was made with the key in --openai-key-file.
func (h *Handler) isOfFileKeyAlone(c *call, named namedResponse) bool {
	if c.key != nil {
		return false
	}
	_, found := h.Models.Table.FindStored(c.r.Context(), apikey.FileKeyName, named.id)
	return found
}

// checkReadable refuses, while keys are in use, a call to the responses API by which a server could reach a response that the
// provider has not seen named.
func (c *call) checkReadable() error {
	switch {
	case !c.keysInUse || !c.responses.matches:
		return nil
	case c.responses.ambiguous:
		return namedResponse{c.responses.id, "response_id"}.unknown()
	case c.responses.id == "" && c.r.Method != http.MethodPost:
		return refusal.New(http.StatusForbidden, "while API keys are in use, responses are neither listed nor made over a "+
			"WebSocket, since each is for its own key alone; make one with POST, and get it by its ID")
	case c.fields.isForm:
		return refusal.Invalid("body: the responses API takes no multipart form; send JSON")
	case c.fields.choosesID:
		return refusal.Invalid("%s: while API keys are in use, only the server may choose a response's ID; leave the field out",
			chosenIDField)
	}
	return c.fields.err
}

// namedResponse is a response's ID, with the name of the field or the part of the path that has it.
type namedResponse struct{ id, param string }

// namedResponses lists the responses that a call names. The last is the one that its server will look for.
func (c *call) namedResponses() (named []namedResponse) {
	for _, m := range c.fields.previousResponses {
		if m.value != "" || m.invalid {
			named = append(named, namedResponse{m.value, previousResponseField})
		}
	}
	if c.responses.id != "" {
		named = append(named, namedResponse{c.responses.id, "response_id"})
	}
	return named
}

func (h *Handler) homeOf(c *call, named namedResponse) (routing.Home, error) {
	home, found := h.Models.Table.FindStored(c.r.Context(), c.key.ID(), named.id)
	switch {
	case !found:
		return home, named.unknown()
	case !h.Models.Table.HasHome(c.r.Context(), home):
		return home, named.notFound("was stored by a replica that is no longer running")
	}
	return home, nil
}

// unknown is also the refusal for another key's response.
func (n namedResponse) unknown() error {
	return n.notFound("is not known: it was not made with this API key, was not stored, or has been forgotten (--max-responses)")
}

func (n namedResponse) notFound(why string) error {
	code := "response_not_found"
	if n.param == previousResponseField {
		code = "previous_response_not_found"
	}
	return codedError{refusal.NotFound("%s: the response %s; make a new one, with the whole conversation as its input", n.param, why),
		code, n.param}
}

// tieTo makes a call to a function go to the replica that has its response.
func (c *call) tieTo(home routing.Home, ref function.Ref) error {
	if home.Function == ref {
		c.r = c.r.WithContext(routing.WithStoredState(c.r.Context(), home))
	} else if c.keysInUse {
		// This function's server could have given the same ID to another key's response.
		named := c.namedResponses()
		return named[len(named)-1].notFound("was made by " + cmp.Or(home.Model, home.Function.String()) + ", and no other model can reach it")
	}
	return nil
}

// watchForResponse has the router remember the replica and the key of the response that a call makes, if it makes one.
func (c *call) watchForResponse(model string) {
	if !c.responses.matches || c.responses.id != "" || c.r.Method != http.MethodPost || c.fields.unstored {
		return
	}
	if c.route.Body != nil {
		c.r.Header.Del("Accept-Encoding") // The ID could not be read in a packed reply.
	}
	var finder idFinder
	c.route.Inspect = func(lease *routing.Lease, chunk []byte) (more bool) {
		id, more := finder.next(chunk)
		if id != "" {
			lease.Stored(id, model)
		}
		return more
	}
}
