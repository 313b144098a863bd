package usage

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/engine"
)

const llamaToken = `data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" the"}}],"created":1767225600,` +
	`"id":"chatcmpl-0123456789abcdef0123456789abcdef","model":"m","system_fingerprint":"b9222","object":"chat.completion.chunk",` +
	`"timings":{"cache_n":0,"prompt_n":31,"prompt_ms":20.5,"prompt_per_token_ms":0.6612903225806451,"prompt_per_second":1512.1951,` +
	`"predicted_n":1,"predicted_ms":0.001,"predicted_per_token_ms":0.001,"predicted_per_second":1000000.0}}` + "\n\n"

func startReply(servers *Servers, body []byte, mediaType string) *Meter {
	m := servers.NewMeter(&http.Request{Method: http.MethodPost}, "/v1/chat/completions", true)
	m.ForModelServer(nil, engine.StreamUsage{Running: engine.TimingsPerToken})
	m.ReadRequest(nil, body)
	m.Attempt("replica", false)
	m.Edit(io.MultiReader())
	m.Reply(&http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {mediaType}}})
	return m
}

func BenchmarkUpToTheFirstToken(b *testing.B) {
	const message = `{"role":"user","content":"` + "Tell me about the tides, and say \\\"done\\\" at the end.\\n" + `%s"},`
	for _, kib := range []int{1, 100} {
		one := fmt.Sprintf(message, strings.Repeat("word ", 188))
		body := []byte(`{"messages":[` + strings.Repeat(one, kib) + `{}],"model":"m","stream":true}`)
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) {
			var servers Servers
			for event := []byte(llamaToken); b.Loop(); {
				startReply(&servers, body, "text/event-stream").Pass(event, false)
			}
		})
	}
}

func BenchmarkEachToken(b *testing.B) {
	m, event := startReply(&Servers{}, []byte(`{"stream":true}`), "text/event-stream"), []byte(llamaToken)
	for b.Loop() {
		m.Pass(event, false)
	}
}

func BenchmarkEmbeddings(b *testing.B) {
	m, numbers := startReply(&Servers{}, nil, "application/json"), []byte(strings.Repeat("-0.012345678,", 2500))
	m.Pass([]byte(`{"data":[`), false)
	b.SetBytes(int64(len(numbers)))
	for b.Loop() {
		m.Pass(numbers, false)
	}
}
