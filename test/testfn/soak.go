package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
)

// These paths are a replica's part in the soak's streams and faults.
func init() {
	maps.Copy(paths, map[string]http.HandlerFunc{
		"/v1/soak":         soakStream,
		"/soak/flood":      soakFlood,
		"/soak/hold":       soakHold,
		"/soak/raise":      soakRaise,
		"/soak/hints":      soakHints,
		"/soak/close-port": soakClosePort,
		"/soak/daemon":     soakDaemon,
	})
}

var soakEngine = llm.NewEngine(llm.Config{Slots: 16, FirstToken: 50 * time.Millisecond, Token: 100 * time.Millisecond, Crowding: 0.05})

// soakStream streams the body's max_tokens numbered events, as a server that batches its calls does, and then [DONE].
func soakStream(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Tokens int `json:"max_tokens"`
	}
	body, _ := io.ReadAll(r.Body) // A body that is cut short is no JSON.
	if err := json.Unmarshal(body, &request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	sent := 0
	_, err := soakEngine.Generate(r.Context(), llm.Call{OutputTokens: request.Tokens}, func(tokens int) {
		for range tokens {
			fmt.Fprintf(w, "data: %d\n\n", sent)
			sent++
		}
		w.(http.Flusher).Flush()
	})
	if err == nil {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// soakFlood prints so many ?lines of 4 KB.
func soakFlood(_ http.ResponseWriter, r *http.Request) {
	line := strings.Repeat("flood", 800)
	for range int(number(r, "lines")) {
		fmt.Println(line)
	}
}

// soakHold reads the body, and answers with its length after so many ?seconds.
func soakHold(w http.ResponseWriter, r *http.Request) {
	n, _ := io.Copy(io.Discard, r.Body) // The caller checks the length.
	time.Sleep(time.Duration(number(r, "seconds") * float64(time.Second)))
	fmt.Fprint(w, n)
}

// soakRaise answers 500 and closes the connection unannounced, as uvicorn does when a handler raises. It closes at the
// worst moment, which is when the next request has been sent.
func soakRaise(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		report(w, err)
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 500 Internal Server Error\r\nContent-Length: 6\r\n\r\nraised")
	// The connection is closed however the read ends.
	_ = conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = conn.Read(make([]byte, 1))
}

func soakHints(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusProcessing)
	w.WriteHeader(http.StatusEarlyHints)
	fmt.Fprint(w, "done")
}

// soakClosePort leaves the process alive with no socket, by running the idle program in it.
func soakClosePort(http.ResponseWriter, *http.Request) {
	log.Fatal(syscall.Exec(os.Args[0], []string{os.Args[0], "-idle"}, os.Environ()))
}

// soakDaemon starts a grandchild that has no parent, no environment and a session of its own, and answers with its ID.
func soakDaemon(w http.ResponseWriter, _ *http.Request) {
	pid, err := exec.Command("/bin/sh", "-c", `env -i setsid "$0" -idle </dev/null >/dev/null 2>&1 & echo $!`, os.Args[0]).Output()
	report(w, err)
	fmt.Fprint(w, strings.TrimSpace(string(pid)))
}
