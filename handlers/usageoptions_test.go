package handlers

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/dialect"
)

const chatPath = "/v1/chat/completions"

// keepingBody serves as dialect.Serve does, and stores the latest request's body.
func keepingBody(latest *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		latest.Store(string(body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		dialect.Serve(w, request)
	}
}

func TestServerGetsOnlyTheOptionsOfItsKind(t *testing.T) {
	const (
		final      = `{"stream":true,"max_tokens":3,"stream_options":{"include_usage":true}}`
		timings    = `{"stream":true,"max_tokens":3,"stream_options":{"include_usage":true},"timings_per_token":true}`
		continuous = `{"stream":true,"max_tokens":3,"stream_options":{"include_usage":true,"continuous_usage_stats":true}}`
	)
	for server, own := range map[string]string{
		dialect.Llama: timings, dialect.VLLM: continuous, dialect.SGLang: continuous, dialect.OpenAI: final, dialect.ForcedVLLM: final,
	} {
		// A server that a script starts is known only from its first stream, whether or not that one's client asks for usage.
		for _, c := range []struct{ command, sent, first string }{
			{commandOf[server], streamOfThree, own}, {"/start.sh", streamOfThree, final}, {"/start.sh", final, final},
		} {
			var got atomic.Value
			r := newMeteredRig(t, keepingBody(&got))
			r.startedAs(c.command)
			for i, want := range []string{c.first, own} {
				r.post(r.front+"/function/f"+chatPath, strings.NewReader(c.sent), dialect.Header, server)
				if tokens := <-r.ended; got.Load() != want || tokens != dialect.TokensFor(3) || r.requests.Load() != int64(i+1) {
					t.Errorf("%s, %+v: request %d is %s, and counts %+v", server, c, r.requests.Load(), got.Load(), tokens)
				}
			}
		}
	}
}

func TestFirstStreamOfAnUnknownServerIsItsOwn(t *testing.T) {
	for _, server := range []string{dialect.Llama, dialect.SGLang, dialect.OpenAI} {
		for _, path := range []string{chatPath, "/v1/completions"} {
			if got := newMeteredRig(t, dialect.Serve).compare(server, path, streamOfThree); got != dialect.TokensFor(3) {
				t.Errorf("%s at %s counts %+v", server, path, got)
			}
		}
	}
}

func TestUsageThatAServerSendsToEveryClientStays(t *testing.T) {
	r := newMeteredRig(t, dialect.Serve)
	r.startedAs(commandOf[dialect.ForcedVLLM])
	for range 2 {
		if got := r.compare(dialect.ForcedVLLM, chatPath, streamOfThree); got != dialect.TokensFor(3) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCallersOwnMistakeIsSentOnceToAServerThatTakesTheOptions(t *testing.T) {
	r := newMeteredRig(t, dialect.Serve)
	r.compare(dialect.OpenAI, chatPath, `{"stop":".",`+streamOfThree[1:])
	r.requests.Store(-1) // One request is the direct one.
	if r.compare(dialect.OpenAI, chatPath, `{"stream":true}`); r.requests.Load() != 1 {
		t.Errorf("the server got the call %d times", r.requests.Load())
	}
}

func TestServerThatIsTakenForTheWrongKindStillAnswers(t *testing.T) {
	r := newMeteredRig(t, dialect.Serve)
	for _, command := range []string{"/start.sh", commandOf[dialect.VLLM]} {
		r.startedAs(command)
		if got := r.compare(dialect.OpenAI, chatPath, streamOfThree); got != dialect.TokensFor(3) {
			t.Errorf("as %s, it counts %+v", command, got)
		}
	}
}

func TestKeyChangesNothingInACallToAPlainFunction(t *testing.T) {
	r := newMeteredRig(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintln(w, request.Header.Get("Accept-Encoding"), request.Header.Get("Content-Digest"), string(body))
	})
	r.target.ModelNames = nil
	r.startedAs("/my-app")
	for _, path := range []string{chatPath, "/v1/orders", "/encode"} {
		r.requests.Store(0)
		got := r.post(r.front+"/function/f"+path, strings.NewReader(streamOfThree), "Accept-Encoding", "br", "Content-Digest", "sum")
		if <-r.ended; !strings.HasPrefix(got, "400 br sum "+streamOfThree+"\n") || r.requests.Load() != 1 {
			t.Errorf("%s gave %s after %d requests", path, got, r.requests.Load())
		}
	}
}
