package routing_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// bytesPerToken turns the model's tokens into the router's bytes.
const bytesPerToken = 4

// llmWorld replays a trace on modelled servers, in simulated time.
type llmWorld struct {
	servers []llm.Config
	calls   []llm.Call
	// whole says that replies are not streamed.
	whole                bool
	routers, maxInflight int
	// warmUp is the time at the start whose calls are not measured.
	warmUp time.Duration
}

// balancer picks a server for a call. It hears of each step of the reply, and of its end.
type balancer func(call llm.Call, router int) (server int, step func(tokens int), end func())

// timings are the seconds that the measured calls took, each list in rising order.
type timings struct {
	firstToken, total []float64
	perServer         []int
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func p99(sorted []float64) float64 { return sorted[len(sorted)*99/100] }

// waited counts the calls whose first token took over 0.5 s.
func (t timings) waited() int {
	i, _ := slices.BinarySearch(t.firstToken, 0.5)
	return len(t.firstToken) - i
}

// promptOf gives a call's prompt as the router would read it.
func promptOf(call llm.Call) (prompt prefix.Prompt) {
	for i, id := range call.Blocks {
		prompt = append(prompt, prefix.Block{Hash: id, End: bytesPerToken * min((i+1)*llm.BlockTokens, call.InputTokens)})
	}
	return prompt
}

// linkTables makes every table share with every other, over a network on which a message takes 0.2 ms.
func linkTables(ctx context.Context, tables ...*routing.Table) {
	for i, from := range tables {
		for j, to := range tables {
			if i == j {
				continue
			}
			go from.Share(ctx, fmt.Sprint(i), fmt.Sprint(j), func(_ context.Context, report routing.Report) (routing.Report, error) {
				time.Sleep(ms / 5)
				defer time.Sleep(ms / 5)
				return to.Receive(report), nil
			})
		}
	}
	synctest.Wait()
}

// run replays the trace through the shipped routers.
func (w llmWorld) run(t *testing.T, policy function.Policy) timings {
	return w.runWith(t, func(t *testing.T, ctx context.Context) balancer {
		target := model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
		target.Policy, target.MaxInflight, target.CallTimeout = policy, w.maxInflight, 24*time.Hour
		for i := range w.servers {
			target.Endpoints = append(target.Endpoints, model.Endpoint{ID: fmt.Sprint(i), Name: fmt.Sprint(i), Address: string(rune(i))})
		}
		var tables []*routing.Table
		for range max(w.routers, 1) {
			limits := routing.DefaultLimits()
			limits.MaxWaiting = math.MaxInt
			tables = append(tables, routing.NewTable(limits))
			tables[len(tables)-1].Set(ref, target)
		}
		linkTables(ctx, tables...)
		return func(call llm.Call, router int) (int, func(int), func()) {
			lease, err := tables[router].Lease(routing.WithPrompt(ctx, promptOf(call)), ref)
			if err != nil {
				t.Fatal(err)
			}
			step := func(tokens int) {
				lease.TokensReceived(tokens)
				lease.AwaitNextChunk()
			}
			return int([]rune(lease.Address)[0]), step, func() { lease.End(routing.Answered) }
		}
	})
}

func (w llmWorld) runWith(t *testing.T, newBalancer func(*testing.T, context.Context) balancer) (out timings) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer time.Sleep(time.Second) // The routers' last messages arrive.
		defer stop()
		pick, start, random := newBalancer(t, ctx), time.Now(), rand.New(rand.NewPCG(3, 3))
		var engines []*llm.Engine
		for _, config := range w.servers {
			engines = append(engines, llm.NewEngine(config))
		}
		out.perServer = make([]int, len(engines))
		var (
			calls sync.WaitGroup
			mu    sync.Mutex
		)
		for _, call := range w.calls {
			time.Sleep(call.At - time.Since(start))
			router := random.IntN(max(w.routers, 1))
			calls.Go(func() {
				server, step, end := pick(call, router)
				var first time.Duration
				_, _ = engines[server].Generate(ctx, call, func(tokens int) {
					if first == 0 {
						first = time.Since(start) - call.At
					}
					if !w.whole {
						step(tokens)
					}
				})
				end()
				mu.Lock()
				defer mu.Unlock()
				if call.At >= w.warmUp {
					out.firstToken = append(out.firstToken, first.Seconds())
					out.total = append(out.total, (time.Since(start) - call.At).Seconds())
					out.perServer[server]++
				}
			})
			synctest.Wait() // Calls that arrive together are routed in the trace's order.
		}
		calls.Wait()
	})
	slices.Sort(out.firstToken)
	slices.Sort(out.total)
	return out
}

// batchOfEight serves eight calls at once, at 20 tokens a second each.
var batchOfEight = llm.Config{Slots: 8, FirstToken: 20 * ms, Token: 50 * ms, TokensPerStep: 16}

// callsOf1To20Seconds fills a share of some servers that are like batchOfEight, or slower.
func callsOf1To20Seconds(seed uint64, servers []llm.Config, full float64, length time.Duration) []llm.Call {
	const meanTokens = 210
	perSecond := 0.0
	for _, s := range servers {
		perSecond += full * float64(s.Slots) / (meanTokens * s.Token.Seconds() * (1 + s.Crowding*float64(s.Slots-1)))
	}
	return llm.Poisson(seed, perSecond, length, func(random *rand.Rand) llm.Call {
		return llm.Call{OutputTokens: 20 + random.IntN(381)}
	})
}

// withPrompts gives each call a prompt of about so many tokens, whose first shared blocks all calls have in common.
func withPrompts(calls []llm.Call, shared, ownTokens int) []llm.Call {
	calls, random, id := slices.Clone(calls), rand.New(rand.NewPCG(4, 4)), uint64(shared)
	for i := range calls {
		c := &calls[i]
		c.InputTokens = shared*llm.BlockTokens + 1 + int(float64(ownTokens)*math.Exp(0.7*random.NormFloat64()))
		for block := range shared {
			c.Blocks = append(c.Blocks, uint64(block))
		}
		for len(c.Blocks)*llm.BlockTokens < c.InputTokens {
			id++
			c.Blocks = append(c.Blocks, id)
		}
	}
	return calls
}

// conversationServers returns eight servers whose prefill would be so full with no cache.
func conversationServers(calls []llm.Call, full float64, cacheBlocks int) []llm.Config {
	const count = 8
	tokens := 0
	for _, call := range calls {
		tokens += call.InputTokens
	}
	prefill := time.Duration(full * count * float64(calls[len(calls)-1].At) / float64(tokens))
	return slices.Repeat([]llm.Config{{
		Slots: 64, Prefill: prefill, CacheBlocks: cacheBlocks, FirstToken: 20 * ms, Token: 20 * ms, Crowding: 0.01, TokensPerStep: 64,
	}}, count)
}
