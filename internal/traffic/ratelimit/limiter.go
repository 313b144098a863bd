// Package ratelimit holds API keys to their requests and tokens per minute. It counts over a sliding window, and the limiters of
// several providers share their counts, so that a limit is for all of them together.
package ratelimit

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Limiter counts what keys use. It keeps nothing for a key that has no limit, and is safe for concurrent use.
type Limiter struct {
	// name tells this limiter's counts from those of the others. It is random, so a restarted provider has a new one.
	name string

	mu     sync.Mutex // guards the fields below, and those of the links
	window window
	// version grows with each change that the other limiters should hear of.
	version int64
	links   map[*link]bool
	// exchanged is closed and replaced whenever an exchange with another limiter ends.
	exchanged chan struct{}
}

// New returns a limiter that has counted nothing.
func New() *Limiter {
	return &Limiter{name: rand.Text()[:12], window: newWindow(), links: map[*link]bool{}, exchanged: make(chan struct{})}
}

// Admit counts a call against its key's limits, or returns a 429 that says how long to wait. A call that is refused does not count.
// After a call that is admitted, End must be called.
//
// Close to the limit of requests, Admit first waits for an exchange with the other limiters.
func (l *Limiter) Admit(ctx context.Context, key *apikey.Key) error {
	if !hasLimit(key) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for justExchanged := false; ; justExchanged = true {
		now := time.Now()
		a := l.window.account(key.ID(), now)
		limiters, heard := l.sharing()
		if a.lastAdmitted <= heard {
			a.untold = 0
		}
		used := a.total()
		if err := checkLimits(key, a, used, limiters, now); err != nil {
			return err
		}
		// Between two exchanges, each limiter may use an equal share of what was left.
		withinShare := (a.untold+1)*limiters <= key.RequestsPerMinute-used.Requests+a.untold
		if key.RequestsPerMinute == 0 || withinShare || justExchanged && a.untold == 0 {
			l.count(key, Use{Requests: 1}, now)
			a.open++
			a.untold++
			a.lastAdmitted = l.version
			return nil
		}
		if err := l.awaitExchange(ctx); err != nil {
			return err
		}
	}
}

// End counts the tokens of a call that Admit has admitted.
func (l *Limiter) End(key *apikey.Key, tokens int64) {
	if !hasLimit(key) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	a := l.window.account(key.ID(), now)
	a.open--
	if tokens > 0 && key.TokensPerMinute > 0 {
		a.observeCall(tokens)
		l.count(key, Use{Tokens: tokens}, now)
	}
}

func hasLimit(key *apikey.Key) bool {
	return key != nil && (key.RequestsPerMinute > 0 || key.TokensPerMinute > 0)
}

func (l *Limiter) count(key *apikey.Key, use Use, now time.Time) {
	l.window.add(now.Unix(), source{limiter: l.name, key: key.ID()}, use, now)
	l.version++
}

// checkLimits refuses a call whose key has reached a limit. The tokens of a call are known only at its end, so each open call is
// taken to use as many as the key's recent calls did.
func checkLimits(key *apikey.Key, a *account, used Use, limiters int64, now time.Time) error {
	limit := Use{Requests: key.RequestsPerMinute, Tokens: key.TokensPerMinute}
	switch {
	case used.tokensReach(limit):
		return refusal.TooMany(a.waitUntilBelow(limit, now),
			"the API key %s has used its %d tokens per minute; wait as Retry-After says", key.Name, limit.Tokens)
	case used.requestsReach(limit):
		return refusal.TooMany(a.waitUntilBelow(limit, now),
			"the API key %s has made its %d requests per minute; wait as Retry-After says", key.Name, limit.Requests)
	case limit.Tokens > 0 && float64(a.open*limiters)*a.tokensPerCall >= float64(limit.Tokens-used.Tokens):
		return refusal.TooMany(time.Second,
			"the open calls of the API key %s will likely use the rest of its %d tokens per minute; wait for them to end",
			key.Name, limit.Tokens)
	}
	return nil
}
