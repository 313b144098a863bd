package routing_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// inRouters gives a test several routers that share, and whose messages take what delay says. An error loses the message.
func inRouters(t *testing.T, count, maxInflight int, names string, delay func(from, to int) (time.Duration, error), test func(*rig, []*routing.Table)) {
	t.Helper()
	inRig(t, maxInflight, names, func(r *rig) {
		tables := []*routing.Table{r.Table}
		for len(tables) < count {
			tables = append(tables, routing.NewTable(routing.DefaultLimits()))
			tables[len(tables)-1].Set(ref, r.target)
		}
		ctx, stop := context.WithCancel(r.Context())
		var links sync.WaitGroup
		defer links.Wait()
		defer stop()
		for from := range tables {
			for to := range tables {
				travel := func(ctx context.Context) error {
					took, err := delay(from, to)
					select {
					case <-ctx.Done():
						return ctx.Err()
					case <-time.After(took):
						return err
					}
				}
				exchange := func(ctx context.Context, report routing.Report) (reply routing.Report, err error) {
					if err := travel(ctx); err != nil {
						return reply, err
					}
					reply = tables[to].Receive(report)
					return reply, travel(ctx)
				}
				if from != to {
					links.Go(func() { tables[from].Share(ctx, fmt.Sprint(from), fmt.Sprint(to), exchange) })
				}
			}
		}
		synctest.Wait()
		test(r, tables)
	})
}

func oneMillisecond(int, int) (time.Duration, error) { return ms, nil }

func TestTwoCallsAtTwoRoutersStartAtOnceOnTwoReplicas(t *testing.T) {
	for _, apart := range []time.Duration{0, ms / 2, ms, 3 * ms / 2, time.Minute} {
		inRouters(t, 2, 1, "a b", oneMillisecond, func(r *rig, tables []*routing.Table) {
			var (
				callers sync.WaitGroup
				got     [2]string
			)
			for i, table := range tables {
				callers.Go(func() {
					start := time.Now()
					if got[i] = r.leaseWith(table, nil).Name; time.Since(start) > 12*ms {
						r.Errorf("%s apart, call %d waited %s", apart, i, time.Since(start))
					}
				})
				time.Sleep(apart)
			}
			if callers.Wait(); got[0] == got[1] {
				r.Errorf("%s apart, both went to %s", apart, got[0])
			}
		})
	}
}

func TestRoutersKeepMaxInflightTogetherWhateverTheNetworksDelays(t *testing.T) {
	for seed := range uint64(12) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(longest time.Duration) time.Duration {
			mu.Lock()
			defer mu.Unlock()
			return time.Duration(random.Int64N(int64(longest)))
		}
		limit, names := 1+int(seed%3), []string{"a", "a b c"}[seed%2]
		delay := func(int, int) (time.Duration, error) { return upTo(5 * ms), nil }
		inRouters(t, 2+int(seed/6), limit, names, delay, func(r *rig, tables []*routing.Table) {
			var callers sync.WaitGroup
			inflight := map[string]*atomic.Int64{"a": {}, "b": {}, "c": {}}
			for caller := range 12 {
				callers.Go(func() {
					for range 25 {
						// Some callers leave while they wait or claim.
						ctx, cancel := context.WithTimeout(r.Context(), []time.Duration{upTo(20 * ms), 5 * time.Second}[min(caller%4, 1)])
						lease, err := tables[caller%len(tables)].Lease(ctx, ref)
						if cancel(); err != nil {
							if caller%4 > 0 {
								r.Errorf("seed %d: %v", seed, err)
							}
							continue
						}
						if calls := inflight[lease.Name].Add(1); calls > int64(limit) {
							r.Errorf("seed %d: %s has %d calls", seed, lease.Name, calls)
						}
						time.Sleep(upTo(40 * ms))
						inflight[lease.Name].Add(-1)
						lease.End(routing.Answered)
						time.Sleep(upTo(10 * ms))
					}
				})
			}
			callers.Wait()
			for _, table := range tables {
				if load := table.Load(ref); load.Inflight+load.Waiting != 0 {
					r.Errorf("seed %d: %+v is left", seed, load)
				}
			}
		})
	}
}

func TestCallsAtTwoRoutersTakeTheirTurnsInOrderOfArrival(t *testing.T) {
	inRouters(t, 2, 1, "a", oneMillisecond, func(r *rig, tables []*routing.Table) {
		order := make(chan int, 8)
		var callers sync.WaitGroup
		for i, router := range []int{0, 0, 1, 0, 0, 1, 1, 0} {
			callers.Go(func() {
				lease := r.leaseWith(tables[router], nil)
				order <- i
				time.Sleep(time.Second)
				lease.End(routing.Answered)
			})
			time.Sleep(10 * ms)
		}
		start := time.Now()
		callers.Wait()
		for want := range 8 {
			if got := <-order; got != want {
				r.Errorf("call %d had turn %d", got, want)
			}
		}
		if took := time.Since(start); took > 8*time.Second {
			r.Errorf("the calls took %s", took)
		}
	})
}

func TestRouterThatIsCutOffDelaysCallsBrieflyAndIsCountedAgainOnItsReturn(t *testing.T) {
	for name, fault := range map[string]func() (time.Duration, error){
		"refuses": func() (time.Duration, error) { return 0, errors.New("connection refused") },
		"hangs":   func() (time.Duration, error) { return time.Hour, nil },
	} {
		var down atomic.Bool
		delay := func(int, int) (time.Duration, error) {
			if down.Load() {
				return fault()
			}
			return ms, nil
		}
		inRouters(t, 2, 1, "a b", delay, func(r *rig, tables []*routing.Table) {
			waitFor := func() (*routing.Lease, time.Duration) {
				start := time.Now()
				return r.lease(), time.Since(start)
			}
			theirs := r.leaseWith(tables[1], nil)
			time.Sleep(time.Minute)
			down.Store(true)
			free, forFree := waitFor()
			taken, forTaken := waitFor()
			if free.Name == theirs.Name || forFree > time.Second || forFree+forTaken < 2*time.Second || forFree+forTaken > 3100*ms {
				r.Errorf("%s: the free slot took %s, and the other router's %s", name, forFree, forTaken)
			}
			taken.End(routing.Answered)
			down.Store(false)
			time.Sleep(3 * time.Second)
			time.AfterFunc(time.Minute, func() { theirs.End(routing.Answered) })
			if _, waited := waitFor(); waited < time.Minute {
				r.Errorf("%s: after its return, its slot was taken within %s", name, waited)
			}
		})
	}
}

func TestRoutersCountEachOthersCallsWithoutALimit(t *testing.T) {
	inRouters(t, 2, 0, "a b c d", oneMillisecond, func(r *rig, tables []*routing.Table) {
		var got []string
		for i := range 4 {
			start := time.Now()
			if got = append(got, r.leaseWith(tables[i%2], nil).Name); time.Since(start) > 0 {
				r.Errorf("call %d waited", i)
			}
			time.Sleep(10 * ms)
		}
		if slices.Sort(got); fmt.Sprint(got) != "[a b c d]" {
			r.Error(got)
		}
	})
}

func TestConversationStaysOnItsReplicaThroughEitherRouter(t *testing.T) {
	inRouters(t, 2, 0, "a b c d", oneMillisecond, func(r *rig, tables []*routing.Table) {
		for conversation := range 6 {
			home, _ := r.ask(tables[0], turn(conversation, 1))
			for other := range conversation {
				r.ask(tables[1], turn(100*conversation+other, 1))
			}
			if name, cached := r.ask(tables[1], turn(conversation, 2)); name != home || cached != 0.5 {
				r.Errorf("conversation %d went from %s to %s, with %v cached", conversation, home, name, cached)
			}
		}
	})
}

func TestReplicaThatAnswersAnotherRouterIsNotStalled(t *testing.T) {
	inRouters(t, 2, 0, "a", oneMillisecond, func(r *rig, tables []*routing.Table) {
		r.calls(5, map[string]time.Duration{"a": 10 * ms})
		lease := r.lease()
		time.Sleep(time.Minute)
		lease.End(routing.Cancelled)
		flagged := r.stats("a").Flag
		r.ask(tables[1], nil)
		if time.Sleep(time.Hour); flagged == routing.Healthy || r.Load(ref).Stalled != nil || r.stats("a").Flag != routing.Healthy {
			r.Errorf("%s, and then %s; stalled: %v", flagged, r.stats("a").Flag, r.Load(ref).Stalled)
		}
	})
}

func TestNewsOfAFreeSlotIsSentAgainAfterAFailure(t *testing.T) {
	var failNext atomic.Bool
	delay := func(from, _ int) (time.Duration, error) {
		if from == 1 && failNext.Swap(false) {
			return 0, errors.New("connection reset")
		}
		return ms, nil
	}
	inRouters(t, 2, 1, "a", delay, func(r *rig, tables []*routing.Table) {
		theirs := r.leaseWith(tables[1], nil)
		time.Sleep(100 * ms)
		failNext.Store(true)
		theirs.End(routing.Answered)
		if start, _ := time.Now(), r.lease(); time.Since(start) > 600*ms {
			r.Errorf("the call waited %s", time.Since(start))
		}
	})
}

func TestLongPromptsThatReachTwoRoutersAtOnceGoToDifferentReplicas(t *testing.T) {
	inRouters(t, 2, 0, "a b c d", func(int, int) (time.Duration, error) { return ms / 4, nil }, func(r *rig, tables []*routing.Table) {
		var callers sync.WaitGroup
		got, start := make([]string, 4), time.Now()
		for i := range got {
			callers.Go(func() { got[i] = r.leaseWith(tables[i%2], turn(i, 20)).Name })
		}
		callers.Wait()
		if slices.Sort(got); fmt.Sprint(got) != "[a b c d]" || time.Since(start) > 3*ms {
			r.Errorf("the calls went to %v within %s", got, time.Since(start))
		}
	})
}

func TestLongPromptWaitsOnlyBrieflyForARouterThatHangs(t *testing.T) {
	inRouters(t, 2, 0, "a b", func(int, int) (time.Duration, error) { return time.Hour, nil }, func(r *rig, _ []*routing.Table) {
		if start, _ := time.Now(), r.leaseWith(r.Table, turn(1, 20)); time.Since(start) > 20*ms {
			r.Errorf("the call waited %s", time.Since(start))
		}
	})
}
