package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const get = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"

// replyOnce sends a reply as it is written, and closes at the worst moment: when the next call has been sent.
func replyOnce(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, next, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, reply)
		_, _ = next.ReadByte()
	}
}

func TestConnectionThatMayCloseUnannouncedIsNotUsedAgain(t *testing.T) {
	for _, c := range []struct {
		status                     int
		requestHeader, replyHeader string
		reused                     bool
	}{
		{status: 500}, {status: 503}, {status: 400}, {status: 413},
		{status: 200, replyHeader: "Keep-Alive: timeout=1, max=100\r\n"},
		{status: 200, replyHeader: "Keep-Alive: timeout=5, max=0\r\n"},
		{status: 403, requestHeader: "Connection: Upgrade\r\nUpgrade: websocket\r\n"},
		{status: 200, replyHeader: "Keep-Alive: timeout=5, max=100\r\n", reused: true},
		{status: 404, reused: true},
	} {
		conn := newRig(t, patient, replyOnce(fmt.Sprintf("HTTP/1.1 %d X\r\n%sContent-Length: 0\r\n\r\n", c.status, c.replyHeader))).dial()
		request := "GET / HTTP/1.1\r\nHost: x\r\n" + c.requestHeader + "\r\n"
		conn.exchange(request)
		if second, text := conn.exchange(request); (second.StatusCode != c.status) != c.reused {
			t.Errorf("%+v: the second call got %d %s", c, second.StatusCode, text)
		}
	}
}

func TestConnectionIsNotUsedAgainAfterACallerWasSlowToRead(t *testing.T) {
	const size = 16 << 20
	conn := newRig(t, patient, replyOnce(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size)))).dial()
	conn.send(get)
	_, _ = conn.reader.Peek(1)
	time.Sleep(300 * time.Millisecond)
	conn.exchange("")
	if second, text := conn.exchange(get); second.StatusCode != 200 {
		t.Errorf("the second call got %d %s", second.StatusCode, text)
	}
}

func TestOnlyAnUpgradeThatIsSafeIsOffered(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		fmt.Fprintf(w, "%s|%s|%s", request.Header.Get("Upgrade"), request.Header.Get("Http2-Settings"), body)
	})
	const h2c = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
	for request, want := range map[string]string{
		"POST / HTTP/1.1\r\n" + h2c + "Content-Length: 3\r\nHost: x\r\n\r\nabc":                               "||abc",
		"GET / HTTP/1.1\r\n" + h2c + "Host: x\r\n\r\n":                                                        "||",
		"POST / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: other\r\nContent-Length: 3\r\nHost: x\r\n\r\nabc": "||abc",
		"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: H2C, websocket, TLS/1.2\r\nHost: x\r\n\r\n":        "websocket||",
		"GET / HTTP/1.0\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n":                                 "||",
	} {
		if _, got := r.dial().exchange(request); got != want {
			t.Errorf("%q arrived as %q, and not as %q", request, got, want)
		}
	}
}

// heads reads replies up to the final one, and gives the status of each with its Link header.
func heads(t *testing.T, from *bufio.Reader) (all []string) {
	for {
		response, err := http.ReadResponse(from, nil)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		all = append(all, fmt.Sprint(response.StatusCode, response.Header.Get("Link")))
		if response.StatusCode >= http.StatusOK {
			return all
		}
	}
}

func TestInterimRepliesArePassedOnWithTheirOwnHeaders(t *testing.T) {
	r := newRig(t, patient, replyOnce("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n"+
		"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"))
	for request, want := range map[string][]string{get: {"102", "103</a.css>", "200"}, "GET / HTTP/1.0\r\n\r\n": {"200"}} {
		conn := r.dial()
		conn.send(request)
		if got := heads(t, conn.reader); !slices.Equal(got, want) {
			t.Errorf("%q got %q", request, got)
		}
	}
}

func TestInterimReplyDoesNotCollideWithTheCallersContinue(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusProcessing)
		echo(w, request)
	})
	for range 20 {
		conn := r.dial()
		conn.send("POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\n")
		if start, _ := conn.reader.Peek(12); string(start) != "HTTP/1.1 100" {
			t.Fatalf("the first reply is %q", start)
		}
		if _, text := conn.exchange("abc"); text != "abc" {
			t.Fatalf("got %q", text)
		}
	}
}

func TestInterimRepliesCountAsProgress(t *testing.T) {
	r := newRig(t, function.CallSettings{CallTimeout: time.Second}, func(w http.ResponseWriter, _ *http.Request) {
		for range 30 {
			w.WriteHeader(http.StatusProcessing)
			time.Sleep(50 * time.Millisecond)
		}
	})
	if reply, text := r.dial().exchange(get); reply.StatusCode != 200 {
		t.Errorf("got %d %s", reply.StatusCode, text)
	}
}

func TestGivingUpDoesNotCountAgainstAReplicaThatSendsInterimReplies(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		for request.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
			w.WriteHeader(http.StatusProcessing)
		}
	})
	// A lease that ends at once makes any real call overdue.
	lease, err := r.table.Lease(t.Context(), ref)
	r.must(err)
	lease.End(routing.Answered)
	conn := r.dial()
	conn.send(get)
	_, _ = conn.reader.Peek(15 * len("HTTP/1.1 102 Processing\r\n\r\n"))
	_ = conn.Close()
	r.requireOutcomes("r0:answered*1 r0:cancelled*1")
	if got := r.table.Stats()[0].Replicas[0].Flag; got != routing.Healthy {
		t.Errorf("the replica is %s", got)
	}
}

func TestFloodOfInterimRepliesIsA502(t *testing.T) {
	conn := newRig(t, patient, replyOnce(strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 10_000))).dial()
	conn.send(get)
	if got := heads(t, conn.reader); len(got) > 50 || got[len(got)-1] != "502" {
		t.Errorf("got %d replies, of which the last is %s", len(got), got[len(got)-1])
	}
}

func TestFieldsThatAReplysConnectionHeaderNamesAreDropped(t *testing.T) {
	for _, start := range []string{
		"Connection: close, X-Hop\r\n", "Connection: x-hop\r\n", "Connection: close\r\nConnection: X-Hop\r\n",
		"Connection: close, X-Hop\r\nLong: " + strings.Repeat("a", 10_000) + "\r\n",
	} {
		reply, _ := newRig(t, patient, replyOnce("HTTP/1.1 200 OK\r\n"+start+"X-Hop: 1\r\nX-End: 1\r\nTransfer-Encoding: chunked\r\n\r\n"+
			"0\r\nX-Hop: 2\r\nKeep-Alive: 2\r\nX-End: 2\r\n\r\n")).dial().exchange(get)
		if reply.Header["X-Hop"] != nil || reply.Header["X-End"] == nil || reply.Close || fmt.Sprint(reply.Trailer) != "map[X-End:[2]]" {
			t.Errorf("%.50q gave %.200v", start, fmt.Sprint(reply))
		}
	}
}

func TestFieldsThatARequestsConnectionHeaderNamesAreDropped(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		fmt.Fprint(w, request.Header, request.Trailer)
	})
	_, got := r.dial().exchange("POST / HTTP/1.1\r\nHost: x\r\nConnection: close, X-Hop, X-Forwarded-For\r\nX-Hop: 1\r\n" +
		"X-Forwarded-For: hop\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Hop: 2\r\nX-End: 2\r\n\r\n")
	if want := "map[X-Forwarded-For:[127.0.0.1] X-Forwarded-Host:[x]] map[X-End:[2]]"; got != want {
		t.Errorf("the replica got %s", got)
	}
}

func TestURLsThatNameTheReplicaAreRewritten(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		_, port, _ := strings.Cut(request.Host, ":")
		w.Header().Set(request.Header.Get("Name"), strings.NewReplacer("HOST", request.Host, "PORT", port).Replace(request.Header.Get("Value")))
	})
	conn := r.dial()
	for _, c := range [][3]string{
		{"Location", "http://HOST/items/?a=%2F#b", "/function/f/items/?a=%2F#b"},
		{"Location", "HTTPS://HOST", "/function/f/"},
		{"Location", "//HOST?a", "/function/f/?a"},
		{"Location", "http://localhost:PORT//other.example", "/function/f//other.example"},
		{"Location", "http://HOST/function/f/a", "/function/f/a"},
		{"Location", "http://127.0.0.1:1/a", "http://127.0.0.1:1/a"},
		{"Location", "../a", "../a"},
		{"Content-Location", "http://HOST/a", "/function/f/a"},
		{"Refresh", "5; URL='http://HOST/a'", "5; URL='/function/f/a'"},
		{"Refresh", "5", "5"},
		{"Link", "<http://HOST/a>; rel=next, <http://b.example/>", "</function/f/a>; rel=next, <http://b.example/>"},
	} {
		reply, _ := conn.exchange(fmt.Sprintf("GET / HTTP/1.1\r\nHost: x\r\nName: %s\r\nValue: %s\r\n\r\n", c[0], c[1]))
		if got := reply.Header.Get(c[0]); got != c[2] {
			t.Errorf("%q gave %q", c, got)
		}
	}
}

func TestWhatAReplicaSentGoesToTheLogAndNotToTheCaller(t *testing.T) {
	for _, reply := range []string{
		"/home/me/secret\r\n\r\n", "HTTP/1.1 200 OK\r\n/home/me/secret\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: /home/me/secret\r\n\r\n",
	} {
		r := newRig(t, patient, replyOnce(reply))
		if _, text := r.dial().exchange(get); strings.Contains(text, "secret") || !strings.Contains(text, "not valid HTTP; the provider's log") {
			t.Errorf("the caller got %q", text)
		}
		if line := <-r.logged; !strings.Contains(line, "/home/me/secret") {
			t.Errorf("the log has %q", line)
		}
	}
}

func TestTheProvidersOwnErrorGoesToTheLogAndNotToTheCaller(t *testing.T) {
	var logged strings.Builder
	ctx := context.WithValue(t.Context(), http.ServerContextKey, &http.Server{ErrorLog: log.New(&logged, "", 0)})
	reply := httptest.NewRecorder()
	proxy.New(time.Minute).Serve(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), proxy.Route{
		Bodies: memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil),
		Lease:  func(context.Context) (*routing.Lease, error) { return nil, errors.New("open /var/secret: failed") },
	})
	if reply.Code != 500 || strings.Contains(reply.Body.String(), "secret") || !strings.Contains(logged.String(), "/var/secret") {
		t.Errorf("the caller got %d %q, and the log %q", reply.Code, reply.Body, &logged)
	}
}
