package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// responses is OpenAI's responses API, with a store in the replica's memory as vLLM has one. It knows nothing of keys.
var responses responseStore

type responseStore struct{ statuses sync.Map }

func (s *responseStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Previous string `json:"previous_response_id"`
		Stream   bool
	}
	_ = json.NewDecoder(r.Body).Decode(&asked) // Most calls have no body.
	id, operation, _ := strings.Cut(strings.Trim(strings.TrimPrefix(r.URL.Path, "/v1/responses"), "/"), "/")
	for _, named := range []string{id, asked.Previous} {
		if _, stored := s.statuses.Load(named); named != "" && !stored {
			http.Error(w, "this replica has no such response", http.StatusNotFound)
			return
		}
	}
	switch {
	case id == "":
		id = "resp_" + rand.Text()
		s.statuses.Store(id, "queued")
	case operation == "cancel":
		s.statuses.Store(id, "cancelled")
	case r.Method == http.MethodDelete:
		defer s.statuses.Delete(id)
	}
	status, _ := s.statuses.Load(id)
	response := fmt.Sprintf(`{"id": %q, "object": "response", "status": %q, "output": [], "instance": %q}`, id, status, instance())
	w.Header().Set("Content-Type", "application/json")
	switch {
	case operation == "input_items":
		fmt.Fprint(w, `{"object": "list", "data": [], "has_more": false}`)
	case asked.Stream || r.URL.Query().Get("stream") == "true":
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: response.created\ndata: {\"type\": \"response.created\", \"response\": %s}\n\n", response)
	default:
		fmt.Fprint(w, response)
	}
}
