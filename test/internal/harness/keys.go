package harness

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// MustCreateKey makes an API key, and returns its secret. From then on, the provider's /v1 needs a key for good.
func (p *Provider) MustCreateKey(t testing.TB, spec apikey.Spec) string {
	t.Helper()
	body, err := json.Marshal(spec)
	Must(t, err)
	response := p.Do(t, http.MethodPost, "/system/keys", string(body))
	var issued apikey.Issued
	if json.Unmarshal([]byte(response.Body), &issued) != nil || response.Status != http.StatusCreated {
		t.Fatalf("making the key %s gave %+v", spec.Name, response)
	}
	return issued.Secret
}

// MustRevokeKey revokes the API key that has a name.
func (p *Provider) MustRevokeKey(t testing.TB, name string) {
	t.Helper()
	if response := p.Do(t, http.MethodDelete, "/system/keys/"+name, ""); response.Status != http.StatusAccepted {
		t.Fatalf("revoking the key %s gave %+v", name, response)
	}
}

// KeyRequest prepares a request that has a secret as its bearer token, or no credentials if the secret is empty.
func (p *Provider) KeyRequest(t testing.TB, secret, method, path, body string) *http.Request {
	t.Helper()
	request := p.Request(t, method, path, body)
	request.Header.Del("Authorization")
	if secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	return request
}

// DoWithKey makes the request that KeyRequest prepares.
func (p *Provider) DoWithKey(t testing.TB, secret, method, path, body string) Response {
	t.Helper()
	response, err := Send(p.KeyRequest(t, secret, method, path, body))
	Must(t, err)
	return response
}
