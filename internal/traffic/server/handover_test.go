package server

import (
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
		current.PassConnections(func(conn *net.TCPConn) {
			file, _ := conn.File()
			defer file.Close()
			copied, _ := net.FileConn(file)
			next.Adopt(copied.(*net.TCPConn))
		})
		current = next
	}
	calling.Wait()
	// Go's client dials now and then although a connection is about to be free.
	if dials.Load() > 3*callers {
		t.Errorf("%d callers have dialled %d times", callers, dials.Load())
	}
}
