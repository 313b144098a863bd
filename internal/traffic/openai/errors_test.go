package openai

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

const anthropic = "Anthropic-Version: 2023-06-01"

// refusesAsAnthropic expects an error of Anthropic's shape.
func (r reply) refusesAsAnthropic(status int, kind, words string) {
	r.Helper()
	var shape struct {
		Type  string
		Error map[string]string
	}
	err := json.Unmarshal([]byte(r.body), &shape)
	if err != nil || r.status != status || shape.Type != "error" || len(shape.Error) != 2 || shape.Error["type"] != kind ||
		!strings.Contains(shape.Error["message"], words) {
		r.Errorf("got %d %.300q, and not Anthropic's %d %s with %q", r.status, r.body, status, kind, words)
	}
}

func TestAnthropicsClientsGetItsErrors(t *testing.T) {
	r := newRig(t, limited(1000, 1<<20))
	r.deploy("f", "m", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r.deploy("empty", "e", nil)
	const messages = "POST /v1/messages"
	r.do(messages, "{}").refusesAsAnthropic(400, "invalid_request_error", "model: it is missing")
	r.do(messages, forM, "Key: k other").refusesAsAnthropic(403, "permission_error", "use one of other")
	r.do("POST /function/f/v1/messages", forM, "Key: k other").refusesAsAnthropic(403, "permission_error", "use one of other")
	r.do(messages+"/count_tokens", `{"model": "x"}`).refusesAsAnthropic(404, "not_found_error", "no function serves")
	r.do("GET /v1/models/x", "", anthropic).refusesAsAnthropic(404, "not_found_error", "no function serves")
	r.do(messages, prompt(1001)).refusesAsAnthropic(413, "request_too_large", "--openai-max-body")
	r.do(messages, forM).refusesAsAnthropic(502, "api_error", "did not answer")
	r.do(messages, `{"model": "e"}`).refusesAsAnthropic(503, "overloaded_error", "no ready replica")
	r.do("POST /v1/messagesque", "{}").refuses(400, "model: it is missing")
}

func TestAnthropicsClientsGetPagesOfModels(t *testing.T) {
	r := newRig(t)
	r.do("GET /v1/models", "", anthropic).is(200, `{"data":[],"first_id":null,"has_more":false,"last_id":null,"object":"list"}`)
	r.deploy("f", "a,b|c", nil)
	r.do("GET /v1/models/c", "", anthropic).is(200, `{"id":"c","object":"model","created":1,"owned_by":"f.ns","type":"model",`+
		`"display_name":"c","created_at":"1970-01-01T00:00:01Z","lifecycle":"active"}`)
	for query, want := range map[string]string{
		"":                     `"first_id":"a","has_more":false,"last_id":"c"`,
		"?limit=2":             `"first_id":"a","has_more":true,"last_id":"b"`,
		"?limit=2&after_id=b":  `"first_id":"c","has_more":false,"last_id":"c"`,
		"?limit=1&before_id=c": `"first_id":"b","has_more":true,"last_id":"b"`,
	} {
		if got := r.do("GET /v1/models"+query, "", anthropic).body; !strings.Contains(got, want) {
			t.Errorf("%q gave %s", query, got)
		}
	}
	r.do("GET /v1/models?limit=0", "", anthropic).refusesAsAnthropic(400, "invalid_request_error", "limit")
}
