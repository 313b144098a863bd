//go:build llama

package llama_test

import (
	"bufio"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/llama"
	"github.com/faas-slice/faas-slice/test/internal/mixedcalls"
)

// countedIn reads the counts that llama-server gives any client, which for a stream of chat are its timings.
func countedIn(_ mixedcalls.Call, reply string) (tokens model.Tokens) {
	for line := range strings.Lines(reply) {
		data := gjson.Parse(strings.TrimPrefix(line, "data: "))
		if timings := data.Get("timings"); timings.Exists() {
			tokens.Cached, tokens.Output = timings.Get("cache_n").Int(), timings.Get("predicted_n").Int()
			tokens.Input = timings.Get("prompt_n").Int() + tokens.Cached
			continue
		}
		for _, usage := range data.Get("[usage,response.usage,message.usage]").Array() {
			if input := usage.Get("input_tokens"); input.Exists() {
				read := usage.Get("cache_read_input_tokens").Int()
				tokens.Input, tokens.Cached = input.Int()+read, read+usage.Get("input_tokens_details.cached_tokens").Int()
			}
			tokens.Output = usage.Get("output_tokens").Int()
		}
	}
	return tokens
}

func ownCounter(t *testing.T, server *harness.Provider, name string) int64 {
	t.Helper()
	match := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\S+)`).FindStringSubmatch(server.Do(t, http.MethodGet, "/metrics", "").Body)
	if match == nil {
		t.Fatalf("the server has no metric %s", name)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	harness.Must(t, err)
	return int64(value)
}

// changing matches what differs between two equal calls.
var changing = regexp.MustCompile(`"(id|created|\w+_ms|\w+_per_second)":("[^"]*"|[^,}]*)`)

func TestUsageOfLlamaServer(t *testing.T) {
	p := llama.Start(t, binaries)
	server := harness.Connect(llama.URL(t, p), "", "", "")

	t.Run("CountersEqualTheServersOwn", func(t *testing.T) {
		sum := mixedcalls.Mix{
			Function: llama.Function, Model: llama.Model, Calls: 1000, Counted: countedIn,
			APIs: []string{"chat/completions", "chat/completions", "completions", "responses", "messages", "messages/count_tokens"},
		}.Run(t, p.Provider)
		prefilled, predicted := ownCounter(t, server, "prompt_tokens_total"), ownCounter(t, server, "tokens_predicted_total")
		t.Logf("the provider counts %+v; the server's metrics have %d prefilled and %d predicted", sum, prefilled, predicted)
		if sum.Input-sum.Cached != prefilled || sum.Output != predicted || sum.Cached == 0 {
			t.Error("they differ")
		}
	})

	const prompt = `"prompt": "Hello", "messages": [{"role": "user", "content": "Hello"}], "stream": true, "temperature": 0`
	t.Run("StreamIsAsFromTheServerItself", func(t *testing.T) {
		secret := p.MustCreateKey(t, apikey.Spec{Name: "compared"})
		for _, path := range []string{"/v1/chat/completions", "/v1/completions"} {
			for _, option := range []string{
				``, `, "stream_options": {"include_usage": false}`, `, "stream_options": {"include_usage": true}`,
				`, "timings_per_token": true`, `, "return_progress": true`, `, "logprobs": true`, `, "stop": ["e"]`,
			} {
				if path == "/v1/completions" {
					option = strings.Replace(option, `"logprobs": true`, `"logprobs": 2`, 1)
				}
				body := fmt.Sprintf(`{"model": %q, %s, "max_tokens": 8, "cache_prompt": false%s}`, llama.Model, prompt, option)
				want := changing.ReplaceAllString(server.Do(t, http.MethodPost, path, body).Body, "$1")
				got := changing.ReplaceAllString(p.DoWithKey(t, secret, http.MethodPost, path, body).Body, "$1")
				if got != want || !strings.Contains(got, "[DONE]") {
					t.Errorf("%s with %s gave\n%s\nand not\n%s", path, body, got, want)
				}
			}
		}
	})

	t.Run("FirstStreamOfAServerThatAScriptStarts", func(t *testing.T) {
		d := p.Function("scripted", "kubeshare/gpu_request=0.25", "faas-slice/model=weights", "faas-slice/openai-model=scripted",
			"com.openfaas.ready.http.path=/health", "faas-slice/command=sh -c 'exec llama-server \"$@\"' sh",
			"faas-slice/args=--port $(port) --model $(FAAS_SLICE_MODEL_DIR)/tiny.gguf --threads 1 --alias "+llama.Model)
		d.EnvProcess = ""
		p.MustDeploy(t, d)
		p.AwaitReady(t, "scripted", 1)
		secret := p.MustCreateKey(t, apikey.Spec{Name: "first"})
		body := fmt.Sprintf(`{"model": %q, %s, "max_tokens": 8, "cache_prompt": false}`, llama.Model, prompt)
		var input int64
		for _, path := range []string{"/v1/chat/completions", "/v1/completions", "/v1/chat/completions"} {
			own := server.Do(t, http.MethodPost, path, body).Body
			input += countedIn(mixedcalls.Call{}, own).Input
			got := p.DoWithKey(t, secret, http.MethodPost, "/function/scripted"+path, body).Body
			if changing.ReplaceAllString(got, "$1") != changing.ReplaceAllString(own, "$1") || input == 0 {
				t.Errorf("%s gave\n%s\nand not\n%s", path, got, own)
			}
		}
		p.AwaitSum(t, float64(input), "faas_slice_tokens_total", "key=first", "kind=input")
	})

	t.Run("AbandonedStreamHasItsInput", func(t *testing.T) {
		const path, read = "/v1/chat/completions", 5
		body := fmt.Sprintf(`{"model": %q, %s, "ignore_eos": true, "max_tokens": %%d}`, llama.Model, prompt)
		want := countedIn(mixedcalls.Call{}, server.Do(t, http.MethodPost, path, fmt.Sprintf(body, 1)).Body)
		secret := p.MustCreateKey(t, apikey.Spec{Name: "impatient"})
		response, err := http.DefaultClient.Do(p.KeyRequest(t, secret, http.MethodPost, path, fmt.Sprintf(body, 100_000)))
		harness.Must(t, err)
		lines := bufio.NewScanner(response.Body)
		for range 2 * (1 + read) { // The first event has only the role.
			lines.Scan()
		}
		harness.Must(t, response.Body.Close())
		p.AwaitSum(t, float64(want.Input), "faas_slice_tokens_total", "key=impatient", "kind=input")
		if output := harness.Sum(p.Metric(t, "faas_slice_tokens_total", "key=impatient", "kind=output")); output < read || want.Input == 0 {
			t.Errorf("%v tokens of output are counted, after a prompt of %d", output, want.Input)
		}
	})
}
