package routing_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/utils/lru"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/testing/workload"
)

// llmdRule is our rendering of llm-d's rule, as its guides set it. Among the servers that have over 0.8 of the prompt and are
// under 287,000 tokens behind, or else among all, it takes the one with the fewest uncached tokens that are owed a first
// token, this call's included. Unlike our router it is told the size of each cache, and it is one scheduler with one view.
func llmdRule(servers []llm.Config) func(*testing.T, context.Context) balancer {
	const stickyShare, mostBehind = 0.8, 287_000
	type server struct {
		index, owed, calls int
		cache              *lru.Cache
		// uncached is that of the call that is being routed.
		uncached int
	}
	return func(*testing.T, context.Context) balancer {
		var (
			mu     sync.Mutex
			all    []*server
			random = rand.New(rand.NewPCG(5, 5))
		)
		for i, config := range servers {
			all = append(all, &server{index: i, cache: lru.New(config.CacheBlocks)})
		}
		return func(call llm.Call, _ int) (int, func(int), func()) {
			mu.Lock()
			defer mu.Unlock()
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			var sticky []*server
			for _, s := range all {
				s.uncached = call.InputTokens
				for _, block := range call.Blocks {
					if _, found := s.cache.Get(block); !found {
						break
					}
					s.uncached = max(s.uncached-llm.BlockTokens, 0)
				}
				if float64(s.uncached) < (1-stickyShare)*float64(call.InputTokens) && s.owed < mostBehind {
					sticky = append(sticky, s)
				}
			}
			if len(sticky) == 0 {
				sticky = all
			}
			s := slices.MinFunc(sticky, func(a, b *server) int {
				return cmp.Or(cmp.Compare(a.owed+a.uncached, b.owed+b.uncached), cmp.Compare(a.calls, b.calls))
			})
			for _, block := range slices.Backward(call.Blocks) {
				s.cache.Add(block, nil)
			}
			owed := s.uncached
			s.owed += owed
			s.calls++
			settle := func(calls int) {
				mu.Lock()
				defer mu.Unlock()
				s.owed -= owed
				s.calls -= calls
				owed = 0
			}
			return s.index, func(int) { settle(0) }, func() { settle(1) }
		}
	}
}

// BenchmarkConversationsAgainstLLMD prints a table of docs/benchmarks.md. The target is a mean time to first token no worse than
// under llm-d's rule. The variable TRACE names a trace in Mooncake's format, to use in place of the seeded one.
func BenchmarkConversationsAgainstLLMD(b *testing.B) {
	calls := llm.Conversations(2, time.Hour)
	if path := os.Getenv("TRACE"); path != "" {
		var err error
		if calls, err = llm.ReadTrace(path); err != nil {
			b.Fatal(err)
		}
	}
	fmt.Println("\n| Prefill load | Cache, in blocks | `least-inflight` | llm-d's rule | Ours, of llm-d's | With two providers |\n|---|---|---|---|---|---|")
	for _, full := range []float64{0.6, 0.9} {
		for _, cacheBlocks := range []int{1000, 4000} {
			workload.RunAsTest(b, func(t *testing.T) {
				w := llmWorld{servers: conversationServers(calls, full, cacheBlocks), calls: calls}
				least, llmd := mean(w.run(t, function.LeastInflight).firstToken), mean(w.runWith(t, llmdRule(w.servers)).firstToken)
				fmt.Printf("| %.0f%% | %d | %.2f s | %.2f s |", 100*full, cacheBlocks, least, llmd)
				for _, w.routers = range []int{1, 2} {
					ratio := mean(w.run(t, function.Fastest).firstToken) / llmd
					if fmt.Printf(" %.2f |", ratio); ratio > 1 {
						b.Errorf("with %d routers, the first token takes %.3f times as long as under llm-d's rule", w.routers, ratio)
					}
				}
				fmt.Println()
			})
		}
	}
}
