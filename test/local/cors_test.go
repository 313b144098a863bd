package local_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	ourPage, otherPage = "https://chat.example.com", "https://other.example.com"
	allowOrigin        = "Access-Control-Allow-Origin"
)

// fromPage makes a request as a page of an origin does. For OPTIONS, that is a preflight.
func fromPage(t *testing.T, p *harness.Local, origin, key, method, path string) harness.Response {
	t.Helper()
	request := p.KeyRequest(t, key, method, path, "")
	if method == http.MethodPost {
		request = p.KeyRequest(t, key, method, path, `{"model": "m"}`)
	}
	request.Header.Set("Origin", origin)
	if method == http.MethodOptions {
		request.Header.Set("Access-Control-Request-Method", http.MethodPost)
		request.Header.Set("Access-Control-Request-Headers", "authorization,content-type,x-stainless-os")
		request.Header.Set("Access-Control-Request-Private-Network", "true")
	}
	response, err := harness.Send(request)
	harness.Must(t, err)
	return response
}

func TestPagesOfAllowedOriginsMayCall(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--require-key", "--cors-origin", "http://localhost:3000,"+ourPage+"/", "--cors-origin", "app://ours")
	p.MustDeploy(t, p.Function("f", "faas-slice/openai-model=m", "com.openfaas.scale.zero=true"))
	harness.Must(t, p.ScaleFunction(t.Context(), "f", "", 0))

	for _, path := range []string{"/v1/chat/completions", "/v1/models", "/tokenize", "/function/f"} {
		reply := fromPage(t, p, ourPage, "", http.MethodOptions, path)
		if h := reply.Header; reply.Status != http.StatusNoContent || h.Get(allowOrigin) != ourPage ||
			harness.Contains(h.Get("Access-Control-Allow-Headers"), "x-stainless-os", "authorization") != nil ||
			h.Get("Access-Control-Allow-Private-Network") != "true" {
			t.Errorf("the preflight for %s gives %+v", path, reply)
		}
		if reply := fromPage(t, p, otherPage, "", http.MethodOptions, path); reply.Header[allowOrigin] != nil {
			t.Errorf("another origin's preflight for %s gives %+v", path, reply)
		}
	}
	if status, err := p.GetFunction(t.Context(), "f", ""); err != nil || status.Replicas != 0 {
		t.Errorf("after the preflights it has %d replicas, %v", status.Replicas, err)
	}
	for _, method := range []string{http.MethodOptions, http.MethodGet} {
		if reply := fromPage(t, p, ourPage, "", method, "/system/functions"); reply.Header[allowOrigin] != nil {
			t.Errorf("%s /system gives %+v", method, reply)
		}
	}

	for i, path := range []string{"/v1/open", "/function/f/v1/open"} {
		key := p.MustCreateKey(t, apikey.Spec{Name: fmt.Sprint("page-", i), RequestsPerMinute: 2})
		if reply := fromPage(t, p, otherPage, key, http.MethodPost, path); reply.Status != http.StatusOK || reply.Header[allowOrigin] != nil {
			t.Errorf("the function has opened %s to another origin: %+v", path, reply)
		}
		for _, c := range []struct {
			key, vary string
			status    int
		}{
			{"", "[Origin]", http.StatusUnauthorized}, {key, "[Origin Accept-Encoding]", http.StatusOK},
			{key, "[Origin]", http.StatusTooManyRequests},
		} {
			reply := fromPage(t, p, ourPage, c.key, http.MethodPost, path)
			if h := reply.Header; reply.Status != c.status || fmt.Sprint(h[allowOrigin]) != "["+ourPage+"]" ||
				h["Access-Control-Allow-Credentials"] != nil || fmt.Sprint(h["Vary"]) != c.vary ||
				harness.Contains(h.Get("Access-Control-Expose-Headers"), "Retry-After", "X-Call-Id") != nil {
				t.Errorf("%s gives %+v, for a %d", path, reply, c.status)
			}
		}
	}
}

func TestWithoutAnOriginFunctionsAnswerForThemselves(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	p.MustDeploy(t, p.Function("f"))
	for _, method := range []string{http.MethodOptions, http.MethodPost} {
		if reply := fromPage(t, p, otherPage, "", method, "/function/f/v1/open"); reply.Header.Get(allowOrigin) != otherPage {
			t.Errorf("%s gives %+v", method, reply)
		}
	}
}
