package openai

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// modelObject is a model as OpenAI's API shows it.
type modelObject struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// anthropicModel adds the fields that Anthropic's clients require.
type anthropicModel struct {
	modelObject
	Type        string `json:"type"`
	DisplayName string `json:"display_name"`
	CreatedAt   string `json:"created_at"`
	Lifecycle   string `json:"lifecycle"`
}

func objectOf(name function.ModelName, forAnthropic bool) any {
	object := modelObject{ID: name.Model, Object: "model", Created: name.Created.Unix(), OwnedBy: name.By.String()}
	if !forAnthropic {
		return object
	}
	return anthropicModel{
		modelObject: object, Type: "model", DisplayName: name.Model, CreatedAt: name.Created.UTC().Format(time.RFC3339),
		Lifecycle: "active",
	}
}

// describeModels serves GET /v1/models and GET /v1/models/NAME, without waking any function. It reads the decoded path,
// because clients differ in whether they escape the slashes in a name.
func (h *Handler) describeModels(w http.ResponseWriter, r *http.Request) {
	forAnthropic := isFromAnthropicClient(r)
	if model := strings.TrimPrefix(r.URL.Path[len(modelsPath):], "/"); model != "" {
		if name, err := h.Models.find(r.Context(), model); err != nil {
			refuse(w, r, err)
		} else {
			writeJSON(w, http.StatusOK, objectOf(name, forAnthropic))
		}
		return
	}
	names, list := h.Models.list(r.Context()), map[string]any{"object": "list"}
	if forAnthropic {
		var err error
		if names, list["has_more"], err = pageOf(names, r.URL.Query()); err != nil {
			refuse(w, r, err)
			return
		}
		list["first_id"], list["last_id"] = nil, nil
		if len(names) > 0 {
			list["first_id"], list["last_id"] = names[0].Model, names[len(names)-1].Model
		}
	}
	objects := []any{}
	for _, name := range names {
		objects = append(objects, objectOf(name, forAnthropic))
	}
	list["data"] = objects
	writeJSON(w, http.StatusOK, list)
}

// pageOf returns the part of a sorted list that the query of an Anthropic client asks for. With no limit, that is all the rest.
func pageOf(names []function.ModelName, query url.Values) (page []function.ModelName, hasMore bool, err error) {
	after, before := query.Get("after_id"), query.Get("before_id")
	page = slices.DeleteFunc(names, func(name function.ModelName) bool {
		return name.Model <= after || before != "" && name.Model >= before
	})
	if !query.Has("limit") {
		return page, false, nil
	}
	switch limit, err := strconv.Atoi(query.Get("limit")); {
	case err != nil || limit < 1:
		return nil, false, refusal.Invalid("limit: %.20q is not a whole number above 0; write one, or leave it out", query.Get("limit"))
	case limit >= len(page):
		return page, false, nil
	case before != "":
		return page[len(page)-limit:], true, nil
	default:
		return page[:limit], true, nil
	}
}
