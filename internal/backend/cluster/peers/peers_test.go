package peers_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// router has calls on the pods whose names it holds.
type router struct {
	busy    string
	awaited []peers.Write
}

func (r *router) DoneWith(_ context.Context, pod peers.Pod) bool {
	return !strings.Contains(r.busy, pod.Name)
}
func (r *router) Await(_ context.Context, write peers.Write) { r.awaited = append(r.awaited, write) }

func start(t *testing.T, name, password string, r *router) (*peers.Group, peers.Peer) {
	g := &peers.Group{Self: name, Login: credentials.Fixed(auth.BasicAuthCredentials{Password: password}), Router: r, Limiter: ratelimit.New(), Table: routing.NewTable(routing.DefaultLimits()), Log: slog.New(slog.DiscardHandler)}
	server := httptest.NewServer(g.Handler())
	t.Cleanup(server.Close)
	return g, peers.Peer{Name: name, Address: server.Listener.Addr().String()}
}

func TestPodIsDrainedOnlyOnceEveryLiveRouterIsDone(t *testing.T) {
	leader, self := start(t, "leader", "secret", &router{busy: "a"})
	_, other := start(t, "other", "secret", &router{busy: "b"})
	_, stranger := start(t, "stranger", "guess", &router{})
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	for name, c := range map[string]struct {
		peer peers.Peer
		want string
	}{
		"with calls":         {other, "c"},
		"that has ended":     {peers.Peer{Name: "gone", Address: closed.Listener.Addr().String()}, "bc"},
		"that cannot tell":   {stranger, ""},
		"in doubt":           {peers.Peer{Name: "stranger", Address: stranger.Address, MayBeDown: true}, "bc"},
		"in doubt, but busy": {peers.Peer{Name: "other", Address: other.Address, MayBeDown: true}, "c"},
		"of another name":    {peers.Peer{Name: "earlier", Address: other.Address}, ""},
	} {
		leader.Members = func() []peers.Peer { return []peers.Peer{self, c.peer} }
		got := ""
		for _, pod := range leader.Drained(t.Context(), []peers.Pod{{Name: "a"}, {Name: "b"}, {Name: "c"}}) {
			got += pod.Name
		}
		if got != c.want {
			t.Errorf("beside a router %s, %q are drained", name, got)
		}
	}
}

func TestWritesAndLoadsReachTheOthers(t *testing.T) {
	ours, theirs := &router{}, &router{}
	one, self := start(t, "one", "secret", ours)
	two, other := start(t, "two", "secret", theirs)
	one.Members = func() []peers.Peer { return []peers.Peer{self, other} }
	write := peers.Write{Namespace: "ns", Name: "f", ResourceVersion: "7"}
	one.Announce(t.Context(), write)
	if !slices.Equal(ours.awaited, []peers.Write{write}) || !slices.Equal(theirs.awaited, ours.awaited) {
		t.Errorf("awaited: %v and %v", ours.awaited, theirs.awaited)
	}

	ref := function.Ref{Name: "f", Namespace: "ns"}
	two.Table.Set(ref, model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings(), Endpoints: []model.Endpoint{{ID: "uid"}}})
	lease, err := two.Table.Lease(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	lease.End(routing.Failed)
	go one.Run(t.Context())
	for deadline := time.Now().Add(time.Minute); len(one.Loads(ref)) < 2 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if loads := one.Loads(ref); len(loads) != 2 || fmt.Sprint(loads[0].Ended, loads[1].Ended) != "0 1" {
		t.Errorf("the loads are %+v", loads)
	}
}
