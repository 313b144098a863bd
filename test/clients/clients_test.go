//go:build clients

package clients_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/testing/testcert"
	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/weights"
)

// leastArrivals is in how many separate parts a reply of 48 tokens must come. A client that is short of CPU finds some tokens
// together, and nginx's buffers would make four parts at most.
const leastArrivals = 12

func servePage(t *testing.T) string {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "page.html") }))
	t.Cleanup(page.Close)
	return page.URL
}

func TestRealClientsCallLlamaServer(t *testing.T) {
	gguf, files, page := weights.ChatModel(t), testcert.Write(t), servePage(t)
	p := harness.StartLocal(t, binaries, t.TempDir(),
		append(files.Flags(), "--require-key", "--cors-origin", page, "--model-root", filepath.Dir(gguf))...)
	d := p.Function("smol", "faas-slice/engine=llama.cpp", "faas-slice/model="+filepath.Base(gguf), "faas-slice/gpu-count=0",
		"faas-slice/context-length=1024", "LLAMA_ARG_THREADS=1")
	d.EnvProcess = ""
	p.MustDeploy(t, d)
	p.AwaitReady(t, "smol", 1)
	oneCall := func(name string) string {
		return p.MustCreateKey(t, apikey.Spec{Name: strings.ToLower(name), Models: []string{"smol"}, RequestsPerMinute: 1})
	}

	for way, url := range map[string]string{"TLS": p.URL, "Nginx": startNginx(t, p, stockSite).URL} {
		for _, vendor := range []string{"openai", "anthropic"} {
			name := vendor + "-" + way
			t.Run(name, func(t *testing.T) { chatInPython(t, vendor, url, oneCall(name), files.Authority) })
		}
	}
	t.Run("Chromium", func(t *testing.T) { chatInChromium(t, page, p.URL, oneCall("page")) })
}

func chatInPython(t *testing.T, vendor, url, key, authority string) {
	// Installing the clients needs the machine's own issuers, so only Python is told of the test's.
	python := exec.CommandContext(t.Context(), "../../scripts/with", "clients",
		"env", "SSL_CERT_FILE="+authority, "no_proxy=*", "python", "chat.py", vendor, url, key)
	python.Stderr = t.Output()
	output, err := python.Output()
	harness.Must(t, err)
	var got struct {
		Pieces         []string
		Seconds        []float64
		Wrong, Limited struct{ Class, Type, Message, RetryAfter string }
	}
	harness.Must(t, json.Unmarshal(output, &got))

	arrivals := 1
	for i := 1; i < len(got.Seconds); i++ {
		if got.Seconds[i]-got.Seconds[i-1] > 0.002 {
			arrivals++
		}
	}
	text := strings.Join(got.Pieces, "")
	t.Logf("%d pieces came at %d times: %q", len(got.Pieces), arrivals, text)
	if !strings.Contains(text, "Paris") || arrivals < leastArrivals {
		t.Error("the reply is wrong, or was not streamed")
	}
	if e := got.Wrong; e.Class != vendor+".AuthenticationError" || !strings.Contains(e.Message, "wrong") {
		t.Errorf("a wrong key raises %+v", e)
	}
	if e := got.Limited; e.Class != vendor+".RateLimitError" || e.RetryAfter == "" {
		t.Errorf("one call too many raises %+v", e)
	}
	if vendor == "anthropic" && (got.Wrong.Type != "authentication_error" || got.Limited.Type != "rate_limit_error") {
		t.Errorf("the errors have the types %s and %s, which Anthropic's API does not use", got.Wrong.Type, got.Limited.Type)
	}
}

func chatInChromium(t *testing.T, page, url, key string) {
	tab := browser.Open(t, page)
	tab.Browser().MustIgnoreCertErrors(true) // Chromium takes no file of issuers.
	type outcome struct {
		Blocked            bool
		Status, Reads      int
		CallID, RetryAfter string
	}
	// Both calls are made at once, so that they fall within the limit's minute on any machine.
	var both [2]outcome
	harness.Must(t, tab.MustEval(`async (url, key) =>
		(await Promise.all([chat(url, key), chat(url, key)])).sort((a, b) => a.status - b.status)`, url, key).Unmarshal(&both))
	if got := both[0]; got.Status != http.StatusOK || got.Reads < leastArrivals || got.CallID == "" || !strings.Contains(tab.Text(), "Paris") {
		t.Errorf("the page got %+v, and shows %q", got, tab.Text())
	}
	if got := both[1]; got.Status != http.StatusTooManyRequests || got.RetryAfter == "" {
		t.Errorf("one call too many gives %+v", got)
	}
	t.Logf("the page read its reply in %d parts", both[0].Reads)

	withWrongKey := func() (got outcome) {
		harness.Must(t, tab.MustEval(`(url) => chat(url, "sk-wrong")`, url).Unmarshal(&got))
		return got
	}
	if got := withWrongKey(); got.Status != http.StatusUnauthorized {
		t.Errorf("a wrong key gives %+v", got)
	}
	tab.MustNavigate(servePage(t)).MustWaitLoad()
	if got := withWrongKey(); !got.Blocked {
		t.Errorf("a page of an origin that is not allowed gets %+v", got)
	}
}
