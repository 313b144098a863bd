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

// Models tells which function holds a model's name, from memory.
type Models struct {
	Table *routing.Table
	// CheckNamespace is set where the table also has functions of namespaces that are not served. Those hold no name.
	CheckNamespace func(ctx context.Context, name string) error
}

func (m Models) holder(ctx context.Context, model string) (function.ModelName, bool) {
	for _, name := range m.Table.Named(model) {
		if m.CheckNamespace == nil || m.CheckNamespace(ctx, name.By.Namespace) == nil {
			return name, true
		}
	}
	return function.ModelName{}, false
}

func (m Models) list(ctx context.Context) (holders []function.ModelName) {
	for _, model := range m.Table.ModelNames() {
		if name, held := m.holder(ctx, model); held {
			holders = append(holders, name)
		}
	}
	return holders
}

// Admit refuses a function whose model's name another one holds.
func (m Models) Admit(ctx context.Context, f *function.Function) error {
	if name, held := m.holder(ctx, f.OpenAIModel); held && name.By != f.Ref {
		return name.Taken()
	}
	return nil
}

func (m Models) find(ctx context.Context, model string) (function.ModelName, error) {
	name, held := m.holder(ctx, model)
	if !held {
		return name, refusal.NotFound("model: no function serves %.80q; %s", model, offer(m.list(ctx)))
	}
	return name, nil
}

// offer names as many models as a message has room for.
func offer(known []function.ModelName) string {
	const mostBytes = 1000
	if len(known) == 0 {
		return "deploy one with the annotation " + function.KeyOpenAIModel
	}
	text := "use one of " + known[0].Model
	for i, name := range known[1:] {
		if len(text)+len(name.Model) > mostBytes {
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

// describe answers for one model or for all, and wakes none. Clients differ in whether they escape a name's slashes.
func (h *handler) describe(w http.ResponseWriter, r *http.Request) {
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
