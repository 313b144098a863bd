package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

var ref = function.Ref{Name: "f", Namespace: "ns"}

type rig struct {
	testing.TB
	url    string
	table  *routing.Table
	target model.Target
	bodies *memory.Budget
	// logged gets the first lines of the server's log.
	logged lineChannel
}

type lineChannel chan string

func (c lineChannel) Write(line []byte) (int, error) {
	select {
	case c <- string(line):
	default:
	}
	return len(line), nil
}

// newRig puts the proxy before one replica for each handler. A nil handler is a replica whose port is closed.
func newRig(t testing.TB, calls function.CallSettings, handlers ...http.HandlerFunc) *rig {
	limits := routing.DefaultLimits()
	limits.NoReplicaTimeout = calls.CallTimeout / 2
	r := &rig{TB: t, table: routing.NewTable(limits), logged: make(lineChannel, 1)}
	r.bodies = memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)
	target := model.Target{CallSettings: calls}
	var closed []*httptest.Server
	for i, handler := range handlers {
		replica := httptest.NewServer(handler)
		t.Cleanup(replica.Close)
		if handler == nil {
			closed = append(closed, replica)
		}
		name := fmt.Sprint("r", i)
		target.Endpoints = append(target.Endpoints, model.Endpoint{ID: name, Name: name, Address: replica.Listener.Addr().String()})
	}
	r.target = target
	r.table.Set(ref, target)
	p := proxy.New(min(calls.CallTimeout*4, time.Minute))
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		p.Serve(w, request, proxy.Route{
			Target: request.RequestURI, Mount: "/function/f", Bodies: r.bodies,
			Lease: func(ctx context.Context) (*routing.Lease, error) {
				return r.table.LeaseFor(ctx, ref, request.RequestURI)
			},
		})
	}))
	front.Config.ConnContext = proxy.ConnContext
	front.Config.ErrorLog = log.New(r.logged, "", 0)
	front.Config.WriteTimeout = 10 * time.Millisecond // The proxy must not depend on the server's deadline.
	front.Start()
	t.Cleanup(front.Close)
	for _, replica := range closed {
		replica.Close()
	}
	r.url = front.URL
	r.serveTLSIfAsked(front.Config.Handler)
	return r
}

var patient = function.DefaultLimits().DefaultCallSettings()

func (r *rig) post(ctx context.Context, body string) (status int, reply string, err error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.url, strings.NewReader(body))
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// requireOutcomes waits until no call is in flight, and compares how the calls ended.
func (r *rig) requireOutcomes(want string) {
	r.Helper()
	var got []string
	for busy, start := true, time.Now(); busy && time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		busy, got = false, nil
		for _, replica := range r.table.Stats()[0].Replicas {
			busy = busy || replica.Inflight > 0
			for outcome, count := range replica.Ended {
				if count > 0 {
					got = append(got, fmt.Sprintf("%s:%s*%d", replica.Name, routing.Outcome(outcome), count))
				}
			}
		}
	}
	if strings.Join(got, " ") != want {
		r.Errorf("the calls ended as %q, and not as %q", got, want)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestStatusIsPassedOnAndJudged(t *testing.T) {
	for status, outcome := range map[int]string{200: "answered", 204: "answered", 404: "rejected", 429: "failed", 500: "failed"} {
		r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		if got, _, err := r.post(t.Context(), ""); got != status || err != nil {
			t.Errorf("%d came back as %d, %v", status, got, err)
		}
		r.requireOutcomes("r0:" + outcome + "*1")
	}
}

func TestRefusedConnectionIsTriedElsewhereWithItsBody(t *testing.T) {
	r := newRig(t, patient, nil, echo)
	if status, reply, err := r.post(t.Context(), "payload"); status != 200 || reply != "payload" {
		t.Errorf("%d %q, %v", status, reply, err)
	}
	r.requireOutcomes("r0:unreachable*1 r1:answered*1")
}

func TestCallOutwaitsADeadReplicaThatStillCountsAsReady(t *testing.T) {
	r, successor := newRig(t, patient, nil), httptest.NewServer(http.HandlerFunc(echo))
	defer successor.Close()
	go func() {
		for r.table.Stats()[0].Replicas[0].Ended[routing.Unreachable] < 12 && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		r.table.Set(ref, model.Target{CallSettings: patient, Endpoints: []model.Endpoint{{ID: "new", Address: successor.Listener.Addr().String()}}})
	}()
	if status, reply, err := r.post(t.Context(), "payload"); status != 200 || reply != "payload" {
		t.Errorf("%d %q, %v", status, reply, err)
	}
}

func TestPortThatStaysClosedGivesA502(t *testing.T) {
	calls := patient
	calls.CallTimeout = 2 * time.Second
	if status, reply, err := newRig(t, calls, nil).post(t.Context(), ""); status != 502 || !strings.Contains(reply, "connection refused") {
		t.Errorf("%d %q, %v", status, reply, err)
	}
}

func TestCallThatMayHaveRunIsNotTriedAgain(t *testing.T) {
	r := newRig(t, patient, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, echo)
	if status, reply, _ := r.post(t.Context(), "payload"); status != http.StatusBadGateway || !strings.Contains(reply, "r0") {
		t.Errorf("%d %q", status, reply)
	}
	r.requireOutcomes("r0:failed*1")
}

func TestReplyThatBreaksReachesTheCallerBroken(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	if status, reply, err := r.post(t.Context(), ""); err == nil {
		t.Errorf("%d %q looked whole", status, reply)
	}
	r.requireOutcomes("r0:failed*1")
}

func TestSilentReplicaIsA504(t *testing.T) {
	r := newRig(t, function.CallSettings{CallTimeout: 50 * time.Millisecond}, hang)
	if status, reply, _ := r.post(t.Context(), ""); status != http.StatusGatewayTimeout || !strings.Contains(reply, "exec_timeout") {
		t.Errorf("%d %q", status, reply)
	}
	r.requireOutcomes("r0:silent*1")
}

func TestCallerThatHangsUpCancelsItsCallAndBlamesNobody(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		hangUp()
		hang(w, request)
	})
	if _, _, err := r.post(ctx, "payload"); err == nil {
		t.Error("the call was answered")
	}
	r.requireOutcomes("r0:cancelled*1")
}

func TestGetThatBreaksAWarmConnectionIsNotSentAgain(t *testing.T) {
	var runs atomic.Int64
	r := newRig(t, patient, func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/crash" {
			runs.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	conn := r.dial()
	for _, path := range []string{"/", "/crash"} {
		conn.exchange("GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n")
	}
	if runs.Load() != 1 {
		t.Errorf("it ran %d times", runs.Load())
	}
	r.requireOutcomes("r0:answered*1 r0:failed*1")
}

func TestConnectionThatTheReplicaClosedIsNotUsed(t *testing.T) {
	closed := make(chan struct{})
	r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		<-closed
		_ = conn.Close()
		closed <- struct{}{}
	})
	for range 3 {
		if status, reply, err := r.post(t.Context(), ""); status != 200 {
			t.Errorf("%d %q, %v", status, reply, err)
		}
		closed <- struct{}{}
		<-closed
	}
}

func TestConnectionThatCarriedAnEventStreamIsNotUsedAgain(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
		conn, next, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
		// It closes at the worst moment, when the next call has been sent.
		_, _ = next.ReadByte()
	})
	for range 2 {
		if status, reply, err := r.post(t.Context(), ""); status != 200 {
			t.Errorf("%d %q, %v", status, reply, err)
		}
	}
}

func full(w http.ResponseWriter, r *http.Request) {
	_, _ = io.CopyN(io.Discard, r.Body, 3)
	w.Header().Set("X-OpenFaaS-Internal", "faas-middleware")
	w.WriteHeader(http.StatusTooManyRequests)
}

func TestCallThatAWatchdogTurnsAwayIsSentElsewhereWithItsBody(t *testing.T) {
	for _, size := range []int{0, 10, 900 << 10} {
		r, body := newRig(t, patient, full, echo), strings.Repeat("0123456789", size/10)
		if status, reply, err := r.post(t.Context(), body); status != 200 || reply != body {
			t.Errorf("a body of %d bytes gave %d with %d bytes, %v", size, status, len(reply), err)
		}
		if got := r.table.Stats()[0].Replicas[0]; got.Ended[routing.Full] == 0 || got.Flag != routing.Healthy {
			t.Errorf("the full replica has %+v", got)
		}
	}
}

func TestBodyTooLargeToSendAgainGetsTheWatchdogsAnswer(t *testing.T) {
	r := newRig(t, patient, full, echo)
	if response, _ := r.dial().exchange("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2000000\r\n\r\nabc"); response.StatusCode != 429 || !response.Close {
		t.Errorf("%+v", response)
	}
	r.requireOutcomes("r0:full*1")
}

func TestCallerThatStallsIsCutOffAndBlamesNobody(t *testing.T) {
	r := newRig(t, function.CallSettings{CallTimeout: 500 * time.Millisecond}, hang)
	if response, text := r.dial().exchange("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\nabc"); response.StatusCode != 408 || !response.Close {
		t.Errorf("a stalled upload gave %+v: %s", response, text)
	}
	r.requireOutcomes("r0:cancelled*1")

	r = newRig(t, function.CallSettings{CallTimeout: 750 * time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
		for piece, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(piece)
		}
	})
	conn := r.dial()
	conn.send("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	_, _ = conn.reader.Peek(1)
	r.requireOutcomes("r0:cancelled*1")
}

func TestStreamThatKeepsSendingOutlastsTheSilence(t *testing.T) {
	r := newRig(t, function.CallSettings{CallTimeout: time.Second}, func(w http.ResponseWriter, _ *http.Request) {
		for range 30 {
			_, _ = io.WriteString(w, "x")
			w.(http.Flusher).Flush()
			time.Sleep(50 * time.Millisecond)
		}
	})
	if _, reply, err := r.post(t.Context(), ""); len(reply) != 30 || err != nil {
		t.Errorf("%q, %v", reply, err)
	}
}

func TestEachPieceOfAReplyOfKnownLengthIsPassedOn(t *testing.T) {
	next := make(chan struct{})
	r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "3")
		for _, piece := range []string{"", "a", "b", "c"} {
			_, _ = io.WriteString(w, piece)
			w.(http.Flusher).Flush()
			<-next
		}
	})
	response, err := http.Get(r.url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for _, want := range "abc" {
		next <- struct{}{}
		if piece := make([]byte, 3); func() bool { n, _ := response.Body.Read(piece); return string(piece[:n]) != string(want) }() {
			t.Fatalf("read %q", piece)
		}
	}
	close(next)
}

func TestHeadersAndTrailersPassButNotThoseOfTheConnection(t *testing.T) {
	seen := make(chan *http.Request, 1)
	r := newRig(t, patient, func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		body, _ := io.ReadAll(request.Body)
		seen <- request
		w.Header()["Set-Cookie"], w.Header()["Content-Type"] = []string{"a=1", "b=2"}, nil
		w.Header().Set("Trailer", "Checksum")
		_, _ = w.Write(body)
		w.Header().Set("Checksum", "out")
	})
	response, text := r.dial().exchange("POST / HTTP/1.1\r\nHost: front\r\nConnection: X-Hop\r\nX-Hop: 1\r\nTraceparent: 00-ab\r\nExpect: 100-continue\r\n" +
		"Trailer: Checksum\r\nTransfer-Encoding: chunked\r\n\r\n6\r\n<html>\r\n0\r\nChecksum: in\r\n\r\n")
	request := <-seen
	want := http.Header{"Traceparent": {"00-ab"}, "X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {"front"}}
	if diff := cmp.Diff(want, request.Header); diff != "" || request.Trailer.Get("Checksum") != "in" {
		t.Errorf("the replica got the trailer %v; -want +got:\n%s", request.Trailer, diff)
	}
	if text != "<html>" || len(response.Header["Set-Cookie"]) != 2 || response.Header["Content-Type"] != nil || response.Trailer.Get("Checksum") != "out" {
		t.Errorf("the caller got %q in %+v", text, response)
	}
}

func TestReplyThatIsNoHTTPIsA502(t *testing.T) {
	for _, reply := range []string{"", "hello\r\n\r\n", "HTTP/1.1 099 Odd\r\n\r\n", "HTTP/1.1 101 Unasked\r\n\r\n", "HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", 2<<20)} {
		r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		})
		if status, text, err := r.post(t.Context(), ""); status != http.StatusBadGateway {
			t.Errorf("%.30q gave %d %q, %v", reply, status, text, err)
		}
	}
}

// rawConn is a caller that writes its own requests.
type rawConn struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func (r *rig) dial() *rawConn {
	conn, err := r.connect()
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = conn.Close() })
	return &rawConn{Conn: conn, t: r.TB, reader: bufio.NewReader(conn)}
}

func (c *rawConn) send(request string) {
	if _, err := io.WriteString(c, request); err != nil {
		c.t.Fatal(err)
	}
}

// rawReply is a reply that has been read to its end.
type rawReply struct {
	StatusCode      int
	Close           bool
	Header, Trailer http.Header
}

func (c *rawConn) exchange(request string) (rawReply, string) {
	c.send(request)
	for {
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil {
			c.t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode >= http.StatusOK {
			return rawReply{response.StatusCode, response.Close, response.Header, response.Trailer}, string(body)
		}
	}
}

func TestLargeBodyWaitsUntilALimitedReplicaAsksForIt(t *testing.T) {
	calls, body := patient, strings.Repeat("x", 3<<20)
	calls.MaxInflight = 1
	r := newRig(t, calls, func(w http.ResponseWriter, _ *http.Request) { full(w, &http.Request{Body: http.NoBody}) }, echo)
	if status, reply, err := r.post(t.Context(), body); status != 200 || reply != body {
		t.Errorf("%d with %d bytes, %v", status, len(reply), err)
	}
}

func TestCallerThatPausesMidBodyIsClosedOnceItsReplyHasEndedOrBroken(t *testing.T) {
	for _, end := range []func(){func() {}, func() { panic(http.ErrAbortHandler) }} {
		r := newRig(t, patient, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
			end()
			_, _ = io.WriteString(conn, "b")
		})
		conn := r.dial()
		conn.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\nx")
		_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
		if reply, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the connection is still open after %q", reply)
		}
	}
}
