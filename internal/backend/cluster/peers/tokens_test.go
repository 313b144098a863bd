package peers

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openfaas/faas-provider/auth"

	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/ratelimit"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// runAlone runs a provider that has no peer to talk to, and returns a function that changes its password's file.
func runAlone(t *testing.T, name string) (g *Group, change func(password string)) {
	var file atomic.Value
	file.Store("first")
	login, err := credentials.Load("the login", func() (auth.BasicAuthCredentials, error) {
		return auth.BasicAuthCredentials{Password: file.Load().(string)}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	g = &Group{
		Self: name, Login: login, Members: func() []Peer { return nil },
		Table: routing.NewTable(routing.DefaultLimits()), Limiter: ratelimit.New(), Log: slog.New(slog.DiscardHandler),
	}
	go login.Follow(t.Context(), g.Log)
	go g.Run(t.Context())
	return g, func(password string) { file.Store(password) }
}

func TestProvidersKeepTalkingWhileAPasswordReachesThemInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		early, changeEarly := runAlone(t, "early")
		late, changeLate := runAlone(t, "late")
		leaked := late.tokens("early")
		talkFor := func(d time.Duration) {
			t.Helper()
			for range d / time.Second {
				time.Sleep(time.Second)
				if !early.accepts(late.tokens("early")) || !late.accepts(early.tokens("late")) {
					t.Fatal("one refuses the other")
				}
			}
		}
		changeEarly("second")
		talkFor(time.Minute)
		changeEarly("third")
		talkFor(time.Minute)
		if first := early.tokens("late")[:1]; !late.accepts(first) {
			t.Error("a provider that reads only the first token would refuse it")
		}
		changeLate("third")
		talkFor(2 * passwordOverlap)
		if early.accepts(leaked) || early.accepts(nil) {
			t.Error("the first password, or none, is accepted")
		}
	})
}

func TestOldPasswordExpiresAlsoWhereNobodyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, change := runAlone(t, "alone")
		leaked := g.tokens("alone")
		change("second")
		time.Sleep(passwordOverlap + 5*time.Second)
		if g.accepts(leaked) {
			t.Error("the first password is accepted")
		}
	})
}
