package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	roleEvent  = `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}` + "\n\n"
	tokenEvent = `data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" many"}}],"created":1798756794,` +
		`"id":"chatcmpl-WzJhtIZ5Dp87oay3e76l87Llz0GONcc4","model":"m","object":"chat.completion.chunk"}` + "\n\n"
	keepAlive = ": keep-alive\n\n"
)

func sendEvents(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, events)
	w.(http.Flusher).Flush()
}

// openStream starts a call, and returns its reply's body.
func (r *rig) openStream() io.Reader {
	r.Helper()
	response, err := http.Get(r.url)
	r.must(err)
	r.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestStreamIsTimedByItsTokensAndEveryByteIsPassedOnAtOnce(t *testing.T) {
	const wait = 50 * time.Millisecond
	next := make(chan string, 1)
	r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
		sendEvents(w, "")
		for events := range next {
			sendEvents(w, events)
		}
	})
	defer close(next)
	stream := r.openStream()
	for _, step := range []struct {
		events            string
		first, laterCount uint64
	}{
		{roleEvent, 0, 0},
		{keepAlive + tokenEvent[:20], 0, 0},
		{tokenEvent[20:], 1, 0},
		{keepAlive, 1, 0},
		{tokenEvent + tokenEvent, 1, 2},
	} {
		time.Sleep(wait)
		next <- step.events
		got := make([]byte, len(step.events))
		_, err := io.ReadFull(stream, got)
		r.must(err)
		stats := r.table.Stats()[0]
		if string(got) != step.events || stats.FirstByte.Count != step.first || stats.BetweenTokens.Count != step.laterCount {
			t.Errorf("%q came as %q, with %d first and %d later tokens", step.events, got, stats.FirstByte.Count, stats.BetweenTokens.Count)
		}
	}
	// A keep-alive that restarted the clock would leave only one of the two waits.
	if stats := r.table.Stats()[0]; stats.FirstByte.Seconds < 3*wait.Seconds() || stats.BetweenTokens.Seconds < 1.2*wait.Seconds() {
		t.Errorf("the first token took %v s, and the others %v s", stats.FirstByte.Seconds, stats.BetweenTokens.Seconds)
	}
}

func TestSlowCallerDoesNotCountAsTimeBetweenTokens(t *testing.T) {
	const pause = 3 * time.Second // Busy cores can take most of a second to copy the bulk.
	for name, bulk := range map[string]string{"a token": "data: ", "a comment": ": "} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The bulk is more than the sockets hold, so the proxy has to wait for the caller.
			events := tokenEvent + bulk + strings.Repeat("a", 16<<20) + "\n\n" + tokenEvent
			r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) { sendEvents(w, events) })
			stream := r.openStream()
			time.Sleep(pause)
			_, err := io.Copy(io.Discard, stream)
			r.must(err)
			if between := r.table.Stats()[0].BetweenTokens; between.Count == 0 || between.Seconds > pause.Seconds()/2 {
				t.Errorf("%d tokens took %v s", between.Count, between.Seconds)
			}
		})
	}
}

func TestKeepAlivesOutlastTheSilenceTimeout(t *testing.T) {
	const timeout = 400 * time.Millisecond
	r := newRig(t, function.CallSettings{CallTimeout: timeout}, func(w http.ResponseWriter, _ *http.Request) {
		for start := time.Now(); time.Since(start) < 2*timeout; time.Sleep(time.Millisecond) {
			sendEvents(w, keepAlive)
		}
		sendEvents(w, tokenEvent)
	})
	if _, reply, err := r.post(t.Context(), ""); err != nil || !strings.HasSuffix(reply, tokenEvent) {
		t.Errorf("the stream broke after %d bytes: %v", len(reply), err)
	}
}

// BenchmarkTokenOfAThousandStreams includes the work of the replica and of the callers. Each stream's next token waits
// for the caller to have the last one, so that no two tokens share a read.
func BenchmarkTokenOfAThousandStreams(b *testing.B) {
	const streams = 1000
	tokens := b.N/streams + 1
	received := make(chan chan struct{}, 1)
	r := newRig(b, patient, func(w http.ResponseWriter, _ *http.Request) {
		next := make(chan struct{}, 1)
		received <- next
		sendEvents(w, "")
		for range next {
			sendEvents(w, tokenEvent)
		}
	})
	var callers sync.WaitGroup
	start := make(chan struct{})
	for range streams {
		stream := r.openStream()
		next := <-received
		callers.Go(func() {
			defer close(next)
			<-start
			token := make([]byte, len(tokenEvent))
			for range tokens {
				next <- struct{}{}
				if _, err := io.ReadFull(stream, token); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	b.ResetTimer()
	close(start)
	callers.Wait()
}
