// Package dialect stands in for model servers in tests of usage. It writes replies in the shapes that each server's source gives
// them, with and without the options that ask for usage, and runs no model.
package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model"
)

// These headers of a request say which server to imitate, and after how many events it falls silent until the caller leaves.
const (
	Header      = "X-Test-Dialect"
	StallHeader = "X-Test-Stall-After"
)

// The servers. OpenAI refuses every option that its API lacks, and Old refuses stream_options too. ForcedVLLM has been
// started with --enable-force-include-usage.
const (
	Llama  = "llama"
	VLLM   = "vllm"
	SGLang = "sglang"
	OpenAI = "openai"
	Old    = "old"

	ForcedVLLM = "forced-vllm"
)

// word is each token of an answer, as JSON. It looks like a count to a parser that does not follow the strings.
const word = `"\"usage\":{\"prompt_tokens\":999}} \\"`

// TokensFor returns what a server counts for a call with that max_tokens.
func TokensFor(maxTokens int64) model.Tokens {
	return model.Tokens{Input: 10*maxTokens + 7, Cached: 3 * maxTokens, Output: maxTokens}
}

type call struct {
	Stream    bool
	MaxTokens int64 `json:"max_tokens"`
	Options   *struct {
		Final   bool  `json:"include_usage"`
		Running *bool `json:"continuous_usage_stats"`
	} `json:"stream_options"`
	Timings *bool `json:"timings_per_token"`

	server         string
	chat           bool
	final, running bool
	model.Tokens   `json:"-"`
}

// Serve answers a call to any API of a model.
func Serve(w http.ResponseWriter, r *http.Request) {
	c := call{server: r.Header.Get(Header), chat: strings.HasSuffix(r.URL.Path, "/chat/completions")}
	body, err := io.ReadAll(r.Body)
	if err = cmp.Or(err, json.Unmarshal(body, &c)); err != nil || c.MaxTokens < 1 {
		http.Error(w, `{"error":"max_tokens is missing"}`, http.StatusBadRequest)
		return
	}
	hasExtras := c.Timings != nil || c.Options != nil && c.Options.Running != nil
	if c.server == OpenAI && hasExtras || c.server == Old && (hasExtras || c.Options != nil) {
		http.Error(w, `{"error":"unknown field"}`, http.StatusUnprocessableEntity)
		return
	}
	c.Tokens = TokensFor(c.MaxTokens)
	if c.Options != nil {
		c.final, c.running = c.Options.Final, c.Options.Running != nil && *c.Options.Running
	}
	switch c.server {
	case ForcedVLLM:
		c.server, c.final, c.running = VLLM, true, true
	case Llama:
		w.Header().Set("Server", "llama.cpp")
	}
	whole, events := c.reply(r.URL.Path)
	// A write fails only if the caller has left.
	if !c.Stream || events == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, whole)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for i, event := range events {
		if r.Header.Get(StallHeader) == strconv.Itoa(i) {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, "data: "+event+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
}

func (c *call) reply(path string) (whole string, events []string) {
	repeat := func(first, each string, last ...string) []string {
		events := []string{first}
		for range c.Output {
			events = append(events, each)
		}
		return append(events, last...)
	}
	switch path {
	case "/v1/embeddings", "/v1/rerank":
		return fmt.Sprintf(`{"data":[{"embedding":[%s0]}],"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`,
			strings.Repeat("0.125,", 2000), c.Input), nil
	case "/v1/messages/count_tokens":
		return fmt.Sprintf(`{"input_tokens":%d}`, c.Input), nil
	case "/v1/responses":
		whole = fmt.Sprintf(`{"output":[{"text":%s}],"usage":{"input_tokens":%d,"output_tokens":%d,`+
			`"input_tokens_details":{"cached_tokens":%d}}}`, word, c.Input, c.Output, c.Cached)
		return whole, repeat(`{"type":"response.created","response":{"usage":null}}`,
			`{"type":"response.output_text.delta","delta":`+word+`}`, `{"type":"response.completed","response":`+whole+`}`)
	case "/v1/messages":
		message := func(output int64) string {
			return fmt.Sprintf(`{"content":[{"type":"tool_use","input":{"usage":{"input_tokens":999}}}],`+
				`"usage":{"cache_read_input_tokens":%d,"input_tokens":%d,"output_tokens":%d}}`, c.Cached, c.Input-c.Cached, output)
		}
		return message(c.Output), repeat(`{"type":"message_start","message":`+message(0)+`}`,
			`{"type":"content_block_delta","delta":{"type":"text_delta","text":`+word+`}}`,
			fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":%d}}`, c.Output))
	}
	return `{"choices":[{"index":0,"message":{"content":` + word + `}}]` + c.usage(c.Output) + `}`, append(c.chunks(), "[DONE]")
}
