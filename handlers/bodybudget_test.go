package handlers

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/traffic/memory"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
)

func TestSystemBodyIsChargedForWhatCanBeRead(t *testing.T) {
	const maxBody, undeclared = 1 << 20, -1
	budget := memory.NewBodyBudget(memory.DefaultBodies, "body-memory", nil)
	a := &api{Config: Config{MaxBody: maxBody, OpenAI: openai.Config{Bodies: budget}}}
	for _, test := range []struct{ sent, declared, charged int64 }{
		{sent: freeBody, declared: freeBody},
		{sent: 2 * freeBody, declared: 2 * freeBody, charged: bodyCopies * 2 * freeBody},
		{sent: 0, declared: undeclared},
		{sent: freeBody, declared: undeclared},
		{sent: 2 * freeBody, declared: undeclared, charged: bodyCopies * maxBody},
		{sent: 1, declared: math.MaxInt64, charged: bodyCopies * maxBody},
	} {
		sent := strings.Repeat("a", int(test.sent))
		request := httptest.NewRequest(http.MethodPost, "/system/functions", strings.NewReader(sent))
		request.ContentLength = test.declared
		var read []byte
		var charged int64
		a.withinBodyBudget(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			read, _ = io.ReadAll(r.Body)
			charged = budget.Used()
		})).ServeHTTP(httptest.NewRecorder(), request)
		if string(read) != sent || charged != test.charged || budget.Used() != 0 {
			t.Errorf("%+v: %d bytes were read, %d were charged, and %d stay so", test, len(read), charged, budget.Used())
		}
	}
}

func TestConfigWithoutABudgetGetsTheDefault(t *testing.T) {
	backend := failingBackend{lease: io.EOF}
	handler := New(Config{Functions: backend, Lookup: backend, Secrets: unusedStores{}})
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/function/f", strings.NewReader("body")))
	if reply.Code != http.StatusServiceUnavailable {
		t.Errorf("the call gave %d %s", reply.Code, reply.Body)
	}
}
