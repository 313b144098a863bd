package apply

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Write makes the changes, in an order in which the provider accepts each. If one fails, those before it stay.
func (c *Changes) Write(ctx context.Context) error {
	for _, name := range c.newNamespaces {
		if _, err := c.provider.Do(ctx, http.MethodPost, "/system/namespace/", types.FunctionNamespace{Name: name}); err != nil {
			return fmt.Errorf("no function was changed, as the namespace %s cannot be created: %w", name, err)
		}
	}
	w := writer{Changes: c, begun: map[*change]bool{}, holders: map[string]*change{}}
	for _, list := range [][]*change{c.functions, c.removed()} {
		for _, f := range list {
			if f.deployed == nil {
				continue
			}
			for _, name := range modelNamesOf(f.deployed.Deployment) {
				w.holders[name.Model] = f
			}
		}
	}
	// Functions are removed last, so that a failure on the way leaves them running.
	for _, list := range [][]*change{c.functions, c.removed()} {
		for _, f := range list {
			if err := w.write(ctx, f); err != nil {
				return fmt.Errorf("%w; the changes before it were made, and a second run makes the rest", err)
			}
		}
	}
	return nil
}

// writer has the state of one call of Write.
type writer struct {
	*Changes
	begun map[*change]bool
	// holders has, by OpenAI name, the function that still has that name from before.
	holders map[string]*change
}

// write makes one function's change, after those of the functions that it calls. A dependency that is turned round thus
// never closes a cycle on the way.
func (w writer) write(ctx context.Context, f *change) error {
	if w.begun[f] {
		return nil
	}
	w.begun[f] = true
	for _, name := range f.dependencies {
		if called := w.byRef[function.Ref{Name: name, Namespace: f.ref.Namespace}]; called != nil {
			if err := w.write(ctx, called); err != nil {
				return err
			}
		}
	}
	for _, name := range modelNamesOf(f.stored) {
		if err := w.freeModelName(ctx, f, name.Model); err != nil {
			return err
		}
	}
	if err := w.send(ctx, f); err != nil {
		return fmt.Errorf("%s: %w", w.name(f.ref), err)
	}
	maps.DeleteFunc(w.holders, func(_ string, holder *change) bool { return holder == f })
	return nil
}

// freeModelName takes an OpenAI name that f is to get off the function that has had it so far.
func (w writer) freeModelName(ctx context.Context, f *change, model string) error {
	holder := w.holders[model]
	if holder == nil || holder == f || holder.action != update && holder.action != remove {
		return nil
	}
	if !w.begun[holder] && len(holder.dependencies) == 0 {
		return w.write(ctx, holder)
	}
	// The holder's own change has to wait for f's, as where two functions swap their names. Until then it keeps its other names.
	kept := slices.DeleteFunc(modelNamesOf(holder.deployed.Deployment), func(name function.ModelName) bool {
		return w.holders[name.Model] != holder || hasModelName(f.stored, name.Model)
	})
	d := function.AsWritten(holder.deployed.Deployment)
	function.SetModelNames(*d.Annotations, kept)
	if _, err := w.provider.Deploy(ctx, http.MethodPut, "/system/functions", d); err != nil {
		return fmt.Errorf("%s: %w", w.name(holder.ref), err)
	}
	maps.DeleteFunc(w.holders, func(name string, had *change) bool { return had == holder && !hasModelName(d, name) })
	return nil
}

func (w writer) send(ctx context.Context, f *change) (err error) {
	switch f.action {
	case keep:
	case adopt:
		path := "/system/function/" + url.PathEscape(f.ref.String()) + "/stack"
		_, err = w.provider.Do(ctx, http.MethodPut, path, overview.StackRequest{Stack: f.stackName})
	case create:
		_, err = w.provider.Deploy(ctx, http.MethodPost, "/system/functions", f.withStackName())
	case update:
		_, err = w.provider.Deploy(ctx, http.MethodPut, "/system/functions", f.withStackName())
	case remove:
		request := types.DeleteFunctionRequest{FunctionName: f.ref.Name, Namespace: f.ref.Namespace}
		_, err = w.provider.Do(ctx, http.MethodDelete, "/system/functions", request)
		if refusal.Status(err) == http.StatusNotFound {
			return nil // Someone else has removed it meanwhile.
		}
	}
	return err
}
