package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/chattext"
)

// Replies are put together from strings, so that the server leaves the cores to the balancers.
const (
	modelName  = "test"
	identity   = `"id":"chatcmpl-0","created":0,"model":"` + modelName + `"`
	eventStart = `data: {` + identity + `,"object":"chat.completion.chunk","choices":[{"index":0,"delta":`
	// mostTokens bounds the memory that a whole reply takes.
	mostTokens = 1 << 20
)

// completions answers POST /v1/chat/completions.
type completions struct{ engine *llm.Engine }

func (c completions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, streamed, err := readCall(r)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case streamed:
		c.stream(r.Context(), w, call)
	default:
		c.whole(r.Context(), w, call)
	}
}

// readCall reads a request's body with gjson, since encoding/json is too slow for long prompts at the benchmarks' rates.
func readCall(r *http.Request) (call llm.Call, streamed bool, err error) {
	var body strings.Builder
	body.Grow(int(min(max(r.ContentLength, 0), 1<<20)))
	if _, err := io.Copy(&body, r.Body); err != nil {
		return call, false, err
	}
	var messages []chattext.Message
	tokens := 0
	for key, value := range gjson.Parse(body.String()).ForEach {
		switch key.Str {
		case "messages":
			for _, message := range value.ForEach {
				messages = append(messages, chattext.Message{Content: message.Get("content").Str})
			}
		case "max_tokens", "max_completion_tokens":
			tokens = max(tokens, int(value.Int()))
		case "stream":
			streamed = value.Bool()
		}
	}
	if tokens < 1 || tokens > mostTokens {
		return call, false, fmt.Errorf("the body must be a JSON object with max_tokens from 1 to %d", mostTokens)
	}
	call = chattext.Prompt(messages)
	call.OutputTokens = tokens
	return call, streamed, nil
}

// stream sends the reply's headers at once, as vLLM does, and then one event for each of the engine's steps.
func (c completions) stream(ctx context.Context, w http.ResponseWriter, call llm.Call) {
	flusher := w.(http.Flusher)
	w.Header().Set("Content-Type", "text/event-stream")
	flusher.Flush()
	cached, err := c.engine.Generate(ctx, call, func(tokens int) {
		send(w, eventStart+`{"content":"`+strings.Repeat(chattext.Token, tokens)+`"},"finish_reason":null}]}`+"\n\n")
		flusher.Flush()
	})
	if err == nil {
		send(w, eventStart+`{},"finish_reason":"length"}],`+usage(call, cached)+"}\n\ndata: [DONE]\n\n")
	}
}

func (c completions) whole(ctx context.Context, w http.ResponseWriter, call llm.Call) {
	cached, err := c.engine.Generate(ctx, call, func(int) {})
	if err != nil {
		return // The caller has left.
	}
	w.Header().Set("Content-Type", "application/json")
	send(w, `{`+identity+`,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"`+
		strings.Repeat(chattext.Token, call.OutputTokens)+`"},"finish_reason":"length"}],`+usage(call, cached)+"}\n")
}

func usage(call llm.Call, cached int) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d}}`,
		call.InputTokens, call.OutputTokens, call.InputTokens+call.OutputTokens, cached)
}
