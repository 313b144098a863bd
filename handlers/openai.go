package handlers

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// openAIHandler returns the handler for /v1, which forwards the calls of OpenAI clients just as /function/ does.
func (a *api) openAIHandler() http.Handler {
	forward := func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route) {
		a.forward(w, r, ref.String(), route)
	}
	return openai.New(a.OpenAI, a.CallerTimeout, forward)
}

// withModelNameCheck wraps store so that it refuses a function whose OpenAI model name belongs to another function.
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
