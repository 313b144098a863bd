package openai

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
)

// hasModels reports whether a key may call only the models that it lists.
func hasModels(key *apikey.Key) bool { return key != nil && len(key.Models) > 0 }

// checkMayCall refuses a name that a key does not list, in the same words whether or not any function has that name.
func checkMayCall(key *apikey.Key, model string) error {
	if key.MayCall(model) {
		return nil
	}
	return notAllowed("model: the API key %s may not call %.80q; %s", key.Name, model, suggestModels(key.Models))
}

func notAllowed(format string, args ...any) error {
	return codedError{refusal.New(http.StatusForbidden, format, args...), "model_not_allowed", modelField}
}

// checkMentions refuses a call in which a server could find a model that the call's key does not list. Servers differ in how
// they read a call, so every way counts.
func (c *call) checkMentions() error {
	if !hasModels(c.key) {
		return nil
	}
	if err := cmp.Or(c.fields.err, c.fields.doubt); err != nil {
		return err
	}
	for _, m := range slices.Concat(c.fields.models, c.modelsInQuery) {
		switch {
		case m.invalid:
			return errModelInvalid
		case m.value == "":
			return refusal.Invalid("model: it is empty, which would leave the choice to the server; %s", suggestModels(c.key.Models))
		case !c.key.MayCall(m.value):
			return checkMayCall(c.key, m.value)
		}
	}
	return nil
}

// checkNotDefault refuses a call whose server would answer with its first model, although the key was checked for another. Most
// servers look for the model in the body alone.
func (c *call) checkNotDefault(name function.ModelName) error {
	if !hasModels(c.key) || name.Served() == name.First || len(c.bytes()) == 0 {
		return nil
	}
	if inBody, _ := c.fields.model(); inBody == "" {
		return refusal.Invalid(`model: the server may not read ?model=; name %q in the body's field "model"`, name.Model)
	}
	return nil
}

// CheckFunction refuses a call to /function/NAME, unless its key has no list of models, or lists the function itself or every
// name that the function's server knows.
func (m Models) CheckFunction(ctx context.Context, key *apikey.Key, ref function.Ref, defaultNamespace string) error {
	if !hasModels(key) || m.listsAllNames(ctx, key, ref) {
		return nil
	}
	spellings := []string{ref.String()}
	if ref.Namespace == defaultNamespace {
		spellings = append(spellings, ref.Name)
	}
	for _, text := range spellings {
		// A key for the model "qwen" is not meant for an unrelated function of that name.
		if _, isModel := m.owner(ctx, text); key.MayCall(text) && !isModel {
			return nil
		}
	}
	return notAllowed("the API key %s may not call the function %.80q; %s", key.Name, ref.String(), suggestModels(key.Models))
}

func (m Models) listsAllNames(ctx context.Context, key *apikey.Key, ref function.Ref) bool {
	claims := m.Table.ClaimsOf(ref)
	for _, claim := range claims {
		if owner, _ := m.owner(ctx, claim.Model); !claim.Alias && (owner.By != ref || !key.MayCall(claim.Model)) {
			return false
		}
	}
	return len(claims) > 0
}

// HideOthers returns the router's refusal of a call to a function, without the names of the models that take its room if the
// call's key may not see all models.
func (m Models) HideOthers(ctx context.Context, ref function.Ref, err error) error {
	if !hasModels(calltrace.KeyOf(ctx)) || refusal.Status(err) != http.StatusServiceUnavailable {
		return err
	}
	status := m.Table.Status(ref)
	if !status.WaitsOnlyForRoom {
		return err
	}
	status.WaitsOnlyForRoom = false
	return refusal.Public(http.StatusServiceUnavailable, "%s has no ready replica: %s", ref, status.Public(ref))
}
