package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/chattext"
)

func post(server http.Handler, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	server.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
	return response
}

func TestRepliesHaveTheirLengthAndReportTheCache(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		server := routes(llm.NewEngine(llm.Config{Prefill: 1, CacheBlocks: 10}))
		for _, turn := range []struct {
			blocks []uint64
			cached int
		}{{[]uint64{1, 2}, 0}, {[]uint64{1, 2, 3}, 2 * llm.BlockTokens}, {[]uint64{4, 2}, 0}} {
			messages, err := json.Marshal(chattext.Messages(llm.Call{Blocks: turn.blocks, InputTokens: len(turn.blocks) * llm.BlockTokens}))
			if err != nil {
				t.Fatal(err)
			}
			reply := post(server, fmt.Sprintf(`{"messages": %s, "max_tokens": 7, "stream": %t}`, messages, streamed)).Body.String()
			if strings.Count(reply, chattext.Token) != 7 || !strings.Contains(reply, fmt.Sprintf(`"cached_tokens":%d}`, turn.cached)) {
				t.Errorf("blocks %v: want 7 tokens and %d cached, got %s", turn.blocks, turn.cached, reply)
			}
			for event := range strings.SplitSeq(strings.TrimSuffix(reply, "\n\ndata: [DONE]\n\n"), "\n\n") {
				if !json.Valid([]byte(strings.TrimPrefix(event, "data: "))) {
					t.Errorf("this is not JSON: %s", event)
				}
			}
		}
	}
}

func TestBadBodiesAreRefused(t *testing.T) {
	for _, body := range []string{"", "{", `{"messages": []}`, `{"max_tokens": -1}`, `{"max_tokens": 9999999}`} {
		if code := post(routes(llm.NewEngine(llm.Config{})), body).Code; code != http.StatusBadRequest {
			t.Errorf("%q gives %d", body, code)
		}
	}
}
