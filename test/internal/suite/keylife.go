package suite

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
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

func keyExpires(t *testing.T, p *harness.Provider) {
	expires := time.Now().Add(5 * time.Second)
	secret := p.MustCreateKey(t, apikey.Spec{Name: "brief", Expires: expires})
	if early := p.DoWithKey(t, secret, http.MethodGet, "/v1/models", ""); early.Status != http.StatusOK && time.Now().Before(expires) {
		t.Errorf("before it expired, it gave %+v", early)
	}
	time.Sleep(time.Until(expires))
	KeyGets(t, http.StatusUnauthorized, secret, eachProvider(p)...)
	harness.Must(t, harness.Contains(p.DoWithKey(t, secret, http.MethodGet, "/v1/models", "").Body, "brief expired"))
	p.MustRevokeKey(t, "brief")
}

func oneOfManyMakersGetsAKeysName(t *testing.T, p *harness.Provider) {
	all := eachProvider(p)
	responses := make([]harness.Response, 8)
	var making sync.WaitGroup
	for i := range responses {
		request := all[i%len(all)].Request(t, http.MethodPost, "/system/keys", `{"name": "contested"}`)
		making.Go(func() { responses[i], _ = harness.Send(request) }) // An error leaves a status of 0.
	}
	making.Wait()
	winners := slices.DeleteFunc(responses, func(r harness.Response) bool { return r.Status == http.StatusConflict })
	var issued apikey.Issued
	if len(winners) != 1 || json.Unmarshal([]byte(winners[0].Body), &issued) != nil {
		t.Fatalf("those that met no conflict got %+v", winners)
	}
	KeyGets(t, http.StatusOK, issued.Secret, all...)
}

func keyCommandMakesListsAndRevokes(t *testing.T, p *harness.Provider) {
	run := func(words string) (string, error) { return p.Run(t, "", strings.Fields("key "+words)...) }
	output, err := run("create typed --models a,org/b --priority -5 --requests-per-minute 600 --tokens-per-minute 7000 --expires 2999-01-31")
	harness.Must(t, err)
	secret := strings.TrimSuffix(output, "\n")
	KeyGets(t, http.StatusOK, secret, p)

	output, err = run("list")
	harness.Must(t, err)
	harness.Must(t, harness.Contains(strings.Join(strings.Fields(output), " "), "typed -5 600 7000 ", " 2999-01-31T00:00:00Z a,org/b"))
	for words, cause := range map[string]string{
		"create typed": "already", "create open --models=": "list is empty", "create open --expires=": "--expires",
		"revoke absent": "no key named absent", "revoke " + secret: "give its name", "revok typed": "not a command",
		"delete absent": "no key named absent", "create open --tokens-per-minute 100k": `--tokens-per-minute: "100k" is not a whole number`,
	} {
		if _, err := run(words); err == nil || !strings.Contains(err.Error(), cause) || apikey.ContainsSecret(err.Error()) {
			t.Errorf("%s gave %v", words, err)
		}
	}
	_, err = run("revoke typed")
	harness.Must(t, err)
	KeyGets(t, http.StatusUnauthorized, secret, p)

	output, err = run("create scripted --json")
	harness.Must(t, err)
	var issued apikey.Issued
	harness.Must(t, json.Unmarshal([]byte(output), &issued))
	KeyGets(t, http.StatusOK, issued.Secret, p)
}

// KeysOutlastRestarts checks that keys, revocations and the closing of /v1 are stored, and that no secret is. The function restart
// replaces all providers, and kept returns all that they have stored and logged.
func KeysOutlastRestarts(t *testing.T, p *harness.Provider, restart func() *harness.Provider, kept func() string) {
	lasting := p.MustCreateKey(t, apikey.Spec{Name: "lasting", Models: []string{"m"}, Priority: 7, TokensPerMinute: 5000})
	revoked := p.MustCreateKey(t, apikey.Spec{Name: "revoked"})
	KeyGets(t, http.StatusOK, revoked, p)
	p.MustRevokeKey(t, "revoked")
	before := p.Do(t, http.MethodGet, "/system/keys", "").Body
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(lasting)))
	if text := kept(); apikey.ContainsSecret(text+before) || !strings.Contains(text, hash) || strings.Contains(before, hash) {
		t.Errorf("only a hash may be kept, and not even that listed; the list is %s, and this is kept:\n%s", before, text)
	}

	p = restart()
	KeyGets(t, http.StatusOK, lasting, eachProvider(p)...)
	KeyGets(t, http.StatusUnauthorized, revoked, eachProvider(p)...)
	after := p.Do(t, http.MethodGet, "/system/keys", "").Body
	if after != before {
		t.Errorf("the keys were %s, and are %s", before, after)
	}

	var list []apikey.Listed
	harness.Must(t, json.Unmarshal([]byte(after), &list))
	for _, key := range list {
		p.MustRevokeKey(t, key.Name)
	}
	KeyGets(t, http.StatusUnauthorized, "", eachProvider(restart())...)
}
