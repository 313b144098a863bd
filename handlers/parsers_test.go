package handlers

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const groupWithAliases = "# a comment\n---\nmetadata: {name: g}\nspec:\n  members:\n" +
	"  - &a {name: a, dependencies: [&c c]}\n  - {<<: *a, name: b}\n  - name: *c\n---\n"

func TestGroupMayUseAliasesThatDoNotExplode(t *testing.T) {
	object, err := decodeGroup([]byte(groupWithAliases), 2<<20)
	if err != nil || len(object.Spec.Members) != 3 || object.Spec.Members[1].Dependencies[0] != object.Spec.Members[2].Name {
		t.Errorf("%+v, %v", object, err)
	}
	bomb := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 300) + "]\n"
	for _, body := range []string{bomb, "---\n" + bomb, groupWithAliases + bomb, "null\n---#\n" + bomb} {
		if _, err := decodeGroup([]byte(body), 2<<20); err == nil || !strings.Contains(err.Error(), "aliases add more") {
			t.Errorf("%.30q gave %.200v", body, err)
		}
	}
}

func FuzzAcceptedGroupReadsBackTheSame(f *testing.F) {
	f.Add(groupWithAliases)
	f.Add(`{"kind": "FunctionGroup", "metadata": {"name": "g"}, "spec": {"order": "KahnSort", "members": [{"name": "a"}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		object, err := decodeGroup([]byte(body), 2<<20)
		if err != nil {
			return
		}
		if err := group.Admit(object, nil, nil); err != nil {
			if refusal.Status(err) != http.StatusBadRequest {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		written, _ := json.Marshal(map[string]any{"spec": object.Spec})
		again, err := decodeGroup(written, 2<<20)
		if object.Spec.Order == "" && (err != nil || !equality.Semantic.DeepEqual(again.Spec, object.Spec)) {
			t.Fatalf("%s reads back as %+v, %v", written, again.Spec, err)
		}
	})
}

func FuzzJSONBodyIsReadOrGetsA400(f *testing.F) {
	f.Add(`{"service": "f", "labels": {"a": 1}}`)
	f.Add(`{"service": "f", "lables": {}, "limits": {"cpu": [1]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		request := httptest.NewRequest(http.MethodPost, "/system/functions", strings.NewReader(body))
		err := (&api{}).readJSON(request, new(types.FunctionDeployment), "{}")
		if err == nil && !json.Valid([]byte(body)) || err != nil && refusal.Status(err) != http.StatusBadRequest {
			t.Fatalf("it gave %v", err)
		}
	})
}
