package handlers

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// DefaultMaxKeys is the default of Config.MaxKeys.
const DefaultMaxKeys = 20_000

// keyStore stores API keys. When a write returns, the keyring shows it.
type keyStore interface {
	CreateKey(ctx context.Context, key apikey.Key) error
	DeleteKey(ctx context.Context, name string) error
	// DamagedKeys says, by name, what is wrong with each stored key that cannot be read. Those are not on the keyring.
	DamagedKeys() map[string]string
}

func (a *api) listKeys(w http.ResponseWriter, _ *http.Request) error {
	list := []apikey.Listed{}
	for _, key := range a.Access.Keys.List() {
		list = append(list, key.Listed())
	}
	for name, damage := range a.Keys.DamagedKeys() {
		list = append(list, apikey.Listed{Spec: apikey.Spec{Name: name}, Damaged: damage})
	}
	slices.SortFunc(list, func(a, b apikey.Listed) int { return strings.Compare(a.Name, b.Name) })
	return writeJSON(w, list)
}

func (a *api) createKey(w http.ResponseWriter, r *http.Request) error {
	body, err := a.readBody(r)
	if err != nil {
		return err
	}
	now := time.Now()
	spec, err := apikey.ParseSpec(body, now)
	if err != nil {
		return err
	}
	key, issued := apikey.Issue(spec, now)
	if err := a.storeKey(r.Context(), key); err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	return json.NewEncoder(w).Encode(issued)
}

// storeKey stores a new key, unless there are too many.
func (a *api) storeKey(ctx context.Context, key apikey.Key) error {
	a.newKeysMu.Lock()
	defer a.newKeysMu.Unlock()
	if err := ctx.Err(); err != nil {
		return err // The client has gone while it waited, so nobody would ever get the secret.
	}
	if limit := cmp.Or(a.MaxKeys, DefaultMaxKeys); a.Access.Keys.Len() >= limit {
		return refusal.New(http.StatusConflict,
			"the limit of %d keys is reached (--max-keys); revoke those that have expired or are not needed, or raise it", limit)
	}
	return a.Keys.CreateKey(ctx, key)
}

func (a *api) revokeKey(w http.ResponseWriter, r *http.Request) error {
	name, err := a.keyToRevoke(r)
	if err != nil {
		return err
	}
	if err := apikey.CheckName(name); err != nil {
		return err
	}
	return acceptUnless(w, a.Keys.DeleteKey(r.Context(), name))
}

// keyToRevoke returns the one name that a request has in its path, its query or its body.
func (a *api) keyToRevoke(r *http.Request) (string, error) {
	body, err := a.readBody(r)
	if err != nil {
		return "", err
	}
	var inBody struct{ Name string }
	if strings.TrimSpace(string(body)) != "" && json.Unmarshal(body, &inBody) != nil {
		return "", refusal.Invalid(`body: it is not the JSON object that this route takes; send one like {"name": "chat"}`)
	}
	var name string
	for _, given := range append(r.URL.Query()["name"], mux.Vars(r)["name"], inBody.Name) {
		if name != "" && given != "" && given != name {
			return "", refusal.Invalid("name: the request names several keys; revoke one at a time")
		}
		name = cmp.Or(name, given)
	}
	return name, nil
}
