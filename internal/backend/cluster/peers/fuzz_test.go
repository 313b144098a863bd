package peers

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

type idleRouter struct{}

func (idleRouter) DoneWith(context.Context, Pod) bool { return true }
func (idleRouter) Await(context.Context, Write)       {}

func FuzzNoMessageOfAPeerStopsCalls(f *testing.F) {
	f.Add(`{"from": "b", "functions": [{"function": {"Name": "f", "Namespace": "ns"}, "version": 1, "waiting": [5], "claiming": [6],
		"replicas": {"r": {"calls": 2, "oldest": 9, "sinceAnswer": 1}}, "prompts": [{"replica": "r", "droppedBytes": 3, "stored": 4}]}]}`)
	f.Add(`[{"Namespace": "ns", "Name": "p", "UID": "r"}]`)
	f.Fuzz(func(t *testing.T, body string) {
		g := &Group{
			Self: "a", Login: credentials.Fixed(auth.BasicAuthCredentials{Password: "secret"}), Router: idleRouter{},
			Table: routing.NewTable(routing.DefaultLimits()), Limiter: ratelimit.New(), Log: slog.New(slog.DiscardHandler),
		}
		ref := function.Ref{Name: "f", Namespace: "ns"}
		g.Table.Set(ref, model.Target{
			CallSettings: function.DefaultLimits().DefaultCallSettings(), Endpoints: []model.Endpoint{{ID: "r"}},
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		call := func() {
			lease, err := g.Table.Lease(ctx, ref)
			if err != nil {
				t.Fatal(err)
			}
			lease.End(routing.Answered)
		}
		call()
		for _, path := range []string{pathDone, pathAwait, pathLoads, pathWaiting, pathCalls, pathLimits} {
			request, reply := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", g.tokens(g.Self)[0])
			g.Handler().ServeHTTP(reply, request)
			if reply.Code != http.StatusBadRequest && (reply.Code != http.StatusOK || !json.Valid(reply.Body.Bytes())) {
				t.Fatalf("%s gave %d: %s", path, reply.Code, reply.Body)
			}
		}
		call()
	})
}
