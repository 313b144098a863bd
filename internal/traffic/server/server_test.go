package server_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

func TestUpgradedConnectionCountsUntilItEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := server.New(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}), server.Limits{Connections: 1, ClientTimeout: time.Minute}, slog.New(slog.DiscardHandler))
	go func() { _ = s.Serve(listener) }()
	defer s.Close()
	upgrade := func() (net.Conn, bool) {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := bufio.NewReader(conn).ReadString('\n')
		return conn, strings.Contains(line, "101")
	}

	first, firstTaken := upgrade()
	if _, secondTaken := upgrade(); !firstTaken || secondTaken {
		t.Fatalf("the first was taken: %v; the second: %v", firstTaken, secondTaken)
	}
	_ = first.Close()
	for start, taken := time.Now(), false; !taken; _, taken = upgrade() {
		if time.Sleep(5 * time.Millisecond); time.Since(start) > 30*time.Second {
			t.Fatal("its place was never freed")
		}
	}
}

func TestDrainStillTakesCallsAndClosesTheirConnections(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := server.New(t.Context(), http.NotFoundHandler(), server.DefaultLimits(), slog.New(slog.DiscardHandler))
	go func() { _ = s.Serve(listener) }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _ = s.Drain(ctx, time.Hour) }()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		response, err := http.Get("http://" + listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.Close {
			return
		}
	}
	t.Error("connections are kept open")
}

func TestDrainClosesAConnectionThatHasSentNothing(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s, taken := server.New(t.Context(), http.NotFoundHandler(), server.DefaultLimits(), slog.New(slog.DiscardHandler)), make(chan struct{})
	note := s.ConnState
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		if note(conn, state); state == http.StateNew {
			close(taken)
		}
	}
	go func() { _ = s.Serve(listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-taken
	// With no time to wait, Shutdown closes only what it takes for idle at once.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_ = s.Shutdown(ctx)
	_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("reading gives %v", err)
	}
}
