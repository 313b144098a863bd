package server

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/internal/traffic/proxy"
)

const (
	patience = time.Minute
	get      = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
)

// tlsRig is a server with TLS.
type tlsRig struct {
	*testing.T
	server           *Server
	address, logFile string
}

func startTLS(t *testing.T, limits Limits, handler http.HandlerFunc) *tlsRig {
	r := &tlsRig{T: t, logFile: filepath.Join(t.TempDir(), "log")}
	files := testcert.Write(t)
	certificate, err := credentials.LoadCertificate(files.Cert, files.Key)
	r.must(err)
	log, err := os.Create(r.logFile)
	r.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.address, r.server = listener.Addr().String(), New(t.Context(), handler, limits, slog.New(slog.NewTextHandler(log, nil)))
	go func() { _ = r.server.ServeOverTLS(listener, certificate) }()
	t.Cleanup(func() { _, _ = r.server.Close(), log.Close() })
	return r
}

func (r *tlsRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *tlsRig) await(what string, happened func() bool) {
	r.Helper()
	for start := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatal("it never happened that " + what)
		}
	}
}

func (r *tlsRig) dialTCP() net.Conn {
	conn, err := net.Dial("tcp", r.address)
	r.must(err)
	r.must(conn.SetDeadline(time.Now().Add(patience)))
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func secure(conn net.Conn) *tls.Conn {
	config := testcert.ClientConfig()
	config.ServerName, config.NextProtos = "localhost", []string{"h2", "http/1.1"}
	return tls.Client(conn, config)
}

// ask returns the status and the body of the reply to a request, or the error.
func ask(conn net.Conn, request string) string {
	if _, err := io.WriteString(conn, request); err != nil {
		return err.Error()
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (r *tlsRig) requireReply(conn net.Conn, request, status, words string) {
	r.Helper()
	if got := ask(conn, request); !strings.HasPrefix(got, status) || !strings.Contains(got, words) {
		r.Errorf("the reply is %q, and not a %s with %q", got, status, words)
	}
}

func tellProtocol(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.NegotiatedProtocol) }

func TestClientThatPrefersHTTP2GetsHTTP1(t *testing.T) {
	r := startTLS(t, DefaultLimits(), tellProtocol)
	r.requireReply(secure(r.dialTCP()), get, "200", "http/1.1")
}

func TestPlainHTTPIsToldOfHTTPSAndFailuresMakeOneLine(t *testing.T) {
	r := startTLS(t, DefaultLimits(), tellProtocol)
	post := "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("x", 200000)
	for range 20 {
		r.must(r.dialTCP().Close())
		r.requireReply(r.dialTCP(), post, "400", "https://")
		if tls.Client(r.dialTCP(), &tls.Config{ServerName: "localhost"}).Handshake() == nil {
			t.Fatal("a client that lacks the authority has connected")
		}
	}
	if log, _ := os.ReadFile(r.logFile); strings.Count(string(log), "\n") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestHandshakeThatStallsIsCutOff(t *testing.T) {
	limits := DefaultLimits()
	limits.ClientTimeout = 200 * time.Millisecond
	r := startTLS(t, limits, tellProtocol)
	conn := r.dialTCP()
	_, _ = conn.Write([]byte{22, 3, 1})
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

func TestRefusalAtTheLimitIsExplainedWhileOtherHandshakesStall(t *testing.T) {
	limits := DefaultLimits()
	limits.Connections = 1
	began := make(chan struct{})
	r := startTLS(t, limits, func(_ http.ResponseWriter, r *http.Request) {
		close(began)
		<-r.Context().Done()
	})
	go ask(secure(r.dialTCP()), get)
	<-began
	// One after the other, these handshakes would outlast the test's patience.
	for range 2 * patience / refusalTimeout {
		r.dialTCP()
	}
	// Each refusal must give its place back.
	for range maxOpenRefusals + 1 {
		conn := secure(r.dialTCP())
		r.requireReply(conn, get, "503", "--max-connections")
		_ = conn.Close()
	}
}

func TestUnusedConnectionIsToldWhyItMakesWay(t *testing.T) {
	limits := DefaultLimits()
	limits.Connections = 1
	r := startTLS(t, limits, tellProtocol)
	unused := secure(r.dialTCP())
	r.must(unused.Handshake())
	r.requireReply(secure(r.dialTCP()), get, "200", "")
	r.requireReply(unused, "", "503", "--max-connections")
}

func TestBudgetForHeadsCountsPlainText(t *testing.T) {
	limits := DefaultLimits()
	limits.HeadMemory = 20 << 10
	r := startTLS(t, limits, tellProtocol)
	head := func(lines int) string { return "GET / HTTP/1.1\r\nHost: x\r\n" + strings.Repeat("A: b\r\n", lines) }
	// This head never ends, so only a count of its lines as they come can refuse it.
	r.requireReply(secure(r.dialTCP()), head(400), "503", "--header-memory")
	r.requireReply(secure(r.dialTCP()), head(150)+"\r\n", "200", "")
}

func TestClosingDoesNotWaitForACallerThatIsNotReading(t *testing.T) {
	took := make(chan time.Duration)
	r := startTLS(t, DefaultLimits(), func(_ http.ResponseWriter, r *http.Request) {
		conn := proxy.ConnOf(r.Context()).(*tlsConn)
		for full := false; !full; {
			_ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
			n, _ := conn.socket.Write(make([]byte, 1<<20))
			full = n == 0
		}
		start := time.Now()
		_ = conn.Close()
		took <- time.Since(start)
	})
	_, _ = io.WriteString(secure(r.dialTCP()), get)
	// A tls.Conn waits five seconds for room for its close_notify.
	if took := <-took; took > 4*time.Second {
		t.Errorf("closing took %s", took)
	}
}

// withholding is a socket that can keep the last byte of a write back.
type withholding struct {
	net.Conn
	on   bool
	kept []byte
}

func (w *withholding) Write(p []byte) (int, error) {
	if !w.on {
		return w.Conn.Write(p)
	}
	w.kept = []byte{p[len(p)-1]}
	n, err := w.Conn.Write(p[:len(p)-1])
	return n + 1, err
}

func TestOnlyAWholeRecordOfDataIsPending(t *testing.T) {
	conns := make(chan *tlsConn)
	var checking sync.WaitGroup
	checking.Add(1)
	defer checking.Done()
	r := startTLS(t, DefaultLimits(), func(_ http.ResponseWriter, r *http.Request) {
		conns <- proxy.ConnOf(r.Context()).(*tlsConn)
		checking.Wait()
	})
	socket := &withholding{Conn: r.dialTCP()}
	caller := secure(socket)
	_, _ = io.WriteString(caller, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n")
	conn := <-conns

	socket.on = true
	_, _ = io.WriteString(caller, "hello")
	for range 20 {
		time.Sleep(time.Millisecond)
		if pending, err := conn.Pending(); pending || err != nil {
			t.Fatalf("a part of a record is pending: %t, %v", pending, err)
		}
	}
	socket.on = false
	_, _ = socket.Write(socket.kept)
	r.await("the record is pending", func() bool { pending, _ := conn.Pending(); return pending })
	got := make([]byte, 99)
	if n, err := conn.Read(got); string(got[:n]) != "hello" {
		t.Errorf("the read gives %q, %v", got[:n], err)
	}
	r.must(caller.CloseWrite())
	r.await("close_notify is seen", func() bool { pending, err := conn.Pending(); return !pending && errors.Is(err, io.EOF) })
}
