package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// MustMakeResponse has a model make a response, and returns its ID. The model's function needs STORES_RESPONSES=1.
func MustMakeResponse(t *testing.T, p *harness.Provider, key, model string) string {
	t.Helper()
	response := p.DoWithKey(t, key, http.MethodPost, "/v1/responses", fmt.Sprintf(`{"model": %q, "background": true}`, model))
	var made struct{ ID string }
	if json.Unmarshal([]byte(response.Body), &made) != nil || made.ID == "" {
		t.Fatalf("making a response gave %+v", response)
	}
	return made.ID
}

// A replica answers only for the responses that it has made, so each 200 shows that the call has reached the right one.
func responseIsOnItsReplicaForItsKeyAlone(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("responder", "faas-slice/openai-model=responder", "STORES_RESPONSES=1", "faas-slice/routing=random",
		"com.openfaas.scale.min=2", "com.openfaas.scale.max=2"))
	p.AwaitReady(t, "responder", 2)
	routers := eachRouter(t, p, "responder", 2)
	owner, other := p.MustCreateKey(t, apikey.Spec{Name: "response-owner"}), p.MustCreateKey(t, apikey.Spec{Name: "response-other"})
	for _, router := range routers {
		for _, key := range []string{owner, other} {
			harness.Eventually(t, func() error {
				return harness.Contains(router.DoWithKey(t, key, http.MethodGet, "/v1/models", "").Body, "responder")
			})
		}
	}
	const continues = `{"model": "responder", "previous_response_id": "ID"}`
	for round := range 4 {
		id, router := MustMakeResponse(t, routers[round%len(routers)], owner, "responder"), routers[(round+1)%len(routers)]
		for _, c := range []struct{ method, path, body string }{
			{http.MethodGet, "/v1/responses/ID", ""},
			{http.MethodGet, "/v1/responses/ID?stream=true", ""},
			{http.MethodGet, "/v1/responses/ID/input_items", ""},
			{http.MethodGet, "/function/responder/v1/responses/ID", ""},
			{http.MethodPost, "/v1/responses", continues},
			{http.MethodPost, "/function/responder/v1/responses", continues},
			{http.MethodPost, "/v1/responses/ID/cancel", ""},
			{http.MethodDelete, "/v1/responses/ID", ""},
		} {
			call := func(key, id string) harness.Response {
				return router.DoWithKey(t, key, c.method, strings.ReplaceAll(c.path, "ID", id), strings.ReplaceAll(c.body, "ID", id))
			}
			if got := call(owner, id); got.Status != http.StatusOK {
				t.Errorf("%+v gave its owner %+v", c, got)
			}
			unknown, strangers := call(owner, "resp_unknown"), []string{other}
			if strings.HasPrefix(c.path, "/function/") {
				strangers = append(strangers, "")
			}
			for _, key := range strangers {
				if got := call(key, id); got.Status != http.StatusNotFound || got.Body != unknown.Body {
					t.Errorf("%+v gave a stranger %+v, and for an unknown ID %+v", c, got, unknown)
				}
			}
		}
	}

	id := MustMakeResponse(t, p, owner, "responder")
	harness.Must(t, p.ScaleFunction(t.Context(), "responder", "", 0))
	p.AwaitStatus(t, "responder", "scaled to 0")
	harness.Eventually(t, func() error {
		return harness.Contains(p.DoWithKey(t, owner, http.MethodGet, "/v1/responses/"+id, "").Body, "no longer running")
	})
	if status := p.AwaitStatus(t, "responder"); status.Replicas != 0 {
		t.Errorf("the call has woken %d replicas", status.Replicas)
	}
}

func responseWakesItsParkedReplicaBesideAnAwakeOne(t *testing.T, p *harness.Provider) {
	settings := []string{twoGi, "faas-slice/openai-model=dozer", "STORES_RESPONSES=1", "faas-slice/routing=random",
		"com.openfaas.scale.min=2", "com.openfaas.scale.max=2"}
	// Neither replica may park before it has made a response: one call at a time would never wake it again.
	p.MustDeploy(t, p.Function("dozer", append(settings, parksLate)...))
	retrieve := func(id string) (instance string) {
		response := p.Do(t, http.MethodGet, "/v1/responses/"+id, "")
		var stored struct{ Instance string }
		if err := json.Unmarshal([]byte(response.Body), &stored); err != nil || response.Status != http.StatusOK {
			t.Fatalf("retrieving a response gave %+v", response)
		}
		return stored.Instance
	}
	polled, resting := MustMakeResponse(t, p, "", "dozer"), ""
	harness.Eventually(t, func() error {
		if resting = MustMakeResponse(t, p, "", "dozer"); retrieve(resting) == retrieve(polled) {
			return errors.New("one replica has made all responses")
		}
		return nil
	})
	p.MustUpdate(t, p.Function("dozer", append(settings, parkSoon)...))
	harness.Eventually(t, func() error {
		retrieve(polled)
		return harness.Contains((*p.AwaitStatus(t, "dozer").Annotations)[function.KeyStatus], "1 parked")
	})
	retrieve(resting)
}
