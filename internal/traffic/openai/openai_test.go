package openai

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const chat, forM = "POST /v1/chat/completions", `{"model": "m"}`

func TestCallArrivesAsSent(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	r.deploy("other", "n", nil)
	const body = "{ \"messages\": [{\"model\": \"n\"}],\n\"seed\": 1.0e0, \"model\" : \"\\u006d\" }\n"
	r.do("POST /v1//a%2Fb/./c..d?x=1;y=%20+", body).is(200, "/v1//a%2Fb/./c..d?x=1;y=%20+||"+strings.TrimSuffix(body, "\n"))
	r.do("POST http://x/v1/embeddings?a=b", forM).is(200, "/v1/embeddings?a=b||"+forM)
	r.begin("GET /v1/audio/voices?model=m").reply().is(200, "/v1/audio/voices?model=m||")
	r.begin("DELETE /v1/models/adapter?model=m").reply().is(200, "/v1/models/adapter?model=m||")
	r.begin(chat, "Transfer-Encoding: chunked").send("5\r\n{\"mod\r\n9\r\nel\": \"m\"}\r\n0\r\n\r\n").reply().is(200, "/v1/chat/completions||"+forM)
	r.begin("POST /v1/x?model=m", "Transfer-Encoding: chunked").send("0\r\n\r\n").reply().is(200, "/v1/x?model=m||")
}

func TestConnectionServesTheNextCall(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	c := r.begin(chat, length(2)).send("{}")
	c.reply().refuses(400, "model: it is missing")
	for range 2 {
		c.send(chat+" HTTP/1.1\r\nHost: x\r\n"+length(len(forM))+"\r\n\r\n"+forM).reply().is(200, "/v1/chat/completions||"+forM)
	}
}

func TestLargestAudioUploadArrivesWholeEvenAfterAFullWatchdog(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "speech.wav")
	_, _ = io.CopyN(file, rand.Reader, 25<<20)
	_, _ = form.WriteField("model", "m"), form.Close()

	r := newRig(t)
	var tries atomic.Int64
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		got, _ := io.ReadAll(request.Body)
		if tries.Add(1) == 1 {
			w.Header().Set("X-OpenFaaS-Internal", "faas-middleware")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, tries.Load(), bytes.Equal(got, body.Bytes()))
	})
	r.do("POST /v1/audio/transcriptions", body.String(), "Content-Type: "+form.FormDataContentType()).is(200, "2 true")
}

func TestNoTokenIsHeldBack(t *testing.T) {
	const tokens = 20
	r, seen := newRig(t), make(chan struct{})
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		// Each step, the head's too, is taken only once the client has seen the last.
		for i := 0; http.NewResponseController(w).Flush() == nil && i < tokens; i++ {
			select {
			case <-seen:
				fmt.Fprintf(w, "data: %d\n", i)
			case <-request.Context().Done():
				return
			}
		}
	})
	response, err := http.ReadResponse(r.begin(chat, length(len(forM))).send(forM).replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	for i := range tokens {
		seen <- struct{}{}
		if line, err := stream.ReadString('\n'); line != fmt.Sprintf("data: %d\n", i) {
			t.Fatalf("token %d came as %q, %v", i, line, err)
		}
	}
}

func TestPathCannotLeaveTheBaseURL(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	for _, path := range []string{"/v1/../admin", "/v1/a/../..", "/v1/%2e%2E/admin", "/v1/..%2Fadmin", `/v1/..\admin`, "/v1/..;/admin"} {
		r.do("POST "+path, forM).refuses(400, `has ".." in it`)
	}
	if Serves("/v10/models") || Serves("/") || !Serves("/v1") {
		t.Error("the base URL is matched by less than a whole segment")
	}
}

func TestRoutersAndProxysErrorsHaveOpenAIsShape(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", nil, func(target *model.Target) {
		target.Status = function.Status{State: function.Waiting, Details: function.Details{Text: "no room"}}
	})
	if got := r.do(chat, forM).refuses(503, "no room"); got["type"] != "server_error" {
		t.Errorf("the error is %v", got)
	}
	r.deploy("f", "m", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r.do(chat, forM).refuses(502, "did not answer")
	r.deploy("f", "m", func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}, func(target *model.Target) { target.CallTimeout = 50 * time.Millisecond })
	r.do(chat, forM).refuses(504, "exec_timeout")

	r.deploy("f", "m", nil, func(target *model.Target) { target.Status.State = function.Starting })
	waiting := r.begin(chat, length(len(forM))).send(forM)
	r.await("a call waits", func() bool { return r.Models.Table.Stats()[0].Waiting == 1 })
	if refused := r.do(chat, forM); refused.refuses(429, "--max-waiting")["type"] != "rate_limit_error" || refused.header.Get("Retry-After") == "" {
		t.Errorf("the refusal is %v %s", refused.header, refused.body)
	}
	r.deploy("f", "m", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "the function's own", http.StatusTeapot) })
	waiting.reply().is(http.StatusTeapot, "the function's own")
}

func TestRouterGetsThePromptOfACall(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	body := prompt(1000)
	for _, line := range []string{"POST /v1/completions", "POST /v1/embeddings", "PUT /v1/completions", "POST /v1/completions?a=b"} {
		_, target, _ := strings.Cut(line, " ")
		r.do(line, body).is(http.StatusOK, target+"||"+body)
	}
	// Two of the calls have a prompt, and the second finds all of it cached.
	if shares := r.Models.Table.Stats()[0].CachedShare; shares.Count != 2 || shares.Sum != 1 {
		t.Errorf("%d prompts have cached shares that add up to %v", shares.Count, shares.Sum)
	}
}

func TestRedirectToTheReplicaLeadsBackToTheModel(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Location", "http://"+request.Host+request.Header.Get("To"))
		if request.Header.Get("Repeat") != "" {
			w.WriteHeader(http.StatusTemporaryRedirect)
		} else {
			w.WriteHeader(http.StatusSeeOther)
		}
	})
	for _, c := range []struct{ line, to, repeat, want string }{
		{"POST /v1/chat/", "/v1/chat", "yes", "/v1/chat"},
		{"POST /v1/chat/?model=m", "/v1/chat?model=m", "yes", "/v1/chat?model=m"},
		{"POST /v1/chat/?model=m", "/v1/chat", "yes", "/v1/chat?model=m"},
		{"POST /v1/videos", "/v1/videos/1?a=b#c", "", "/v1/videos/1?a=b&model=m#c"},
		{"POST /v1/videos", "/files/1", "", "/function/f.ns/files/1"},
	} {
		if got := r.do(c.line, forM, "To: "+c.to, "Repeat: "+c.repeat).header.Get("Location"); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
