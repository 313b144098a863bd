package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestPathIsJudgedByItsStatusAndNoPathRunsNoHandler(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Query().Get("status"))
		if err != nil {
			t.Errorf("the handler got %s %s", r.Method, r.RequestURI)
			return
		}
		w.WriteHeader(status)
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"": "<nil>", "/?status=200": "<nil>", "/?status=302": "<nil>", "/?status=429": "<nil>",
		"/?status=503": "/?status=503 answered 503",
	} {
		err := Send(t.Context(), Request{Address: server.Listener.Addr().String(), Path: path, Timeout: time.Minute})
		if fmt.Sprint(err) != want {
			t.Errorf("the probe of %q gave %v", path, err)
		}
	}
}

func TestOpenPortThatNobodyServesFails(t *testing.T) {
	address := listen(t).Addr().String()
	for _, path := range []string{"", "/health"} {
		err := Send(t.Context(), Request{Address: address, Path: path, Timeout: 200 * time.Millisecond})
		if errors.Is(err, ErrUnreachable) || !strings.HasSuffix(fmt.Sprint(err), "got no answer within 200ms") {
			t.Errorf("the probe of %q gave %v", path, err)
		}
	}
}

func TestServerThatHangsUpPassesOnlyWithoutAPath(t *testing.T) {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for path, passes := range map[string]bool{"": true, "/health": false} {
		err := Send(t.Context(), Request{Address: listener.Addr().String(), Path: path, Timeout: time.Minute})
		if (err == nil) != passes {
			t.Errorf("the probe of %q gave %v", path, err)
		}
	}
}

func TestFailedDialCountsOnlyIfTheHostIsWithinReach(t *testing.T) {
	const remote, local = "192.0.2.1:8080", "127.0.0.1:8080"
	timeout, refused := os.ErrDeadlineExceeded, syscall.ECONNREFUSED
	for name, test := range map[string]struct {
		address           string
		server, otherPort error
		unreachable       bool
	}{
		"full backlog":        {remote, timeout, refused, false},
		"dropped packets":     {remote, timeout, timeout, true},
		"rejecting firewall":  {remote, refused, refused, true},
		"no route":            {remote, syscall.EHOSTUNREACH, refused, true},
		"local full backlog":  {local, timeout, timeout, false},
		"local closed port":   {local, refused, timeout, false},
		"prober out of files": {local, syscall.EMFILE, refused, true},
	} {
		dial := func(_ context.Context, _, address string) (net.Conn, error) {
			if address == test.address {
				return nil, test.server
			}
			return nil, test.otherPort
		}
		err := send(t.Context(), Request{Address: test.address}, dial)
		if err == nil || errors.Is(err, ErrUnreachable) != test.unreachable {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
