package proxy_test

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

const overTLS = "TestOverTLS"

// TestOverTLS repeats the tests that depend on the caller's connection. By its name, their rigs know to use TLS.
func TestOverTLS(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"HangUp":          TestCallerThatHangsUpCancelsItsCallAndBlamesNobody,
		"HangUpInQueue":   TestCallerWithAnUnreadBodyThatHangsUpLeavesTheQueue,
		"ReadAhead":       TestBodyThatWasReadAheadArrivesWhole,
		"GivingUp":        TestGivingUpCountsAgainstAReplicaOnlyIfItHadTheWholeBody,
		"Stall":           TestCallerThatStallsIsCutOffAndBlamesNobody,
		"PauseMidBody":    TestCallerThatPausesMidBodyIsClosedOnceItsReplyHasEndedOrBroken,
		"BrokenReply":     TestReplyThatBreaksReachesTheCallerBroken,
		"WebSocket":       TestWebSocketThatOnlyPingsIsSilentAndIsClosedCleanlyByADrain,
		"UnreadWebSocket": TestWebSocketOnAPassivePathIsClosedCleanlyThoughItsCallerIsNotReading,
		"Redirects":       TestURLsThatNameTheReplicaAreRewritten,
		"CloseNotify":     closeNotifyAloneIsAHangUp,
		"Scheme":          TestReplicaIsToldOfTLSUnlessAGatewayKnowsBetter,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

var client = &http.Client{Transport: &http.Transport{TLSClientConfig: testcert.ClientConfig()}}

// serveTLSIfAsked puts the provider's own server before the handler, in the tests under TestOverTLS.
func (r *rig) serveTLSIfAsked(handler http.Handler) {
	if !strings.HasPrefix(r.Name(), overTLS) {
		return
	}
	files := testcert.Write(r)
	certificate, err := credentials.LoadCertificate(files.Cert, files.Key)
	r.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	front := server.New(r.Context(), handler, server.DefaultLimits(), slog.New(slog.DiscardHandler))
	go func() { _ = front.ServeOverTLS(listener, certificate) }()
	r.Cleanup(func() { _ = front.Close() })
	r.url = "https://" + listener.Addr().String()
}

func (r *rig) connect() (net.Conn, error) {
	if address, hasTLS := strings.CutPrefix(r.url, "https://"); hasTLS {
		return tls.Dial("tcp", address, testcert.ClientConfig())
	}
	return net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
}

// Python's asyncio sends close_notify, and keeps the socket open until that is answered.
func closeNotifyAloneIsAHangUp(t *testing.T) {
	r, held := newFullRig(t)
	defer held.End(routing.Cancelled)
	for _, sent := range []int{0, 10, 100_000} {
		conn := r.dial()
		conn.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("x", sent))
		awaitQueue(t, r, 1)
		r.must(conn.Conn.(*tls.Conn).CloseWrite())
		awaitQueue(t, r, 0)
		if reply, err := conn.reader.ReadString('\n'); err == nil {
			t.Errorf("the hang-up was taken for a broken body, and answered with %q", reply)
		}
	}
}

func TestReplicaIsToldOfTLSUnlessAGatewayKnowsBetter(t *testing.T) {
	r := newRig(t, patient, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "https://"+r.Host+"/there")
		fmt.Fprint(w, r.Header["X-Forwarded-Proto"])
	})
	own := "[]"
	if strings.HasPrefix(r.url, "https") {
		own = "[https]"
	}
	for sent, want := range map[string]string{"": own, "X-Forwarded-Proto: http\r\n": "[http]"} {
		reply, got := r.dial().exchange("GET / HTTP/1.1\r\nHost: x\r\n" + sent + "\r\n")
		if location := reply.Header.Get("Location"); got != want || location != "/function/f/there" {
			t.Errorf("with %q the replica got %s, and the caller is sent to %s", sent, got, location)
		}
	}
}

func TestOnlyAStreamAsksNginxNotToBuffer(t *testing.T) {
	const head, chunks = "HTTP/1.1 200 OK\r\n", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
	for sent, want := range map[string]string{
		head + "Content-Length: 1\r\n\r\nx":                       "[]",
		head + "Content-Type: text/event-stream\r\n" + chunks:     "[no]",
		head + "Content-Type: application/x-ndjson\r\n" + chunks:  "[no]",
		head + "Content-Type: audio/pcm\r\n" + chunks:             "[no]",
		head + "X-Accel-Buffering: yes\r\nVary: Age\r\n" + chunks: "[yes]",
	} {
		reply, _ := newRig(t, patient, replyOnce(sent)).dial().exchange("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		if got := fmt.Sprint(reply.Header["X-Accel-Buffering"]); got != want {
			t.Errorf("%q gets %s", sent, got)
		}
	}
}
