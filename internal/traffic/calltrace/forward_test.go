package calltrace

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

// traceOf returns the trace that a call with this header gets.
func traceOf(t *testing.T, pass Pass, value string) (trace *Trace) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set(ForwardedHeader, value)
	pass.Admit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		trace = From(r.Context())
		if r.Header[ForwardedHeader] != nil {
			t.Error("the header would reach the function")
		}
	})).ServeHTTP(nil, request)
	return trace
}

func FuzzForwarded(f *testing.F) {
	f.Add("chat", 10, "")
	f.Add("a b%\n", -3, "GUESS chat 10 "+strings.Repeat("00", 32))
	f.Add(apikey.FileKeyName, 0, " ")
	f.Fuzz(func(t *testing.T, name string, priority int, forged string) {
		pass := NewPass()
		key := &apikey.Key{Spec: apikey.Spec{Name: name, Priority: priority}, Hash: apikey.HashOf(forged)}
		got := traceOf(t, pass, pass.Vouch(key))
		if got == nil || !got.Forwarded || got.Key.Name != name || got.Key.Priority != priority || got.Key.ID() != key.ID() {
			t.Errorf("%+v came as %+v", key, got)
		}
		if got := traceOf(t, pass, pass.Vouch(nil)); got == nil || !got.Forwarded || got.Key != nil {
			t.Errorf("a call without a key came as %+v", got)
		}
		if traceOf(t, pass, forged) != nil || traceOf(t, "", forged) != nil || traceOf(t, pass, NewPass().Vouch(key)) != nil {
			t.Error("a call without the pass is taken for the predecessor's")
		}
	})
}
