package usage

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/faas-slice/faas-slice/internal/model/engine"
)

func edited(t *testing.T, body []byte, running engine.RunningUsage) []byte {
	t.Helper()
	a := readStreamRequest(body).ask(askRunning, engine.StreamUsage{Running: running})
	text, err := io.ReadAll(&splicedReader{source: iotest.HalfReader(bytes.NewReader(body)), splices: a.splices})
	if err != nil || int64(len(text)-len(body)) != a.growth() {
		t.Fatalf("%s became %s, which is not %d bytes more: %v", body, text, a.growth(), err)
	}
	return text
}

// requests maps a body to what an unknown server gets, or to "" if that is the same.
var requests = map[string]string{
	` { "stream" : true , "n":1.50 } `:                               ` { "stream" : true , "n":1.50,"stream_options":{"include_usage":true} } `,
	`{"stream_options":null,"stream":true}`:                          `{"stream_options":{"include_usage":true},"stream":true}`,
	`{"stream_options":{ },"stream":1}`:                              `{"stream_options":{"include_usage":true },"stream":1}`,
	`{"stream_options":{"x":[{}]},"stream":"True"}`:                  `{"stream_options":{"x":[{}],"include_usage":true},"stream":"True"}`,
	`{"stream":true,"stream_options":{"include_usage":false,"x":1}}`: `{"stream":true,"stream_options":{"include_usage":true,"x":1}}`,
	`{"stream":false,"t":NaN,"str\u0065am":true}`:                    `{"stream":false,"t":NaN,"str\u0065am":true,"stream_options":{"include_usage":true}}`,
	`{"stream":true,"stream_options":{"include_usage":true}}`:        "",
	`{"stream":"\u0074rue"}`:                                         `{"stream":"\u0074rue","stream_options":{"include_usage":true}}`,
	`{"stream":1.00e0}`:                                              `{"stream":1.00e0,"stream_options":{"include_usage":true}}`,
	`{"stream":true,"stream_options":"all"}`:                         "",
	`{"stream":false,"messages":[{"stream":true}]}`:                  "",
	`{"prompt":"\",\"stream\":true"}`:                                "",
	`["stream",true]`:                                                "",
	`{"stream":tr`:                                                   "",
	``:                                                               "",
}

func TestOnlyTheOptionChangesInABody(t *testing.T) {
	for body, want := range requests {
		if want == "" {
			want = body
		}
		if got := edited(t, []byte(body), ""); string(got) != want {
			t.Errorf("%s became %s, and not %s", body, got, want)
		}
	}
	if got := edited(t, []byte(`{"stream":true,"stop":["\n"]}`), engine.TimingsPerToken); strings.Contains(string(got), "timings") {
		t.Errorf("a call with a stop word became %s", got)
	}
}

func FuzzAskingChangesNothingElse(f *testing.F) {
	for body := range requests {
		f.Add([]byte(body), true)
		f.Add([]byte(body), false)
	}
	f.Fuzz(func(t *testing.T, body []byte, isLlama bool) {
		running := engine.ContinuousUsageStats
		if isLlama {
			running = engine.TimingsPerToken
		}
		text := edited(t, body, running)
		var before, after map[string]any
		if json.Unmarshal(body, &before) != nil || !utf8.Valid(body) {
			return
		}
		if err := json.Unmarshal(text, &after); err != nil {
			t.Fatalf("%s became %s: %v", body, text, err)
		}
		given, _ := before["stream_options"].(map[string]any)
		options, _ := after["stream_options"].(map[string]any)
		if before["stream"] == true && (given != nil || before["stream_options"] == nil) {
			if value, _ := json.Marshal(options["include_usage"]); !isTrue(value) {
				t.Errorf("%s became %s, which does not ask", body, text)
			}
		}
		for _, object := range []map[string]any{given, options} {
			delete(object, "include_usage")
			delete(object, "continuous_usage_stats")
		}
		for _, object := range []map[string]any{before, after} {
			delete(object, "stream_options")
			delete(object, "timings_per_token")
		}
		if !reflect.DeepEqual(before, after) || len(given)+len(options) > 0 && !reflect.DeepEqual(given, options) {
			t.Errorf("%s became %s", body, text)
		}
	})
}

func TestNoSpellingOfAPathEscapes(t *testing.T) {
	for target, want := range map[string]api{
		"/v1/chat/completions?a=/cancel": chatAPI, "/chat/completions": chatAPI, "/v1//chat/%63ompletions/": chatAPI,
		"/v1/chat/completions#/cancel": chatAPI, "/v1/x/../Completions": completionsAPI, "/completions": modelAPI,
		"/infill": modelAPI, "/v1/responses": modelAPI, "/v1/responses/resp_1/cancel": storedAPI, "/resize": unknownAPI,
	} {
		if got := apiOf(target); got != want {
			t.Errorf("%s is API %d, and not %d", target, got, want)
		}
	}
}

func TestPlainCallsAndRetrievalsHaveNoMeter(t *testing.T) {
	var servers Servers
	post, get := &http.Request{Method: http.MethodPost}, &http.Request{Method: http.MethodGet}
	allocations := testing.AllocsPerRun(10, func() {
		if servers.NewMeter(post, "/Resize%20it//?w=1", false) != nil || servers.NewMeter(get, "/v1/responses/resp_1", true) != nil {
			t.Error("there is a meter")
		}
	})
	if allocations > 0 || servers.NewMeter(post, "/v1/responses/resp_1/cancel", true) != nil || servers.NewMeter(post, "/", true) == nil {
		t.Errorf("there were %v allocations, or the wrong calls have a meter", allocations)
	}
}
