package routing_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/engine"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const chatPath = "/v1/chat/completions"

// waitBehindBurst returns how long a chat waits for its slot at a server with unknown slots, whose first load is 200 calls of
// another key. Each call takes a second, and its reply's headers are sent before it has a slot.
func waitBehindBurst(t *testing.T, slots int, whole bool, chatAt time.Duration) (waited time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Second)
		ctx, stop := context.WithCancel(t.Context())
		table := routing.NewTable(routing.DefaultLimits())
		table.Set(ref, modelServer(engine.Slots{}, 1))
		server := llm.NewEngine(llm.Config{Slots: slots, FirstToken: 50 * ms, Token: 50 * ms})
		call := func(key string, whole bool, onTokens func()) {
			lease, err := table.LeaseFor(withStoredKey(ctx, key, 0), ref, chatPath)
			if err != nil {
				return // The chat is over.
			}
			defer lease.End(routing.Answered)
			if !whole {
				lease.ChunkReceived()
				lease.AwaitNextChunk()
			}
			// The only error is that the chat is over.
			_, _ = server.Generate(ctx, llm.Call{OutputTokens: 20}, func(count int) {
				onTokens()
				if !whole {
					lease.TokensReceived(count)
					lease.AwaitNextChunk()
				}
			})
		}
		var batch sync.WaitGroup
		for i := range 200 {
			batch.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Microsecond)
				call("batch", whole, func() {})
			})
		}
		time.Sleep(chatAt)
		sent := time.Now()
		call("chat", false, sync.OnceFunc(func() { waited = time.Since(sent) - 50*ms }))
		stop()
		batch.Wait()
	})
	return waited
}

func TestChatBehindTheFirstBurst(t *testing.T) {
	// One slot shows only when a second call waits in the server, and the chat then waits for that call too.
	for slots, longest := range map[int]time.Duration{1: 2 * time.Second, 2: time.Second, 3: time.Second, 8: 1200 * ms} {
		for _, whole := range []bool{false, true} {
			var waits []time.Duration
			for _, chatAt := range []time.Duration{500 * ms, 1200 * ms, 2500 * ms, 3200 * ms, 5100 * ms, 12100 * ms} {
				waits = append(waits, waitBehindBurst(t, slots, whole, chatAt).Round(10*ms))
			}
			t.Logf("with %d slots and whole replies %t, the chats waited %v", slots, whole, waits)
			if slices.Max(waits) > longest {
				t.Errorf("no chat should wait for more than %s", longest)
			}
		}
	}
}

func TestAServerWithoutALimitGetsABurstOfLongCalls(t *testing.T) {
	const call = 20 * time.Second
	synctest.Test(t, func(t *testing.T) {
		table := routing.NewTable(routing.DefaultLimits())
		table.Set(ref, modelServer(engine.Slots{}, 1))
		began := time.Now()
		var batch sync.WaitGroup
		for range 200 {
			batch.Go(func() {
				lease, err := table.LeaseFor(withStoredKey(t.Context(), "batch", 0), ref, chatPath)
				if err != nil {
					t.Error(err)
					return
				}
				time.Sleep(call)
				lease.End(routing.Answered)
			})
		}
		batch.Wait()
		took := time.Since(began)
		t.Logf("200 calls of %s took %s", call, took)
		if took > 6*call {
			t.Errorf("they should take %s at most", 6*call)
		}
		time.Sleep(time.Second)
	})
}

func TestABacklogStaysInTheQueueWhenANewVersionBecomesReady(t *testing.T) {
	for name, earlierReplicas := range map[string]int{"a cold start": 0, "an update": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Second)
				ctx, stop := context.WithCancel(withStoredKey(t.Context(), "batch", 0))
				defer stop()
				table := routing.NewTable(routing.DefaultLimits())
				table.Set(ref, modelServer(engine.Slots{}, earlierReplicas))
				sent, _ := startCalls(ctx, table, chatPath, 50)
				before := sent.Load()
				target := modelServer(engine.Slots{}, 1)
				target.Endpoints[0].ID, target.Endpoints[0].Revision = "new", "2"
				table.Set(ref, target)
				synctest.Wait()
				if got := sent.Load() - before; got == 0 || got > 2 {
					t.Errorf("the new replica was sent %d calls at once", got)
				}
			})
		})
	}
}

func TestAKeyAtOneRouterKeepsTheLimitAtAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Second)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		target := modelServer(engine.Slots{Most: 4, Exact: true}, 1)
		target.CallTimeout = time.Minute
		first, second := routing.NewTable(routing.DefaultLimits()), routing.NewTable(routing.DefaultLimits())
		first.Set(ref, target)
		second.Set(ref, target)
		linkTables(ctx, first, second)
		startCalls(withStoredKey(ctx, "chat", 1), first, chatPath, 1)
		time.Sleep(time.Second)
		sent, _ := startCalls(ctx, second, chatPath, 20)
		time.Sleep(40 * time.Second)
		if sent.Load() != 3 {
			t.Errorf("%d calls without a key were sent to 3 free slots", sent.Load())
		}
	})
}

func TestCallsThatTakeNoSlotCostALowPriorityNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
		defer stop()
		table := routing.NewTable(routing.DefaultLimits())
		table.Set(ref, modelServer(engine.Slots{Most: 1, Exact: true}, 1))
		repeat := func(key string, priority int, path string, lasts, pause time.Duration) (served int) {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				if lease, err := table.LeaseFor(withStoredKey(ctx, key, priority), ref, path); err == nil {
					served++
					time.Sleep(lasts)
					lease.End(routing.Answered)
				}
			}
			return served
		}
		var others sync.WaitGroup
		defer others.Wait()
		for range 4 {
			others.Go(func() { repeat("high", 1, chatPath, 100*ms, 0) })
		}
		others.Go(func() { repeat("low", -1, "/tokenize", ms, 300*ms) })
		if served := repeat("low", -1, chatPath, 100*ms, 0); served < 8 {
			t.Errorf("the low priority had %d of 100 slots", served)
		}
	})
}

// A stream of a few tokens is over almost as soon as it is known to be one, and calls that are sent one by one end at different times.
func TestShortStreamsThatAreOutOfStepShowAllSlots(t *testing.T) {
	const length, tokenTime = time.Minute, 100 * ms
	for _, slots := range []int{2, 4, 8} {
		for _, tokens := range []int{2, 5, 6, 8} {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Second)
				ctx, stop := context.WithTimeout(withStoredKey(t.Context(), "batch", 0), length)
				defer stop()
				table := routing.NewTable(routing.DefaultLimits())
				table.Set(ref, modelServer(engine.Slots{}, 1))
				server := llm.NewEngine(llm.Config{Slots: slots, FirstToken: tokenTime, Token: tokenTime})
				var (
					batch    sync.WaitGroup
					answered atomic.Int64
				)
				for i := range 50 {
					batch.Go(func() {
						time.Sleep(time.Duration(i) * 5 * ms)
						for ctx.Err() == nil {
							lease, err := table.LeaseFor(ctx, ref, chatPath)
							if err != nil {
								return // The time is over.
							}
							time.Sleep(time.Duration(i%3) * ms)
							_, _ = server.Generate(ctx, llm.Call{OutputTokens: tokens}, func(count int) {
								lease.TokensReceived(count)
								lease.AwaitNextChunk()
							})
							lease.End(routing.Answered)
							answered.Add(1)
						}
					})
				}
				batch.Wait()
				share := float64(answered.Load()) / (float64(slots) * float64(length) / float64(time.Duration(tokens)*tokenTime))
				if share < 0.9 {
					t.Errorf("%d slots served %.2f of the streams of %d tokens that they could", slots, share, tokens)
				}
			})
		}
	}
}
