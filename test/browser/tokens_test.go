//go:build browser

package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/testing/dialect"
	"github.com/faas-slice/faas-slice/test/internal/browser"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestPageShowsTokensByKeyAndModel(t *testing.T) {
	p := harness.StartLocal(t, binaries, t.TempDir())
	p.MustDeploy(t, p.Function("chat", "faas-slice/openai-model=org/chat-8b"))
	p.MustDeploy(t, p.Function("coder", "faas-slice/openai-model=coder"))
	call := func(secret, model string, tokens int) {
		request := p.KeyRequest(t, secret, http.MethodPost, "/v1/completions", fmt.Sprintf(`{"model": %q, "max_tokens": %d}`, model, tokens))
		request.Header.Set(dialect.Header, dialect.VLLM)
		if reply, err := harness.Send(request); err != nil || reply.Status != http.StatusOK {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	call("", "coder", 5000)
	for i := range 30 {
		call(p.MustCreateKey(t, apikey.Spec{Name: fmt.Sprintf("team-%02d", i)}), "org/chat-8b", 100*(i+1))
	}

	b := browser.Open(t, p.URL)
	b.SignIn(p.Password)
	b.Await("No key\tcoder\t", "50,007\t15,000\t5,000", "team-29\torg/chat-8b (chat)", "Show all 31")
	if strings.Contains(b.Text(), "team-00") {
		t.Error("the least busy key is among the first")
	}
	look(b, "tokens")
	b.MustElement(`[data-opens="/tokens"]`).MustClick()
	b.Await("team-00")
	b.MustElement("#filter").MustInput("team-1")
	b.Await("team-10", "All 10", "155,070\t46,500\t15,500")
}
