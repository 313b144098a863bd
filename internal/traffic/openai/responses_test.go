package openai

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model"
)

func TestCallThatContinuesAResponseGoesToTheReplicaThatMadeIt(t *testing.T) {
	for name, parts := range map[string][]string{
		"whole":  {`{"previous_response_id": "resp_other", "id": "resp_NAME", "object": "response"}`},
		"stream": {"event: response.created\ndata: {\"response\":{\"id\":\"re", "sp_NAME\"}}\n\n"},
	} {
		r := newRig(t)
		r.deploy("f", "m", nil, func(target *model.Target) {
			for _, replica := range []string{"a", "b", "c"} {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Replica", replica)
					for _, part := range parts {
						fmt.Fprint(w, strings.ReplaceAll(part, "NAME", replica))
						_ = http.NewResponseController(w).Flush()
					}
				}))
				t.Cleanup(server.Close)
				target.Endpoints = append(target.Endpoints, model.Endpoint{ID: replica, Name: replica, Address: server.Listener.Addr().String()})
			}
		})
		home := r.do("POST /v1/responses", `{"model": "m", "input": "first"}`).header.Get("Replica")
		for turn := range 5 {
			// A salt of its own keeps each call from following the cache of an earlier one.
			body := fmt.Sprintf(`{"model": "m", "input": "next", "cache_salt": "%d", "previous_response_id": "resp_%s"}`, turn, home)
			if got := r.do("POST /v1/responses", body).header.Get("Replica"); got != home {
				t.Errorf("%s: turn %d went from %q to %q", name, turn, home, got)
			}
		}
	}
}
