package local_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// sendHead sends a request's head on a connection of its own, and checks the status of the first reply.
func sendHead(t *testing.T, p *harness.Local, head string, want int) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprint(conn, head, "\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Fatalf("%.40q got %d, and not %d", head, response.StatusCode, want)
	}
	return conn
}

func TestAllRoutesShareTheBudgetsAndRefusalsNameTheFlag(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--body-memory", "--openai-body-memory"} {
		p := start(t, t.TempDir(), flag+"=800000", "--openai-max-body=400000", "--header-memory=1000")
		p.MustDeploy(t, p.Function("f"))
		p.Call(t, "f")

		// This request has taken half of the budget by the time that it is asked for its body, which it never sends.
		stalled := sendHead(t, p, "POST /system/functions HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 400000\r\n"+
			"Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("admin:"+p.Password)), http.StatusContinue)
		for _, path := range []string{"/v1/completions", "/system/functions"} {
			harness.Eventually(t, func() error {
				reply, err := harness.Send(p.Request(t, http.MethodPost, path, strings.Repeat(" ", 350_000)))
				return harness.Contains(fmt.Sprint(reply.Status, reply.Body, err), "429", "("+flag+")")
			})
		}
		if reply := p.Do(t, http.MethodPost, "/function/f/upload", strings.Repeat(" ", 500_000)); reply.Body != "500000" {
			t.Errorf("a body that need not be held got %+v", reply)
		}
		sendHead(t, p, "GET /function/f HTTP/1.1\r\nHost: x\r\nCookie: "+strings.Repeat("a", 10_000), http.StatusServiceUnavailable)
		harness.Must(t, stalled.Close())
	}
}

func TestRedirectToTheReplicaKeepsTheNameThatWasCalled(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("f"))
	for _, mount := range []string{"/function/f", "/function/f.openfaas-fn"} {
		if got := p.Do(t, http.MethodGet, mount+"/redirect-to-self", "").Header.Get("Location"); got != mount+"/instant" {
			t.Errorf("under %s, it leads to %q", mount, got)
		}
	}
}
