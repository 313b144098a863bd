package local_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/internal/traffic/calltrace"
	"github.com/faas-slice/faas-slice/test/internal/echo"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestProviderWithTLSServesAllWhoUseItsPort(t *testing.T) {
	t.Parallel()
	files, stack := testcert.Write(t), filepath.Join(t.TempDir(), "stack.yml")
	testcert.Put(t, stack, fmt.Appendf(nil,
		"provider: {name: openfaas}\nfunctions:\n  f: {image: host, fprocess: %q}\n", fmt.Sprintf("%q", binaries.Function)))
	stateDir := t.TempDir()
	p := start(t, stateDir, append(files.Flags(), "-f", stack)...)
	p.AwaitReady(t, "f", 1)
	reply := p.Call(t, "f")
	if got := reply.Header.Get("X-Forwarded-Proto"); got != "https" {
		t.Errorf("the function is told of %q", got)
	}
	callItself := "/function/f/fetch?url=" + url.QueryEscape(reply.Env["FAAS_SLICE_CALL_URL"]+"/function/f/instant")
	harness.Must(t, harness.Contains(p.Do(t, http.MethodGet, callItself, "").Body, "ok"))
	if logs := p.Do(t, http.MethodGet, "/system/logs?name=f", ""); logs.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("the logs have the headers %v", logs.Header)
	}

	for _, c := range []struct{ flags, env, want string }{
		{"", "SSL_CERT_FILE=" + files.Authority, "1/1"},
		{"--tls-no-verify", "", "1/1"},
		{"", "", "SSL_CERT_FILE, or add --tls-no-verify"},
		{"--state-dir " + stateDir + " -g http" + strings.TrimPrefix(p.URL, "https"), "", "write https:// in place of http://"},
		{"--state-dir " + stateDir + " -g https" + strings.TrimPrefix(reply.Env["FAAS_SLICE_CALL_URL"], "http"), "", "write http://"},
	} {
		cmd := p.Cmd(t, strings.Fields("top --once "+c.flags)...)
		cmd.Env = append(cmd.Env, c.env)
		if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), c.want) {
			t.Errorf("with %q and %q: %v\n%s", c.flags, c.env, err, output)
		}
	}

	stream := p.OpenDuplex(t, "f")
	cert, key := testcert.Issue("second")
	testcert.Put(t, files.Cert, cert)
	p.AwaitLogLine(t, 0, "does not match")
	p.AwaitCertificate(t, "first")
	testcert.Put(t, files.Key, key)
	p.AwaitCertificate(t, "second")
	harness.Must(t, stream.Close())
}

func TestBadFlagsForTLSAndOriginsEndTheStart(t *testing.T) {
	t.Parallel()
	files, other := testcert.Write(t), testcert.Write(t)
	for want, flags := range map[string][]string{
		"go together":      {"--tls-cert", files.Cert},
		"no such file":     {"--tls-cert", files.Cert + ".gone", "--tls-key", files.Key},
		"does not match":   {"--tls-cert", files.Cert, "--tls-key", other.Key},
		"is not an origin": {"--cors-origin", "chat.example.com"},
	} {
		args := append([]string{"local", "--listen", "127.0.0.1:0", "--state-dir", t.TempDir()}, flags...)
		output, err := exec.CommandContext(t.Context(), binaries.Provider, args...).CombinedOutput()
		if err == nil || harness.Contains(string(output), want, flags[0]) != nil {
			t.Errorf("%q gives %v: %s", flags, err, output)
		}
	}
}

func TestUpgradesUnderTLSLoseNoCall(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t, testcert.Write(t).Flags()...)
	p.MustDeploy(t, p.Function("busy", "max_inflight=3"))
	p.MustDeploy(t, p.Function("scaled"))
	callURL := p.Call(t, "busy").Env["FAAS_SLICE_CALL_URL"]
	stream := p.OpenDuplex(t, "busy")
	stopCalls, stopWrites := p.Load(t, "busy?sleep=5ms", 4), keepWriting(t, p, "scaled")
	for range 5 {
		p.Upgrade(t)
	}
	stopWrites()
	stopCalls()
	harness.Must(t, stream.Close())
	harness.Connect(callURL, p.Password, "", "").Call(t, "busy")

	p.Install(t, writeScript(t, fmt.Sprintf(`exec %q "$@" --tls-cert= --tls-key=`, binaries.Provider)))
	harness.Must(t, harness.Contains(p.TryUpgrade(t), "cannot turn TLS on or off"))
	p.Call(t, "busy")
}

func TestTLSConnectionFromBeforeAnUpgradeIsJudgedByTheNewKeysAndEndsGently(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t, append(testcert.Write(t).Flags(), "--require-key")...)
	p.MustDeploy(t, p.Function("f"))
	revoked := p.MustCreateKey(t, apikey.Spec{Name: "revoked"})
	// connect returns the way to make further calls on one connection.
	connect := func() func(key string) (status int, closes bool) {
		conn, err := p.Dial()
		harness.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		replies := bufio.NewReader(conn)
		call := func(key string) (int, bool) {
			fmt.Fprintf(conn, "POST /function/f HTTP/1.1\r\nHost: x\r\nX-Api-Key: %s\r\nContent-Length: 2\r\n\r\nhi", key)
			response, err := http.ReadResponse(replies, nil)
			harness.Must(t, err)
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			return response.StatusCode, response.Close
		}
		if status, closes := call(revoked); status != http.StatusOK || closes {
			t.Fatalf("before the upgrade a call gets %d, and closes: %t", status, closes)
		}
		return call
	}
	first, second, _ := connect(), connect(), connect()
	p.Upgrade(t)
	p.MustRevokeKey(t, "revoked")
	if status, closes := first(revoked); status != http.StatusUnauthorized || !closes {
		t.Errorf("a revoked key gets %d, and closes: %t", status, closes)
	}
	if status, closes := second(p.MustCreateKey(t, apikey.Spec{Name: "new"})); status != http.StatusOK || !closes {
		t.Errorf("a new key gets %d, and closes: %t", status, closes)
	}
	// The third connection could stay idle for two minutes.
	began := time.Now()
	if code := p.Signal(syscall.SIGTERM); code != 0 || time.Since(began) > harness.Patience {
		t.Errorf("it ended with %d after %s", code, time.Since(began))
	}
}

func TestWaitingCallsKeepTheirKeysThroughUpgrades(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t, append(testcert.Write(t).Flags(), "--require-key")...)
	p.MustDeploy(t, p.Function("single", "max_inflight=1", "faas-slice/openai-model=m"))
	// Each key has one call, which its limit must not count twice.
	keyOf := func(name string, priority int) string {
		return p.MustCreateKey(t, apikey.Spec{Name: name, Priority: priority, RequestsPerMinute: 1})
	}
	source, occupying := io.Pipe()
	request := p.KeyRequest(t, keyOf("occupying", 0), http.MethodPost, "/function/single/duplex", "")
	request.Body, request.ContentLength = source, -1
	response, err := harness.StreamClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()

	var answers []chan harness.Response
	for priority, path := range []string{"/function/single", "/v1/echo", "/function/single"} {
		waiting := p.KeyRequest(t, keyOf(fmt.Sprint("waiting-", priority), 10*priority), http.MethodPost, path, `{"model": "m"}`)
		answer := make(chan harness.Response, 1)
		answers = append(answers, answer)
		go func() {
			reply, _ := harness.Send(waiting)
			answer <- reply
		}()
		p.AwaitSum(t, float64(len(answers)), "faas_slice_function_waiting_calls")
	}
	for range 2 {
		p.Upgrade(t)
		p.AwaitSum(t, float64(len(answers)), "faas_slice_function_waiting_calls")
	}
	harness.Must(t, occupying.Close())
	var lower time.Duration
	for i, answer := range answers {
		var seen echo.Reply
		reply := <-answer
		if json.Unmarshal([]byte(reply.Body), &seen) != nil || seen.Header[calltrace.ForwardedHeader] != nil {
			t.Fatalf("call %d got %+v", i, reply)
		}
		if i > 0 && seen.Uptime > lower {
			t.Errorf("call %d was served after one of a lower priority", i)
		}
		lower = seen.Uptime
	}

	guessed := p.KeyRequest(t, "", http.MethodGet, "/function/single", "")
	guessed.Header.Set(calltrace.ForwardedHeader, calltrace.NewPass().Vouch(nil))
	if reply, err := harness.Send(guessed); reply.Status != http.StatusUnauthorized {
		t.Errorf("a call with another provider's pass gets %+v, %v", reply, err)
	}
}
