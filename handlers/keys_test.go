package handlers

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/mux"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

type revokedKeys struct {
	keyStore
	names []string
}

func (r *revokedKeys) DeleteKey(_ context.Context, name string) error {
	r.names = append(r.names, name)
	return nil
}

func TestRevokingTakesOneValidNameFromAnyPlace(t *testing.T) {
	for _, c := range []struct{ inPath, query, body, revoked string }{
		{"chat", "", "", "chat"}, {"", "name=chat", "\n", "chat"}, {"", "", `{"name": "chat", "priority": 1}`, "chat"},
		{"chat", "name=chat", `{"name": "chat"}`, "chat"},
		{"", "", "", ""}, {"", "", "chat", ""}, {"", "name=../secrets/a", "", ""}, {"", "name=a&name=b", "", ""},
		{"a", "", `{"name": "b"}`, ""}, {"openai-key-file", "", "", ""},
	} {
		store := &revokedKeys{}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodDelete, "/system/keys?"+c.query, strings.NewReader(c.body))
		a := &api{Config: Config{Keys: store}}
		err := a.revokeKey(httptest.NewRecorder(), mux.SetURLVars(request, map[string]string{"name": c.inPath}))
		if strings.Join(store.names, ",") != c.revoked || c.revoked == "" && refusal.Status(err) != http.StatusBadRequest {
			t.Errorf("%+v revoked %q, with %v", c, store.names, err)
		}
	}
}
