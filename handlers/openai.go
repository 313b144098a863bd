package handlers

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// openAIHandler sets up the handler for /v1, which forwards the calls of OpenAI clients just as /function/ does.
func (a *api) openAIHandler() *openai.Handler {
	forward := func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route) {
		a.forward(w, r, ref.String(), route)
	}
	a.OpenAI.KeyWasMade = a.Access.Keys.EverUsed
	a.modelAPI = openai.New(a.OpenAI, a.CallerTimeout, forward)
	return a.modelAPI
}

// checkAsModelCall keeps a call to /function/NAME from getting round what /v1 checks: a key's models, and whose a response
// is. It returns false for a call that is still to be forwarded.
func (a *api) checkAsModelCall(w http.ResponseWriter, r *http.Request, name string, route proxy.Route) (served bool) {
	if trace := calltrace.From(r.Context()); trace != nil && !trace.Forwarded {
		ref := function.ParseRef(name, a.DefaultNamespace)
		if err := a.OpenAI.Models.CheckFunction(r.Context(), trace.Key, ref, a.DefaultNamespace); err != nil {
			refuseUnread(w, r, err)
			return true
		}
	}
	return openai.MayBeAboutResponses(route.Target) &&
		a.modelAPI.ServeResponses(w, r, function.ParseRef(name, a.DefaultNamespace), route)
}

// withModelNameCheck wraps store so that it refuses a function if one of its OpenAI model names belongs to another function.
// Such writes run one at a time, so that two functions which claim the same name cannot both pass the check.
func (a *api) withModelNameCheck(store storeFunc) storeFunc {
	return func(ctx context.Context, f *function.Function) error {
		if f.OpenAIModel == "" {
			return store(ctx, f)
		}
		a.modelNamesMu.Lock()
		defer a.modelNamesMu.Unlock()
		if err := a.OpenAI.Models.Admit(ctx, f); err != nil {
			return err
		}
		return store(ctx, f)
	}
}
