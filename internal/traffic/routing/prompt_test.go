package routing_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// turn gives the prompt of a conversation after so many turns of 2 KB each.
func turn(conversation, turns int) (prompt prefix.Prompt) {
	for i := range turns {
		prompt = append(prompt, prefix.Block{Hash: uint64(conversation<<20 + i), End: 2000 * (i + 1)})
	}
	return prompt
}

func (r *rig) leaseWith(table *routing.Table, prompt prefix.Prompt) *routing.Lease {
	r.Helper()
	lease, err := table.Lease(routing.WithPrompt(r.Context(), prompt), ref)
	if err != nil {
		r.Fatal(err)
	}
	return lease
}

// ask makes a call of 1 s with a prompt, and returns its replica and the share of the prompt that was expected to be cached.
func (r *rig) ask(table *routing.Table, prompt prefix.Prompt) (replica string, cached float64) {
	before := table.Stats()[0].CachedShare.Sum
	lease := r.leaseWith(table, prompt)
	time.Sleep(time.Second)
	lease.End(routing.Answered)
	return lease.Name, math.Round(100*(table.Stats()[0].CachedShare.Sum-before)) / 100
}

func TestConversationsAreSpreadAndEachStaysOnItsReplica(t *testing.T) {
	inRig(t, 0, "a b c", func(r *rig) {
		homes, counts := map[int]string{}, map[string]int{}
		for conversation := range 6 {
			homes[conversation], _ = r.ask(r.Table, turn(conversation, 1))
			counts[homes[conversation]]++
		}
		for _, conversation := range []int{4, 4, 0, 3, 5, 1} {
			if name, _ := r.ask(r.Table, turn(conversation, 4)); name != homes[conversation] {
				r.Errorf("conversation %d went from %s to %s", conversation, homes[conversation], name)
			}
		}
		if _, cached := r.ask(r.Table, turn(2, 4)); cached != 0.25 || fmt.Sprint(counts) != "map[a:2 b:2 c:2]" {
			r.Errorf("%v of the prompt is cached, and the conversations began on %v", cached, counts)
		}
	})
}

func TestCacheIsForgottenWhenItsReplicaSleepsOrRestarts(t *testing.T) {
	for name, c := range map[string]struct {
		event  func(*rig)
		cached float64
	}{
		"another replica joins": {func(r *rig) { r.set(function.Ready, "a b") }, 1},
		"parked":                {func(r *rig) { r.park(true); r.park(false) }, 0},
		"not ready, with a call": {func(r *rig) {
			defer r.lease().End(routing.Failed)
			r.set(function.Starting, "")
			r.set(function.Ready, "a")
		}, 0},
		"ready anew":  {func(r *rig) { r.target.Endpoints[0].ReadySince = time.Now(); r.Set(ref, r.target) }, 0},
		"port closed": {func(r *rig) { r.lease().End(routing.Unreachable) }, 0},
	} {
		inRig(t, 0, "a", func(r *rig) {
			r.ask(r.Table, turn(1, 3))
			c.event(r)
			if _, cached := r.ask(r.Table, turn(1, 3)); cached != c.cached {
				r.Errorf("%s: %v is cached", name, cached)
			}
		})
	}
}

func TestPromptLeavesItsCacheWhereThatReplicaHasMoreToPrefillOrIsTimedOut(t *testing.T) {
	for name, burden := range map[string]func(*rig){
		"prefill": func(r *rig) { r.leaseWith(r.Table, turn(2, 200)) },
		"failing": func(r *rig) { r.lease().End(routing.Failed); r.lease().End(routing.Failed) },
	} {
		inRig(t, 0, "a", func(r *rig) {
			r.overlappingCalls(50, map[string]time.Duration{"a": time.Second})
			r.ask(r.Table, turn(1, 3))
			burden(r)
			r.set(function.Ready, "a b")
			if got, _ := r.ask(r.Table, turn(1, 4)); got != "b" {
				r.Errorf("%s: the call went to %s", name, got)
			}
		})
	}
}

func TestLongPromptWaitsForTheFullReplicaThatHasItButNotForEver(t *testing.T) {
	for busyFor, want := range map[time.Duration]string{time.Second: "a", time.Hour: "b"} {
		inRig(t, 1, "a", func(r *rig) {
			r.ask(r.Table, turn(1, 100))
			time.Sleep(time.Minute)
			other := r.lease()
			timer := time.AfterFunc(busyFor, func() { other.End(routing.Answered) })
			defer timer.Stop()
			r.set(function.Ready, "a b")
			if start, lease := time.Now(), r.leaseWith(r.Table, turn(1, 101)); lease.Name != want || time.Since(start) > 10*time.Second {
				r.Errorf("the call went to %s after %s", lease.Name, time.Since(start))
			}
		})
	}
}

func TestPromptsThatShareNothingOrEverythingLoseNothing(t *testing.T) {
	server := batchOfEight
	server.Crowding, server.Prefill, server.CacheBlocks = 0.04, 150*time.Microsecond, 1000
	servers := slices.Repeat([]llm.Config{server}, 4)
	calls := callsOf1To20Seconds(1, servers, 0.4, 5*time.Minute)
	for _, calls := range [][]llm.Call{withPrompts(calls, 0, 3000), withPrompts(calls, 8, 100)} {
		againstLeastInflight(t, llmWorld{servers: servers, calls: calls, warmUp: time.Minute}, func(ours, least timings) bool {
			return mean(ours.total) < 1.02*mean(least.total) && mean(ours.firstToken) < 1.05*mean(least.firstToken)
		})
	}
}

func TestConversationsGetTheirFirstTokensSooner(t *testing.T) {
	calls := llm.Conversations(1, 8*time.Minute)
	w := llmWorld{servers: conversationServers(calls, 0.9, 1000), calls: calls}
	againstLeastInflight(t, w, func(ours, least timings) bool { return mean(ours.firstToken) < 0.65*mean(least.firstToken) })
}

func TestPrefixIsNotExpectedOnceTheReplicaHasShownThatItEvictsSoOldOnes(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		engine := llm.NewEngine(llm.Config{Prefill: 100 * time.Microsecond, CacheBlocks: 100, Token: 10 * ms})
		cachedShare := func(conversation int) float64 {
			call := llm.Call{InputTokens: (8 + conversation%5) * llm.BlockTokens, OutputTokens: 10}
			for block := range call.InputTokens / llm.BlockTokens {
				call.Blocks = append(call.Blocks, uint64(conversation<<10+block))
			}
			before := r.Stats()[0].CachedShare.Sum
			lease := r.leaseWith(r.Table, promptOf(call))
			_, _ = engine.Generate(r.Context(), call, func(tokens int) { lease.TokensReceived(tokens); lease.AwaitNextChunk() })
			lease.End(routing.Answered)
			return math.Round(r.Stats()[0].CachedShare.Sum - before)
		}
		// The cache holds about ten conversations. Each comes back once soon, and once far too late.
		var recent, old float64
		for conversation := 100; conversation < 200; conversation++ {
			cachedShare(conversation)
			recent, old = cachedShare(conversation-1), cachedShare(conversation-30)
		}
		if recent != 1 || old != 0 {
			r.Errorf("%v of a recent prompt is expected to be cached, and %v of an old one", recent, old)
		}
	})
}

func TestPromptThatItsReplicaNeverPrefilledLeavesNoTraceAtAnyRouter(t *testing.T) {
	huge := append(turn(1, 2), prefix.Block{Hash: 99, End: 32 << 20})
	for _, outcome := range []routing.Outcome{routing.Rejected, routing.Failed, routing.Full, routing.Cancelled} {
		for router := range 2 {
			inRouters(t, 2, 0, "a b", oneMillisecond, func(r *rig, tables []*routing.Table) {
				home, _ := r.ask(r.Table, turn(1, 1))
				lease := r.leaseWith(r.Table, huge)
				time.Sleep(10 * ms)
				lease.End(outcome)
				time.Sleep(time.Second)
				if name, cached := r.ask(tables[router], turn(1, 2)); lease.Name != home || name != home || cached != 0.5 {
					r.Errorf("%s, router %d: the calls went to %s, %s and %s, with %v cached", outcome, router, home, lease.Name, name, cached)
				}
			})
		}
	}
}

func TestCallThatWaitsForItsCacheKeepsNoOtherCallWaiting(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		r.ask(r.Table, turn(1, 1000))
		time.Sleep(time.Minute)
		r.lease()
		r.set(function.Ready, "a b")
		go func() { _, _ = r.Lease(routing.WithPrompt(r.Context(), turn(1, 1001)), ref) }() // The call only has to wait.
		synctest.Wait()
		if start, lease := time.Now(), r.lease(); lease.Name != "b" || time.Since(start) > 0 {
			r.Errorf("the call went to %s after %s", lease.Name, time.Since(start))
		}
	})
}

func TestBurstOnOneCachedDocumentDoesNotQueueInAServerBesideAnIdleOne(t *testing.T) {
	server := llm.Config{Slots: 4, Prefill: 100 * time.Microsecond, CacheBlocks: 1000, Token: 20 * ms}
	short := func(random *rand.Rand) llm.Call { return llm.Call{OutputTokens: 5 + random.IntN(10)} }
	calls := withPrompts(llm.Poisson(1, 12, 30*time.Second, short), 0, 500)
	document := llm.Call{At: 35 * time.Second, InputTokens: 20 * llm.BlockTokens, OutputTokens: 10}
	for block := range uint64(20) {
		document.Blocks = append(document.Blocks, 1<<40+block)
	}
	calls = append(calls, document)
	document.At, document.OutputTokens = 40*time.Second, 400
	calls = append(calls, slices.Repeat([]llm.Call{document}, 12)...)
	got := llmWorld{servers: slices.Repeat([]llm.Config{server}, 3), calls: calls, warmUp: document.At}.run(t, function.Fastest)
	if slices.Max(got.perServer) > 5 {
		t.Error(got)
	}
}

func TestConversationsKeepTheirCachesWhileEveryBatchIsFull(t *testing.T) {
	calls := llm.Conversations(1, 8*time.Minute)
	servers := conversationServers(calls, 0.9, 4000)
	for i := range servers {
		servers[i].Slots = 3
	}
	w := llmWorld{servers: servers, calls: calls}
	if ours, least := w.run(t, function.Fastest), w.run(t, function.LeastInflight); mean(ours.firstToken) > 0.8*mean(least.firstToken) {
		t.Errorf("ours:  %s\nleast: %s", ours, least)
	}
}
