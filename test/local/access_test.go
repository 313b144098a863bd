package local_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// statusOfRaw sends a request line as it is, which Go's client would tidy up.
func statusOfRaw(t *testing.T, p *harness.Local, method, target, header string) int {
	t.Helper()
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(p.URL, "http://"), harness.Patience)
	harness.Must(t, err)
	defer conn.Close()
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	const body = `{"model": "guarded"}`
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: provider\r\nContent-Length: %d\r\n%s\r\n%s", method, target, len(body), header, body)
	harness.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestWithRequireKeyNoSpellingReachesAFunction(t *testing.T) {
	t.Parallel()
	p := harness.StartLocal(t, binaries, t.TempDir(), "--require-key")
	p.MustDeploy(t, p.Function("guarded", "faas-slice/openai-model=guarded", "faas-slice/passive-paths=/metrics"))
	p.AwaitReady(t, "guarded", 1)
	canonical := []string{
		"/function/guarded", "/function/guarded.openfaas-fn/x", "/function/guarded/metrics", "/async-function/guarded",
		"/v1/chat/completions", "/tokenize", "/v2/rerank",
	}
	for _, target := range canonical {
		if status := statusOfRaw(t, p, http.MethodPost, target, ""); status != http.StatusUnauthorized {
			t.Errorf("%s gave %d", target, status)
		}
		first, rest := target[1:2], target[2:]
		for _, spelling := range []string{
			target, "/" + target, "/." + target, "/healthz/.." + target, "/ui/%2e%2e" + target, "/ui/?" + target, "/metrics;" + target,
			"http://provider" + target, fmt.Sprintf("/%%%x%s", first, rest), strings.ToUpper(target), target + "/../../healthz",
			"/" + strings.ReplaceAll(target[1:], "/", "%2F"), "/" + strings.ReplaceAll(target[1:], "/", `\`), target + "?x=/healthz",
		} {
			for _, method := range []string{http.MethodPost, http.MethodOptions, http.MethodConnect} {
				for _, header := range []string{"", "Origin: http://page\r\nAccess-Control-Request-Method: POST\r\n", "Authorization: Bearer\r\n"} {
					if status := statusOfRaw(t, p, method, spelling, header); status < 300 {
						t.Errorf("%s %s with %q gave %d", method, spelling, header, status)
					}
				}
			}
		}
	}
	if response := p.Do(t, http.MethodPost, canonical[0], ""); response.Status != http.StatusUnauthorized {
		t.Errorf("the password gave %+v", response)
	}
	secret := p.MustCreateKey(t, apikey.Spec{Name: "k"})
	if status := statusOfRaw(t, p, http.MethodPost, canonical[0], "X-Api-Key: "+secret+"\r\n"); status != http.StatusOK {
		t.Errorf("a key gave %d", status)
	}
	p.AwaitSum(t, 1, "gateway_function_invocation_started")
}

func TestAccessLogHasEachCallsWaitsAndNoBody(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "access.log")
	p := harness.StartLocal(t, binaries, t.TempDir(), "--access-log", file)
	p.MustDeploy(t, p.Function("logged", "faas-slice/openai-model=m"))
	secret := p.MustCreateKey(t, apikey.Spec{Name: "k"})
	callID := p.DoWithKey(t, secret, http.MethodPost, "/v1/embeddings?q=private", `{"model": "m", "input": "private"}`).Header.Get("X-Call-Id")
	p.DoWithKey(t, "", http.MethodPost, "/v1/embeddings", "private")
	p.Call(t, "logged")
	p.Signal(syscall.SIGTERM)

	text, err := os.ReadFile(file)
	harness.Must(t, err)
	var got []string
	for line := range strings.Lines(string(text)) {
		var call struct {
			CallID, Key, Model, Function, Replica   string
			Status                                  int
			QueueSeconds, FirstByteSeconds, Seconds float64
		}
		harness.Must(t, json.Unmarshal([]byte(line), &call))
		got = append(got, fmt.Sprint(call.Status, call.CallID == callID, " ", call.Key, "|", call.Model, "|", call.Function))
		if call.QueueSeconds > call.FirstByteSeconds || call.FirstByteSeconds > call.Seconds || call.Key != "" && call.QueueSeconds == 0 {
			t.Errorf("the times are wrong in %s", line)
		}
	}
	want := "[200 true k|m|logged.openfaas-fn 401 false || 200 false ||logged.openfaas-fn]"
	if fmt.Sprint(got) != want || strings.Contains(string(text), "private") || apikey.ContainsSecret(string(text)+p.Log()) {
		t.Errorf("got %v from %s", got, text)
	}
}

func TestUpgradeInPlaceKeepsWhatAKeyHasUsed(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t)
	p.MustDeploy(t, p.Function("f"))
	p.AwaitReady(t, "f", 1)
	secret := p.MustCreateKey(t, apikey.Spec{Name: "k", RequestsPerMinute: 1})
	start := time.Now()
	first := p.DoWithKey(t, secret, http.MethodGet, "/function/f", "")
	p.Upgrade(t)
	p.AwaitOldProvidersGone(t)
	second := p.DoWithKey(t, secret, http.MethodGet, "/function/f", "")
	if first.Status != http.StatusOK || second.Status != http.StatusTooManyRequests && time.Since(start) < 59*time.Second {
		t.Errorf("the calls gave %d and %d", first.Status, second.Status)
	}
}
