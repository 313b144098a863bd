package openai

import (
	"context"
	"fmt"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// Models finds the function that owns an OpenAI model name. It reads the routing table, which is in memory.
type Models struct {
	Table *routing.Table
	// CheckNamespace, if set, returns an error for a namespace that the provider does not serve. The table may have
	// functions in such namespaces, and those functions cannot own a name.
	CheckNamespace func(ctx context.Context, name string) error
}

// owner returns the claim of the function that owns a model name, or false if no function does.
func (m Models) owner(ctx context.Context, model string) (function.ModelName, bool) {
	for _, name := range m.Table.ModelClaims(model) {
		if m.CheckNamespace == nil || m.CheckNamespace(ctx, name.By.Namespace) == nil {
			return name, true
		}
	}
	return function.ModelName{}, false
}

// list returns the owner's claim for every model name that the context's API key may call, sorted by name.
func (m Models) list(ctx context.Context) (owners []function.ModelName) {
	key := calltrace.KeyOf(ctx)
	for _, model := range m.Table.ModelNames() {
		if !key.MayCall(model) {
			continue
		}
		if name, owned := m.owner(ctx, model); owned {
			owners = append(owners, name)
		}
	}
	return owners
}

// Admit refuses to deploy a function if another function owns one of its model names.
func (m Models) Admit(ctx context.Context, f *function.Function) error {
	for _, claim := range f.ModelNames() {
		if owner, owned := m.owner(ctx, claim.Model); owned && owner.By != f.Ref {
			return claim.TakenBy(owner.By)
		}
	}
	return nil
}

// find returns the owner's claim to a model name, or a refusal that lists the names which the context's API key may call.
func (m Models) find(ctx context.Context, model string) (function.ModelName, error) {
	if err := checkMayCall(calltrace.KeyOf(ctx), model); err != nil {
		return function.ModelName{}, err
	}
	name, owned := m.owner(ctx, model)
	if owned {
		return name, nil
	}
	var known []string
	for _, other := range m.list(ctx) {
		known = append(known, other.Model)
	}
	return name, refusal.NotFound("model: no function serves %.80q; %s", model, suggestModels(known))
}

// suggestModels words the advice for a model that cannot be called. It lists as many others as fit in a message.
func suggestModels(known []string) string {
	const maxBytes = 1000
	if len(known) == 0 {
		return "deploy one with the annotation " + function.KeyOpenAIModel
	}
	text := "use one of " + known[0]
	for i, name := range known[1:] {
		if len(text)+len(name) > maxBytes {
			return fmt.Sprintf("%s, or of the %d more that GET %s lists", text, len(known)-1-i, modelsPath)
		}
		text += ", " + name
	}
	return text
}
