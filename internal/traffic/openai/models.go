package openai

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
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

// list returns the owner's claim for every model name, sorted by name.
func (m Models) list(ctx context.Context) (owners []function.ModelName) {
	for _, model := range m.Table.ModelNames() {
		if name, owned := m.owner(ctx, model); owned {
			owners = append(owners, name)
		}
	}
	return owners
}

// Admit refuses to deploy a function whose model name is owned by another function.
func (m Models) Admit(ctx context.Context, f *function.Function) error {
	if name, owned := m.owner(ctx, f.OpenAIModel); owned && name.By != f.Ref {
		return name.Taken()
	}
	return nil
}

// find returns the owner's claim to a model name, or a refusal that lists the known names.
func (m Models) find(ctx context.Context, model string) (function.ModelName, error) {
	name, owned := m.owner(ctx, model)
	if !owned {
		return name, refusal.NotFound("model: no function serves %.80q; %s", model, suggestModels(m.list(ctx)))
	}
	return name, nil
}

// suggestModels words the advice for an unknown model. It lists as many known models as fit in a message.
func suggestModels(known []function.ModelName) string {
	const maxBytes = 1000
	if len(known) == 0 {
		return "deploy one with the annotation " + function.KeyOpenAIModel
	}
	text := "use one of " + known[0].Model
	for i, name := range known[1:] {
		if len(text)+len(name.Model) > maxBytes {
			return fmt.Sprintf("%s, or of the %d more that GET %s lists", text, len(known)-1-i, modelsPath)
		}
		text += ", " + name.Model
	}
	return text
}

// modelObject is a model as OpenAI's API shows it.
type modelObject struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func objectOf(name function.ModelName) modelObject {
	return modelObject{ID: name.Model, Object: "model", Created: name.Created.Unix(), OwnedBy: name.By.String()}
}

// describeModels serves GET /v1/models and GET /v1/models/NAME, without waking any function. It reads the decoded path,
// because clients differ in whether they escape the slashes in a name.
func (h *handler) describeModels(w http.ResponseWriter, r *http.Request) {
	if model := strings.TrimPrefix(r.URL.Path[len(modelsPath):], "/"); model != "" {
		if name, err := h.Models.find(r.Context(), model); err != nil {
			refuse(w, err)
		} else {
			writeJSON(w, http.StatusOK, objectOf(name))
		}
		return
	}
	objects := []modelObject{}
	for _, name := range h.Models.list(r.Context()) {
		objects = append(objects, objectOf(name))
	}
	writeJSON(w, http.StatusOK, map[string]any{"object": "list", "data": objects})
}
