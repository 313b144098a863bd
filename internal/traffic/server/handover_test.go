package server

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestConnectionsMoveBetweenServersAndNoRequestIsLost(t *testing.T) {
	const servers, callers = 100, 8
	newServer := func(number int) *Server {
		return New(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.Method, " ", string(body), " ", number)
		}), DefaultLimits(), slog.New(slog.DiscardHandler))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	current := newServer(0)
	go func(first *Server) { _ = first.ServeMovable(listener) }(current)

	var (
		calling sync.WaitGroup
		dials   atomic.Int32
	)
	for range callers {
		client := &http.Client{Transport: &http.Transport{Dial: func(network, address string) (net.Conn, error) {
			dials.Add(1)
			return net.Dial(network, address)
		}}}
		calling.Go(func() {
			defer client.CloseIdleConnections()
			for reply := ""; reply != fmt.Sprint("POST hello ", servers); {
				response, err := client.Post("http://"+listener.Addr().String(), "", strings.NewReader("hello"))
				if err != nil {
					t.Error(err)
					return
				}
				body, _ := io.ReadAll(response.Body)
				response.Body.Close()
				reply = string(body)
				if !strings.HasPrefix(reply, "POST hello ") {
					t.Errorf("the reply is %q", reply)
					return
				}
			}
		})
	}
	for number := 1; number <= servers; number++ {
		time.Sleep(2 * time.Millisecond)
		next := newServer(number)
		current.PassConnections(func(conn *net.TCPConn, begun []byte) {
			file, _ := conn.File()
			defer file.Close()
			copied, _ := net.FileConn(file)
			next.Adopt(copied.(*net.TCPConn), begun)
		})
		current = next
	}
	calling.Wait()
	// Go's client dials now and then although a connection is about to be free.
	if dials.Load() > 3*callers {
		t.Errorf("%d callers have dialled %d times", callers, dials.Load())
	}
}

func TestRequestThatBeginsDuringTheLastReplyGoesToTheSuccessor(t *testing.T) {
	newServer := func(handler http.HandlerFunc) *Server {
		return New(t.Context(), handler, DefaultLimits(), slog.New(slog.DiscardHandler))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	next := newServer(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "next ", r.Method) })
	var old *Server
	old = newServer(func(w http.ResponseWriter, _ *http.Request) {
		old.PassConnections(func(conn *net.TCPConn, begun []byte) {
			file, _ := conn.File()
			defer file.Close()
			copied, _ := net.FileConn(file)
			next.Adopt(copied.(*net.TCPConn), begun)
		})
		fmt.Fprint(caller, "DELETE / HTTP/1.1\r\nHost: x\r\n\r\n")
		time.Sleep(50 * time.Millisecond) // The server now reads that request's first byte.
		fmt.Fprint(w, "old")
	})
	go func() { _ = old.ServeMovable(listener) }()
	fmt.Fprint(caller, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	replies := bufio.NewReader(caller)
	for _, want := range []string{"old", "next DELETE"} {
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if string(body) != want {
			t.Errorf("the reply is %q, and not %q", body, want)
		}
	}
}

func TestAdoptedConnectionMayStayIdleAsLongAsAnyOther(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	conn, err := listener.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	limits := DefaultLimits()
	limits.ClientTimeout = time.Second
	began := make(chan struct{}, 1)
	New(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began <- struct{}{}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body))
	}), limits, slog.New(slog.DiscardHandler)).Adopt(conn, nil)

	time.Sleep(limits.ClientTimeout * 3 / 2)
	fmt.Fprint(caller, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n")
	go func() {
		select {
		case <-began:
			fmt.Fprint(caller, "hello")
		case <-t.Context().Done():
		}
	}()
	response, err := http.ReadResponse(bufio.NewReader(caller), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "hello" {
		t.Errorf("the reply is %q, %v", body, err)
	}
}
