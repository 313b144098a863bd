package handlers

import (
	"maps"
	"net/http"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// checkFunction refuses a deployment as a deploy would, or answers with it as it would be stored. It stores nothing. Its
// OpenAI name and its dependencies are not held against other functions, since a stack may be about to change those too.
func (a *api) checkFunction(w http.ResponseWriter, r *http.Request) error {
	f, err := a.readFunction(w, r)
	if err != nil {
		return err
	}
	if err := a.Functions.Admit(r.Context(), f); err != nil {
		return err
	}
	return writeJSON(w, f.Deployment)
}

// setStack records the stack that a function belongs to. Unlike a deploy, it leaves the function's weights pinned.
func (a *api) setStack(w http.ResponseWriter, r *http.Request) error {
	var request overview.StackRequest
	ref, err := a.readFunctionRequest(r, &request, `{"stack": "models"}`)
	if err != nil {
		return err
	}
	if request.Stack == "" {
		return refusal.Invalid(`stack: it is missing; send a body like {"stack": "models"}`)
	}
	return acceptUnless(w, a.Profiles.Amend(r.Context(), ref, func(f *function.Function) (types.FunctionDeployment, error) {
		d := f.Deployment
		d.Annotations = new(maps.Clone(*d.Annotations))
		(*d.Annotations)[function.KeyStack] = request.Stack
		return d, nil
	}))
}
