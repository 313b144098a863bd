// Command llmserver serves OpenAI's chat completions from a model of a server that batches calls and caches prompts. It
// sleeps where a real server would compute. A reply has max_tokens tokens.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
)

func main() {
	var config llm.Config
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve on")
	flag.Func("config", "how the server behaves, as an llm.Config in JSON", func(text string) error {
		return json.Unmarshal([]byte(text), &config)
	})
	flag.Parse()
	log.Fatal(http.ListenAndServe(*listen, routes(llm.NewEngine(config))))
}

func routes(engine *llm.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", completions{engine})
	// The provider does not take this path for a model's, so a benchmark can compare the two.
	mux.Handle("POST /uncounted", completions{engine})
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	// SGLang's router learns the model's name from these two.
	for _, path := range []string{"/server_info", "/model_info"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			send(w, fmt.Sprintf(`{"served_model_name": %q, "is_generation": true}`, modelName))
		})
	}
	return mux
}

// send drops a write's error, since a caller that has left also ends its request's context.
func send(w io.Writer, text string) { _, _ = io.WriteString(w, text) }
