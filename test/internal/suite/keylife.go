package suite

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// eachProvider returns a client for each of the providers behind p's address.
func eachProvider(p *harness.Provider) (all []*harness.Provider) {
	for _, url := range p.Routers() {
		all = append(all, harness.Connect(url, p.Password, p.Image, p.Command))
	}
	return all
}

// KeyGets checks, without waiting, that each of the providers answers /v1/models with a status when it is sent a secret.
func KeyGets(t *testing.T, status int, secret string, providers ...*harness.Provider) {
	t.Helper()
	for _, p := range providers {
		if response := p.DoWithKey(t, secret, http.MethodGet, "/v1/models", ""); response.Status != status {
			t.Errorf("%s gave %+v, and not %d", p.URL, response, status)
		}
	}
}

func firstKeyClosesTheModelAPIForGood(t *testing.T, p *harness.Provider) {
	all := eachProvider(p)
	if response := p.Do(t, http.MethodPost, "/system/keys", `{"name": "first", "model": "m"}`); response.Status != http.StatusBadRequest {
		t.Errorf("a misspelt field gave %+v", response)
	}
	KeyGets(t, http.StatusOK, "", all...)
	p.MustCreateKey(t, apikey.Spec{Name: "first"})
	KeyGets(t, http.StatusUnauthorized, "", all...)
	p.MustRevokeKey(t, "first")
	KeyGets(t, http.StatusUnauthorized, "", all...)
	if list := p.Do(t, http.MethodGet, "/system/keys", "").Body; list != "[]\n" {
		t.Errorf("the keys are %s", list)
	}
}

func keyIsMadeUsedListedAndRevoked(t *testing.T, p *harness.Provider) {
	const spec = `{"name":"life","models":["lively"],"priority":-3,"requestsPerMinute":6000,"tokensPerMinute":9000,` +
		`"expires":"2999-01-31T00:00:00Z",`
	p.MustDeploy(t, p.Function("lively", "faas-slice/openai-model=lively"))
	all := eachProvider(p)
	first, last := all[0], all[len(all)-1]
	response := first.Do(t, http.MethodPost, "/system/keys", strings.TrimSuffix(spec, ",")+"}")
	var issued apikey.Issued
	harness.Must(t, json.Unmarshal([]byte(response.Body), &issued))
	if !strings.HasPrefix(response.Body, spec) || response.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("making it gave %+v", response)
	}
	KeyGets(t, http.StatusOK, issued.Secret, all...)
	KeyGets(t, http.StatusUnauthorized, p.Password, all...)

	// The test function's reply has all the headers that it got.
	called := last.DoWithKey(t, issued.Secret, http.MethodPost, "/v1/chat/completions", `{"model": "lively"}`)
	if called.Status != http.StatusOK || apikey.ContainsSecret(called.Body) {
		t.Errorf("a call gave %+v", called)
	}
	list := last.Do(t, http.MethodGet, "/system/keys", "").Body
	harness.Must(t, harness.Contains(list, spec+`"created":"`+issued.Created.Format(time.RFC3339)+`"}`))
	if withKey := last.DoWithKey(t, issued.Secret, http.MethodGet, "/system/keys", ""); withKey.Status != http.StatusUnauthorized {
		t.Errorf("a key in place of the password gave %+v", withKey)
	}

	if revoked := last.Do(t, http.MethodDelete, "/system/keys", `{"name": "life"}`); revoked.Status != http.StatusAccepted {
		t.Errorf("revoking it gave %+v", revoked)
	}
	KeyGets(t, http.StatusUnauthorized, issued.Secret, all...)
	if again := first.Do(t, http.MethodDelete, "/system/keys?name=life", ""); again.Status != http.StatusNotFound {
		t.Errorf("revoking it again gave %+v", again)
	}
	KeyGets(t, http.StatusOK, first.MustCreateKey(t, apikey.Spec{Name: "life"}), all...)
	KeyGets(t, http.StatusUnauthorized, issued.Secret, all...)
}
