package peers

import (
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestCallThatWaitsForAStoppedFunctionBringsTheLeadersPollForward(t *testing.T) {
	login := credentials.Fixed(auth.BasicAuthCredentials{Password: "secret"})
	leader := &Group{Self: "leader", Login: login}
	server := httptest.NewServer(leader.Handler())
	defer server.Close()
	other := &Group{
		Self: "other", Login: login, Table: routing.NewTable(routing.DefaultLimits()), Limiter: ratelimit.New(), Log: slog.New(slog.DiscardHandler),
		Members: func() []Peer { return []Peer{{Name: "leader", Address: server.Listener.Addr().String()}} },
	}
	ref := function.Ref{Name: "f", Namespace: "ns"}
	other.Table.Set(ref, model.Target{
		CallSettings: function.DefaultLimits().DefaultCallSettings(), Status: function.Status{State: function.Stopped},
	})
	go other.announceWaitingCalls(t.Context())
	// An announcement may time out on a busy machine, so calls keep coming.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		go func() { _, _ = other.Table.Lease(t.Context(), ref) }() // The call waits until the test ends.
		select {
		case <-leader.pollNow():
			return
		case <-time.After(time.Second):
		}
	}
	t.Error("the leader was not told")
}
