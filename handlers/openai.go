package handlers

import (
	"context"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

// byModel carries the calls of OpenAI's clients as it does any other.
func (a *api) byModel() http.Handler {
	return openai.New(a.OpenAI, a.CallerTimeout, func(w http.ResponseWriter, r *http.Request, ref function.Ref, route proxy.Route) {
		a.carry(w, r, ref.String(), route)
	})
}

// unlessNameTaken stores a function unless another holds its model's name. It runs one such write at a time,
// so that two that ask for one name cannot pass each other.
func (a *api) unlessNameTaken(store func(context.Context, *function.Function) error) func(context.Context, *function.Function) error {
	return func(ctx context.Context, f *function.Function) error {
		if f.OpenAIModel == "" {
			return store(ctx, f)
		}
		a.naming.Lock()
		defer a.naming.Unlock()
		if err := a.OpenAI.Models.Admit(ctx, f); err != nil {
			return err
		}
		return store(ctx, f)
	}
}
