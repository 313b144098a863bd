// Package mixedcalls makes many kinds of calls to a model, and compares the provider's counters with what the server has counted.
package mixedcalls

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// Call is one call of the mix.
type Call struct {
	// API is the path below /v1/.
	API       string
	MaxTokens int64
}

// Mix describes the calls. They use three keys and both routes, and are streamed or not, with or without asking for usage.
type Mix struct {
	Function, Model string
	Calls           int
	// APIs are paths below /v1/.
	APIs []string
	// Prepare, if set, may change a request.
	Prepare func(*http.Request)
	// Counted returns what the server has counted for a call that had this reply.
	Counted func(call Call, reply string) model.Tokens
}

var modes = []string{
	`"stream": false`, `"stream": true`, `"stream": true, "stream_options": {"include_usage": true}`,
	`"stream": true, "stream_options": {"include_usage": false}`,
}

func (c Call) body(modelName, mode string, topic int) string {
	text := fmt.Sprintf(`"Tell me about the usage of number %d"`, topic)
	prompt := `"messages": [{"role": "user", "content": ` + text + `}]`
	switch c.API {
	case "completions":
		prompt = `"prompt": ` + text
	case "responses", "embeddings":
		prompt = `"input": ` + text
	}
	return fmt.Sprintf(`{"model": %q, %s, %s, "max_tokens": %d, "max_output_tokens": %[4]d}`, modelName, prompt, mode, c.MaxTokens)
}

// Run makes the keys and the calls, requires each key's counters to equal the server's counts, and returns the sum of those.
func (m Mix) Run(t *testing.T, p *harness.Provider) (sum model.Tokens) {
	t.Helper()
	var (
		names, secrets [3]string
		counted        [3]model.Tokens
		mu             sync.Mutex
		callers        errgroup.Group
	)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", m.Function, i)
		secrets[i] = p.MustCreateKey(t, apikey.Spec{Name: names[i]})
	}
	callers.SetLimit(4)
	random := rand.New(rand.NewPCG(1, 2))
	for range m.Calls {
		key, call := random.IntN(len(names)), Call{API: m.APIs[random.IntN(len(m.APIs))], MaxTokens: 1 + random.Int64N(8)}
		route := []string{"", "", "/function/" + m.Function}[random.IntN(3)]
		body := call.body(m.Model, modes[random.IntN(len(modes))], random.IntN(20))
		request := p.KeyRequest(t, secrets[key], http.MethodPost, route+"/v1/"+call.API, body)
		if m.Prepare != nil {
			m.Prepare(request)
		}
		callers.Go(func() error {
			reply, err := harness.Send(request)
			if err != nil || reply.Status != http.StatusOK {
				return fmt.Errorf("%s with %s gave %+v: %w", request.URL.Path, body, reply, err)
			}
			mu.Lock()
			defer mu.Unlock()
			counted[key].Add(m.Counted(call, reply.Body))
			return nil
		})
	}
	harness.Must(t, callers.Wait())
	for i, tokens := range counted {
		for kind, want := range map[string]int64{"input": tokens.Input, "cached": tokens.Cached, "output": tokens.Output} {
			p.AwaitSum(t, float64(want), "faas_slice_tokens_total",
				"function_name="+m.Function+".openfaas-fn", "key="+names[i], "kind="+kind)
		}
		sum.Add(tokens)
	}
	return sum
}
