package suite

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/echo"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// One function goes through it all, since each start costs a cluster seconds.
func modelsNameFindsAndWakesItsFunction(t *testing.T, p *harness.Provider) {
	const (
		named, ours = "faas-slice/openai-model=", "function_name=chatty.openfaas-fn"
		path, body  = "/v1/chat/completions?api-version=1", `{"messages": [{"model": "other"}], "model": "org/chat-3.1:8b"}`
	)
	call := func(body string) (reply echo.Reply) {
		t.Helper()
		response := p.Do(t, http.MethodPost, path, body)
		if err := json.Unmarshal([]byte(response.Body), &reply); err != nil || reply.URI != path || reply.Body != body {
			t.Fatalf("%s gave %+v", body, response)
		}
		return reply
	}
	p.MustDeploy(t, p.Function("chatty", named+"org/chat-3.1:8b"))
	harness.Must(t, p.ScaleFunction(t.Context(), "chatty", "", 0))
	p.AwaitStatus(t, "chatty", "scaled to 0")
	for _, path := range []string{"/v1/models", "/v1/models/org/chat-3.1:8b"} {
		harness.Must(t, harness.Contains(p.Do(t, http.MethodGet, path, "").Body, `"id":"org/chat-3.1:8b"`, `"owned_by":"chatty.openfaas-fn"`))
	}
	if series := p.Metric(t, "faas_slice_function_queue_seconds", ours); len(series) > 0 {
		t.Errorf("before any call there is %v", series)
	}

	first := call(body)
	for _, metric := range []string{"faas_slice_function_queue_seconds", "faas_slice_function_first_byte_seconds", "gateway_function_invocation_total"} {
		p.AwaitSum(t, 1, metric, ours)
	}
	status, err := p.Deploy(t.Context(), p.Function("rival", named+"org/chat-3.1:8b"))
	if status != http.StatusBadRequest || harness.Contains(fmt.Sprint(err), "faas-slice/openai-model", "chatty.openfaas-fn") != nil {
		t.Errorf("a second function of that name gave %d, %v", status, err)
	}

	p.MustUpdate(t, p.Function("chatty", named+"renamed,chatty-lora", "faas-slice/openai-aliases=chatty-alias"))
	requireAliasInAPackedBodyIsRouted(t, p, first.Instance)
	status, err = p.Deploy(t.Context(), p.Function("rival", named+"rival,chatty-alias"))
	if status != http.StatusBadRequest || harness.Contains(fmt.Sprint(err), "chatty-alias", "is taken by the function chatty") != nil {
		t.Errorf("a function that is named as another's alias gave %d, %v", status, err)
	}
	if again := call(`{"model": "renamed"}`); again.Instance != first.Instance {
		t.Errorf("the new name is served by %s, and not by %s", again.Instance, first.Instance)
	}
	if response := p.Do(t, http.MethodPost, path, body); response.Status != http.StatusNotFound || harness.Contains(response.Body, "model_not_found", "renamed") != nil {
		t.Errorf("the old name gave %+v", response)
	}

	harness.Must(t, p.DeleteFunction(t.Context(), "chatty", ""))
	p.AwaitSum(t, 0, "faas_slice_function_first_byte_seconds", ours)
	if listed := p.Do(t, http.MethodGet, "/v1/models", "").Body; strings.Contains(listed, "chatty") {
		t.Errorf("the models are still %s", listed)
	}
}

func requireAliasInAPackedBodyIsRouted(t *testing.T, p *harness.Provider, instance string) {
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, `{"model": "chatty-alias"}`)
	harness.Must(t, errors.Join(err, packer.Close()))
	for _, path := range []string{"/v1/embeddings", "/tokenize", "/detokenize", "/rerank", "/v2/rerank", "/infill"} {
		request := p.Request(t, http.MethodPost, path, packed.String())
		request.Header.Set("Content-Encoding", "gzip")
		response, err := harness.Send(request)
		var reply echo.Reply
		if err != nil || json.Unmarshal([]byte(response.Body), &reply) != nil || reply.URI != path || reply.Instance != instance ||
			reply.Body != `{"model": "renamed"}` || reply.Header["Content-Encoding"] != nil {
			t.Errorf("%s gave %+v, %v", path, response, err)
		}
	}
}

func keyReachesOnlyItsModels(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("fenced", "faas-slice/openai-model=fenced-base,fenced-lora"))
	narrow := p.MustCreateKey(t, apikey.Spec{Name: "fenced-narrow", Models: []string{"fenced-lora"}})
	wide := p.MustCreateKey(t, apikey.Spec{Name: "fenced-wide", Models: []string{"fenced-base", "fenced-lora"}})
	for _, c := range []struct {
		key, method, path, body string
		status                  int
		words                   string
	}{
		{narrow, http.MethodPost, "/tokenize", `{"model": "fenced-lora"}`, http.StatusOK, "Instance"},
		{narrow, http.MethodGet, "/v1/models", "", http.StatusOK, "fenced-lora"},
		{narrow, http.MethodPost, "/v1/messages", `{"model": "unheard-of"}`, http.StatusForbidden, "permission_error"},
		{narrow, http.MethodPost, "/function/fenced/v1/completions", `{}`, http.StatusForbidden, "model_not_allowed"},
		{narrow, http.MethodGet, "/function/fenced", "", http.StatusForbidden, "use one of fenced-lora"},
		{wide, http.MethodGet, "/function/fenced", "", http.StatusOK, "Instance"},
		{"", http.MethodPost, "/v1/messages", `{}`, http.StatusUnauthorized, "authentication_error"},
		{"", http.MethodPost, "/infill", `{}`, http.StatusUnauthorized, "invalid_api_key"},
	} {
		got := p.DoWithKey(t, c.key, c.method, c.path, c.body)
		// The function itself tells its whole environment.
		leaks := c.key == narrow && c.words != "Instance" && strings.Contains(got.Body, "fenced-base")
		if got.Status != c.status || !strings.Contains(got.Body, c.words) || leaks {
			t.Errorf("%s %s gave %+v", c.method, c.path, got)
		}
	}
}

// OpenAIKey checks a provider whose /v1 has that key.
func OpenAIKey(t *testing.T, p *harness.Provider, key string) {
	for sent, want := range map[string]int{key: http.StatusOK, p.Password: http.StatusUnauthorized} {
		request := p.Request(t, http.MethodGet, "/v1/models", "")
		request.Header.Set("Authorization", "Bearer "+sent)
		if response, err := harness.Send(request); err != nil || response.Status != want {
			t.Errorf("got %+v, %v, and not %d", response, err, want)
		}
	}
}
