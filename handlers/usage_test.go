package handlers

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/dialect"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
)

// meteredRig is a provider with the one function f, all of whose callers have a key.
type meteredRig struct {
	*testing.T
	*api
	table  *routing.Table
	target model.Target
	// direct is the replica's URL, and front the provider's own.
	direct, front string
	// ended gets the tokens of each call, and requests counts what the replica has got.
	ended    chan model.Tokens
	requests atomic.Int64
}

const meteredBodyLimit = 64 << 10

var meteredRef = function.Ref{Name: "f", Namespace: "ns"}

func (r *meteredRig) LeaseFor(ctx context.Context, _, target string) (*routing.Lease, error) {
	return r.table.LeaseFor(ctx, meteredRef, target)
}

func newMeteredRig(t *testing.T, serve http.HandlerFunc) *meteredRig {
	r := &meteredRig{T: t, table: routing.NewTable(routing.DefaultLimits()), ended: make(chan model.Tokens, 1)}
	bodies := memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)
	r.api = &api{proxy: proxy.New(time.Minute), Config: Config{
		Lookup: r, DefaultNamespace: "ns", CallerTimeout: time.Minute, Tokens: usage.NewLedger(func(usage.Account) bool { return true }),
		OpenAI: openai.Config{Models: openai.Models{Table: r.table}, Limits: openai.Limits{Body: meteredBodyLimit}, Bodies: bodies},
		Access: access.NewControl(),
	}}
	r.openAIHandler()
	replica := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		serve(w, request)
	}))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		trace := &calltrace.Trace{Key: &apikey.Key{Spec: apikey.Spec{Name: "k"}}}
		defer func() { r.ended <- trace.Tokens }()
		r.invoke(w, request.WithContext(calltrace.With(request.Context(), trace)))
	}))
	t.Cleanup(func() {
		front.Close()
		replica.Close()
		if bodies.Used() != 0 {
			t.Errorf("%d bytes of the budget are still taken", bodies.Used())
		}
	})
	r.direct, r.front = replica.URL, front.URL
	r.target = model.Target{
		CallSettings: function.DefaultLimits().DefaultCallSettings(),
		Endpoints:    []model.Endpoint{{ID: "r", Name: "r", Address: replica.Listener.Addr().String()}},
		ModelNames:   []function.ModelName{{Model: "m", First: "m", By: meteredRef}},
	}
	r.table.Set(meteredRef, r.target)
	return r
}

// startedAs gives the function the settings of one that has this command line.
func (r *meteredRig) startedAs(command string) {
	r.target.StreamUsage = engine.Server{Words: strings.Fields(command)}.StreamUsage()
	r.table.Set(meteredRef, r.target)
}

// open takes the headers as names and values in turn.
func (r *meteredRig) open(url string, body io.Reader, headers ...string) *http.Response {
	r.Helper()
	request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, url, body)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	return response
}

func (r *meteredRig) post(url string, body io.Reader, headers ...string) string {
	r.Helper()
	response := r.open(url, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text), err)
}

// compare requires the same reply through the provider as from the server itself, and returns the tokens that were counted.
func (r *meteredRig) compare(server, path, body string) model.Tokens {
	r.Helper()
	want := r.post(r.direct+path, strings.NewReader(body), dialect.Header, server)
	if got := r.post(r.front+"/function/f"+path, strings.NewReader(body), dialect.Header, server); got != want {
		r.Errorf("%s at %s with %.200s gave\n%s\nand not\n%s", server, path, body, got, want)
	}
	return <-r.ended
}

const streamOfThree = `{"stream":true,"max_tokens":3}`

var commandOf = map[string]string{
	dialect.Llama: "llama-server -m a.gguf", dialect.VLLM: "vllm serve a", dialect.SGLang: "python3 -m sglang.launch_server",
	dialect.ForcedVLLM: "vllm serve a --enable_force_include_usage",
}

func TestCallerGetsTheServersOwnStreamAndIsCounted(t *testing.T) {
	for _, server := range []string{dialect.Llama, dialect.VLLM, dialect.SGLang, dialect.OpenAI} {
		r := newMeteredRig(t, dialect.Serve)
		for _, path := range []string{"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages"} {
			// The first stream shows what vLLM's fingerprint is.
			r.post(r.front+"/function/f"+path, strings.NewReader(`{"stop":".",`+streamOfThree[1:]), dialect.Header, server)
			<-r.ended
			options := []string{``, `,"stream":false`, `,"stop":"."`, `,"stream_options":{"include_usage":false}`, `,"stream_options":{"include_usage":true}`}
			if server != dialect.OpenAI {
				options = append(options, `,"timings_per_token":true`, `,"stream_options":{"continuous_usage_stats":true}`,
					`,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`)
			}
			for _, option := range options {
				for _, tokens := range []int64{1, 3} {
					body := fmt.Sprintf(`{"stream":true,"max_tokens":%d%s}`, tokens, option)
					if got, want := r.compare(server, path, body), dialect.TokensFor(tokens); got != want {
						t.Errorf("%s at %s with %s counts %+v, and not %+v", server, path, body, got, want)
					}
				}
			}
		}
	}
}

func TestServerThatRefusesTheOptionsWorksAndIsNotAskedAgain(t *testing.T) {
	r := newMeteredRig(t, dialect.Serve)
	// A call that is wrong in itself gets the server's answer to its own body, and teaches nothing.
	r.compare(dialect.Old, "/v1/completions", `{"stream":true}`)
	for _, attempts := range []int64{2, 1} {
		r.requests.Store(-1) // One request is the direct one.
		if got := r.compare(dialect.Old, "/v1/completions", streamOfThree); got != (model.Tokens{Output: 3}) || r.requests.Load() != attempts {
			t.Errorf("got %+v after %d attempts, and not after %d", got, r.requests.Load(), attempts)
		}
	}
}

func TestAbandonedStreamCountsWhatItWasSent(t *testing.T) {
	known := dialect.TokensFor(50)
	known.Output = 4
	for _, test := range []struct {
		server, path string
		events       int
		want         model.Tokens
	}{
		{dialect.Llama, "chat/completions", 4, known}, {dialect.VLLM, "completions", 4, known},
		{dialect.SGLang, "chat/completions", 4, known}, {dialect.OpenAI, "messages", 5, known},
		{dialect.OpenAI, "chat/completions", 4, model.Tokens{Output: 4}}, {dialect.VLLM, "responses", 5, model.Tokens{Output: 4}},
	} {
		r := newMeteredRig(t, dialect.Serve)
		r.startedAs(commandOf[test.server])
		response := r.open(r.front+"/function/f/v1/"+test.path, strings.NewReader(`{"stream":true,"max_tokens":50}`),
			dialect.Header, test.server, dialect.StallHeader, fmt.Sprint(test.events))
		// The server sends no more until the caller leaves, so these reads also show that no token is held back.
		lines := bufio.NewScanner(response.Body)
		for range 2 * test.events {
			lines.Scan()
		}
		_ = response.Body.Close()
		if got := <-r.ended; got != test.want || r.Tokens.Balances()[0].Tokens != got {
			t.Errorf("%+v counts %+v, and the ledger has %+v", test, got, r.Tokens.Balances())
		}
	}
}

type gzipWriter struct {
	http.ResponseWriter
	packer *gzip.Writer
}

func (w gzipWriter) Write(data []byte) (int, error) { return w.packer.Write(data) }

func (w gzipWriter) Flush() {
	_ = w.packer.Flush()
	w.ResponseWriter.(http.Flusher).Flush()
}

func TestCompressedReplyIsCounted(t *testing.T) {
	var accepted atomic.Value
	r := newMeteredRig(t, func(w http.ResponseWriter, request *http.Request) {
		accepted.Store(request.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		dialect.Serve(gzipWriter{w, packer}, request)
	})
	for _, body := range []string{streamOfThree, `{"max_tokens":3}`} {
		if got := r.compare(dialect.Llama, "/v1/chat/completions", body); got != dialect.TokensFor(3) {
			t.Errorf("%s counts %+v", body, got)
		}
	}
	for offered, want := range map[string]string{"br, GZIP;q=0.5, zstd": "gzip", "zstd, gzip;q=0": "identity", "*": "identity"} {
		r.post(r.front+"/function/f/v1/embeddings", strings.NewReader(streamOfThree), "Accept-Encoding", offered)
		if got := <-r.ended; accepted.Load() != want || got.Input != dialect.TokensFor(3).Input {
			t.Errorf("for %s the server was offered %s, and the count is %+v", offered, accepted.Load(), got)
		}
	}
}

func TestBodyOfAnySizeStillReachesAFunction(t *testing.T) {
	r := newMeteredRig(t, dialect.Serve)
	for size, want := range map[int]model.Tokens{meteredBodyLimit / 2: dialect.TokensFor(3), 3 * meteredBodyLimit: {Output: 3}} {
		body := `{"prompt":"` + strings.Repeat("a", size) + `",` + streamOfThree[1:]
		withLength := r.compare(dialect.SGLang, "/v1/completions", body)
		// A reader of an unknown type is sent in chunks.
		reply := r.post(r.front+"/function/f/v1/completions", io.MultiReader(strings.NewReader(body)), dialect.Header, dialect.SGLang)
		if chunked := <-r.ended; withLength != want || chunked != want || !strings.Contains(reply, "[DONE]") {
			t.Errorf("%d bytes count %+v, and in chunks %+v, with %s", size, withLength, chunked, reply)
		}
	}
}

func TestCallThatGoesOnToASuccessorIsInOneLedger(t *testing.T) {
	old, successor := newMeteredRig(t, dialect.Serve), newMeteredRig(t, dialect.Serve)
	old.table.HandOver(strings.TrimPrefix(successor.front, "http://"), "")
	want := dialect.TokensFor(3)
	if got := old.compare(dialect.Llama, "/v1/chat/completions", streamOfThree); got != want || <-successor.ended != want {
		t.Errorf("the old provider would charge %+v", got)
	}
	if before, after := old.Tokens.Balances(), successor.Tokens.Balances(); len(before) != 0 || len(after) != 1 || after[0].Tokens != want {
		t.Errorf("the ledgers have %+v and %+v", before, after)
	}
}
