package openai

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

func limited(body, inAll int64) func(*Handler) {
	return func(h *Handler) {
		h.Bodies = memory.NewBodyBudget(inAll, "body-memory", nil)
		h.bodies.maxBody, h.bodies.budget = body, h.Bodies
	}
}

func TestBodyPastTheLimitIsRefusedUnread(t *testing.T) {
	const limit = 100_000
	r := newRig(t, limited(limit, 2*limit))
	r.deploy("f", "m", echo)
	chunked := func(body string) *client {
		return r.begin(chat, "Transfer-Encoding: chunked").send(fmt.Sprintf("%x\r\n%s\r\n", len(body), body))
	}
	r.do(chat, prompt(limit)).is(200, "/v1/chat/completions||"+prompt(limit))
	chunked(prompt(limit)).send("0\r\n\r\n").reply().is(200, "/v1/chat/completions||"+prompt(limit))
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })

	r.begin(chat, length(limit+1)).reply().refuses(413, "--openai-max-body")
	r.begin(chat, length(limit+1), "Expect: 100-continue").reply().refuses(413, "--openai-max-body")
	chunked(prompt(limit+1)).reply().refuses(413, "--openai-max-body")
	r.begin(chat, "Transfer-Encoding: chunked").send("no chunk\r\n").reply().refuses(400, "could not be read")
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })
}

func TestClientThatExpectsContinueIsAskedForItsBody(t *testing.T) {
	r := newRig(t)
	r.deploy("f", "m", echo)
	c := r.begin(chat, length(len(forM)), "Expect: 100-continue")
	c.reply().is(http.StatusContinue, "")
	c.send(forM).reply().is(200, "/v1/chat/completions||"+forM)
}

func TestUploadsThatFillTheMemoryLeaveRoomForPrompts(t *testing.T) {
	const upload = 2<<20 - 1
	r := newRig(t, limited(upload, 8<<20))
	arrived, finish := make(chan struct{}, 4), make(chan struct{})
	r.deploy("f", "m", func(_ http.ResponseWriter, request *http.Request) {
		if n, _ := io.Copy(io.Discard, request.Body); n == upload {
			arrived <- struct{}{}
			select {
			case <-finish:
			case <-request.Context().Done():
			}
		}
	})
	// A length that is only declared holds next to nothing.
	late := r.begin(chat, length(upload), "Expect: 100-continue")
	late.reply().is(http.StatusContinue, "")
	var uploads []*client
	for range 2 {
		uploads = append(uploads, r.begin(chat, length(upload)).send(prompt(upload)))
		<-arrived
	}
	r.begin(chat, length(upload)).reply().refuses(429, "--body-memory")
	r.do(chat, prompt(1000)).is(200, "")
	r.await("the prompt has gone", func() bool { return r.bufferedBytes() == 4<<20+initialBufferSize })

	late.send(prompt(upload))
	<-arrived
	r.begin(chat, "Transfer-Encoding: chunked").send(fmt.Sprintf("%x\r\n%s", upload, prompt(upload)[:1<<20])).reply().refuses(429, "--body-memory")
	r.do(chat, prompt(1000)).is(200, "")

	close(finish)
	for _, c := range append(uploads, late) {
		c.reply().is(200, "")
	}
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })
}

func TestClientThatStallsOrTricklesLosesItsMemory(t *testing.T) {
	r := newRig(t, func(h *Handler) { h.bodies.clientTimeout = 100 * time.Millisecond })
	r.begin(chat, length(1<<20)).send(strings.Repeat(" ", 1<<19)).reply().refuses(408, "--client-timeout")

	trickling := r.begin(chat, length(1<<20))
	go func() {
		for _, err := trickling.Write([]byte(" ")); err == nil; _, err = trickling.Write([]byte(" ")) {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	trickling.reply().refuses(408, "--client-timeout")
	r.await("the memory is free", func() bool { return r.bufferedBytes() == 0 })
}

func TestTimeForTheBodyDoesNotCutTheReplyOff(t *testing.T) {
	const stall = 200 * time.Millisecond
	r := newRig(t, func(h *Handler) { h.bodies.clientTimeout = stall })
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		time.Sleep(2 * stall)
		echo(w, request)
	})
	r.do(chat, forM).is(200, "/v1/chat/completions||"+forM)
}

func TestSlowSendersCannotKeepTheLastQuarterFromPrompts(t *testing.T) {
	const budget, each = 1 << 20, 32<<10 - 1
	r := newRig(t, limited(budget/2, budget))
	r.deploy("f", "m", echo)
	var last *client
	for held := int64(0); held < budget; held += each + 1 {
		last = r.begin(chat, length(each)).send(strings.Repeat(" ", each-1))
		r.await("the body is held", func() bool { return r.bufferedBytes() == held+each+1 })
	}
	r.do(chat, forM).is(200, "/v1/chat/completions||"+forM)
	last.reply().refuses(429, "--body-memory")
	r.await("the last quarter is free", func() bool { return r.bufferedBytes() == budget/4*3 })
	r.do(chat, prompt(100_000)).is(200, "/v1/chat/completions||"+prompt(100_000))
}

func TestBodyIsFreedOnceItsReplyBegins(t *testing.T) {
	const size = 16 << 20
	r := newRig(t)
	r.deploy("f", "m", func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	if _, err := r.begin(chat, length(size)).send(prompt(size)).replies.Peek(1); err != nil {
		t.Fatal(err)
	}
	r.await("the budget is free", func() bool { return r.bufferedBytes() == 0 })
	if grown := heap() - before; grown > size/2 {
		t.Errorf("the open stream holds %d bytes", grown)
	}
}
