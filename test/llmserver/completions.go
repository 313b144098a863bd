package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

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
	var request struct {
		Messages  []chattext.Message `json:"messages"`
		Stream    bool           `json:"stream"`
		MaxTokens int            `json:"max_tokens"`
		// MaxCompletionTokens is OpenAI's newer name for max_tokens.
		MaxCompletionTokens int `json:"max_completion_tokens"`
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 1<<20)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	if err == nil {
		err = json.Unmarshal(body.Bytes(), &request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call := chattext.Prompt(request.Messages)
	call.OutputTokens = max(request.MaxTokens, request.MaxCompletionTokens)
	switch {
	case call.OutputTokens < 1 || call.OutputTokens > mostTokens:
		http.Error(w, fmt.Sprint("max_tokens must be from 1 to ", mostTokens), http.StatusBadRequest)
	case request.Stream:
		c.stream(r.Context(), w, call)
	default:
		c.whole(r.Context(), w, call)
	}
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
