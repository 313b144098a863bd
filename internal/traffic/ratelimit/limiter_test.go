package ratelimit

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func keyWith(requests, tokens int64) *apikey.Key {
	spec := apikey.Spec{Name: "k", RequestsPerMinute: requests, TokensPerMinute: tokens}
	return &apikey.Key{Spec: spec, Hash: apikey.HashOf(apikey.NewSecret())}
}

func call(t *testing.T, l *Limiter, key *apikey.Key, tokens int64) error {
	err := l.Admit(t.Context(), key)
	if err == nil {
		l.End(key, tokens)
	}
	return err
}

// admitted makes calls one after another, and counts those that pass.
func admitted(t *testing.T, l *Limiter, key *apikey.Key, calls int) (count int) {
	for range calls {
		if call(t, l, key, 0) == nil {
			count++
		}
	}
	return count
}

func retryAfter(err error) time.Duration {
	header := http.Header{}
	refusal.SetRetryHeader(header, err)
	seconds, _ := strconv.Atoi(header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

// network joins limiters as a cluster does, through JSON and with a delay each way.
type network struct {
	limiters  []*Limiter
	exchanges atomic.Int64
	cut       atomic.Bool
}

func join(t *testing.T, count int) *network {
	n := &network{}
	for range count {
		n.add(t)
	}
	return n
}

func (n *network) add(t *testing.T) *Limiter {
	added := New()
	for _, other := range n.limiters {
		go added.Share(t.Context(), n.to(other))
		go other.Share(t.Context(), n.to(added))
	}
	n.limiters = append(n.limiters, added)
	time.Sleep(10 * time.Millisecond)
	return added
}

func (n *network) to(other *Limiter) Exchange {
	carry := func(ctx context.Context, report Report) (carried Report) {
		select {
		case <-time.After(500 * time.Microsecond):
		case <-ctx.Done():
		}
		data, _ := json.Marshal(report)
		_ = json.Unmarshal(data, &carried)
		return carried
	}
	return func(ctx context.Context, report Report) (Report, error) {
		n.exchanges.Add(1)
		if n.cut.Load() {
			<-ctx.Done()
			return Report{}, ctx.Err()
		}
		return carry(ctx, other.Receive(carry(ctx, report))), nil
	}
}

func TestRetryAfterIsWhenTheKeyMayCallAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 1))
		for range 200 {
			l, key := New(), keyWith(random.Int64N(10), 1+random.Int64N(2000))
			var err error
			for err == nil {
				time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
				err = call(t, l, key, 50+random.Int64N(200))
			}
			wait := retryAfter(err)
			if wait < time.Second || wait > time.Minute || !strings.Contains(err.Error(), "per minute") {
				t.Fatalf("%+v: %v, for %s", key.Spec, err, wait)
			}
			time.Sleep(wait - time.Second)
			if call(t, l, key, 1) == nil {
				t.Fatalf("%+v was told to wait %s, which is too long", key.Spec, wait)
			}
			time.Sleep(time.Second)
			if err := call(t, l, key, 1); err != nil {
				t.Fatalf("%+v has waited %s: %v", key.Spec, wait, err)
			}
		}
	})
}

func TestKeysDoNotShareALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		// All have one name, as a key has that is revoked and made again.
		got := []int{admitted(t, l, keyWith(3, 0), 9), admitted(t, l, keyWith(5, 0), 9), admitted(t, l, keyWith(0, 0), 9), admitted(t, l, nil, 9)}
		if !slices.Equal(got, []int{3, 5, 9, 9}) || len(l.window.accounts) != 2 {
			t.Errorf("admitted %v, with %d accounts", got, len(l.window.accounts))
		}
	})
}

func TestCallerThatKeepsToItsRateIsNeverRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, key := join(t, 2), keyWith(600, 0)
		for i := range 1800 {
			if err := call(t, n.limiters[i%2], key, 0); err != nil {
				t.Fatalf("call %d: %v", i, err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func TestOpenCallsCountAgainstTheTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, key := New(), keyWith(0, 1000)
		if err := call(t, l, key, 100); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Minute)
		open := 0
		for ; open < 200 && l.Admit(t.Context(), key) == nil; open++ {
			continue
		}
		if open != 10 {
			t.Fatalf("%d calls of about 100 tokens are open under a limit of 1000", open)
		}
		l.End(key, 0)
		if err := call(t, l, key, 0); err != nil {
			t.Errorf("after a call that used nothing: %v", err)
		}
	})
}

func TestLimitHoldsForAllLimitersTogether(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		count, limit := 1+random.IntN(4), []int64{1, 7, 60, 600}[seed%4]
		called := 1 + random.IntN(count)
		t.Run(fmt.Sprintf("%d a minute through %d of %d", limit, called, count), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, key := join(t, count), keyWith(limit, 0)
				for minute := range 3 {
					var passed atomic.Int64
					var callers sync.WaitGroup
					for range 3*limit + 20 {
						// Most calls come in one burst, and the rest within a few seconds.
						l, delay := n.limiters[random.IntN(called)], time.Duration(max(random.Int64N(2e10)-1.5e10, 0))
						callers.Go(func() {
							time.Sleep(delay)
							passed.Add(int64(admitted(t, l, key, 1)))
						})
					}
					callers.Wait()
					if got := passed.Load(); got < limit || got >= limit+int64(called) {
						t.Errorf("in minute %d, %d calls passed", minute, got)
					}
					time.Sleep(time.Minute)
				}
			})
		})
	}
}

func TestTokensReachTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, key := join(t, 2), keyWith(0, 100)
		if err := call(t, n.limiters[0], key, 100); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * shareEvery)
		successor := New()
		successor.Receive(n.limiters[1].Snapshot())
		for name, l := range map[string]*Limiter{"peer": n.limiters[1], "newcomer": n.add(t), "successor": successor} {
			if call(t, l, key, 1) == nil {
				t.Errorf("the %s admits a key that has used its tokens", name)
			}
		}
	})
}

func TestRestartedLimiterLearnsWhatItHadCountedFromAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, key := join(t, 1), keyWith(10, 0)
		old := New()
		running, stop := context.WithCancel(t.Context())
		go old.Share(running, n.to(n.limiters[0]))
		admitted(t, old, key, 7)
		time.Sleep(2 * shareEvery)
		stop()
		if got := admitted(t, n.add(t), key, 20); got != 3 {
			t.Errorf("after 7 calls of 10 and a restart, %d more passed", got)
		}
	})
}

func TestFarFromItsLimitNoCallWaitsAndIdleLimitersAreSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, start := join(t, 3), time.Now()
		if got := admitted(t, n.limiters[0], keyWith(600, 0), 200); got != 200 || time.Since(start) != 0 {
			t.Errorf("%d calls passed in %s", got, time.Since(start))
		}
		time.Sleep(time.Second)
		before := n.exchanges.Load()
		time.Sleep(time.Minute)
		if more := n.exchanges.Load() - before; more != 0 {
			t.Errorf("idle limiters made %d exchanges", more)
		}
	})
}

func TestSilentLimiterDelaysCallsOnceAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, key := join(t, 2), keyWith(10, 0)
		n.cut.Store(true)
		start := time.Now()
		if got := admitted(t, n.limiters[0], key, 20); got != 10 || time.Since(start) > exchangeTimeout {
			t.Errorf("%d calls passed in %s", got, time.Since(start))
		}
		time.Sleep(10 * time.Second)
		n.cut.Store(false)
		time.Sleep(time.Second)
		if got := admitted(t, n.limiters[1], key, 20); got != 0 {
			t.Errorf("%d more calls passed", got)
		}
	})
}

func TestIdleKeysAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		for range 100 {
			admitted(t, l, keyWith(5, 0), 1)
		}
		time.Sleep(2 * keepIdleFor)
		admitted(t, l, keyWith(5, 0), 1)
		if len(l.window.accounts) != 1 || len(l.window.bySecond) != 1 {
			t.Errorf("%d accounts and %d seconds are kept", len(l.window.accounts), len(l.window.bySecond))
		}
	})
}

func FuzzReportThatIsRepeatedChangesNothing(f *testing.F) {
	f.Add(int8(0), int64(3), int64(-4))
	f.Add(int8(-70), int64(1), int64(1))
	f.Fuzz(func(t *testing.T, offset int8, requests, tokens int64) {
		synctest.Test(t, func(t *testing.T) {
			l := New()
			report := Report{Counts: []Count{{Limiter: "l", Key: "k", Second: time.Now().Unix() + int64(offset), Use: Use{requests, tokens}}}}
			l.Receive(report)
			once := l.window.account("k", time.Now()).total()
			l.Receive(report)
			if twice := l.window.account("k", time.Now()).total(); twice != once || once.Requests < 0 || once.Tokens < 0 {
				t.Errorf("counted %v, and then %v", once, twice)
			}
		})
	})
}
