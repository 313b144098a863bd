package suite

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/testing/dialect"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/mixedcalls"
)

func tokensEqualTheServersOwnCounts(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("metered", "faas-slice/openai-model=metered"))
	p.AwaitReady(t, "metered", 1)
	// A series that begins at 0 shows its first call to increase().
	p.MustCreateKey(t, apikey.Spec{Name: "metered-unused", Models: []string{"metered"}})
	harness.Eventually(t, func() error {
		if series := p.Metric(t, "faas_slice_tokens_total", "key=metered-unused"); len(series) != 3 || harness.Sum(series) != 0 {
			return fmt.Errorf("a key that has made no call has the series %v", series)
		}
		return nil
	})

	servers, calls := []string{dialect.Llama, dialect.VLLM, dialect.SGLang}, 0
	want := mixedcalls.Mix{
		Function: "metered", Model: "metered", Calls: 1000,
		APIs: []string{"chat/completions", "chat/completions", "completions", "responses", "messages", "messages/count_tokens", "embeddings"},
		Prepare: func(request *http.Request) {
			calls++
			request.Header.Set(dialect.Header, servers[calls%len(servers)])
		},
		Counted: func(call mixedcalls.Call, _ string) model.Tokens {
			switch tokens := dialect.TokensFor(call.MaxTokens); call.API {
			case "messages/count_tokens":
				return model.Tokens{}
			case "embeddings":
				return model.Tokens{Input: tokens.Input}
			default:
				return tokens
			}
		},
	}.Run(t, p)

	for _, provider := range eachProvider(p) {
		harness.Eventually(t, func() error {
			var fleet overview.Fleet
			harness.Must(t, json.Unmarshal([]byte(provider.Do(t, http.MethodGet, "/system/fleet?live&function=metered", "").Body), &fleet))
			var sum model.Tokens
			for _, use := range fleet.Live.Tokens {
				sum.Add(use.Tokens)
			}
			if len(fleet.Live.Tokens) != 3 || sum != want {
				return fmt.Errorf("the overview has %+v, and not three keys with %+v", fleet.Live.Tokens, want)
			}
			return nil
		})
	}
}
