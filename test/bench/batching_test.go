package bench_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
)

// A call to a batchingServer takes 20 to 400 ms. That stands for 1 to 20 s, with time running 50 times as fast.
const fewestTokens, mostTokens = 1, 20

var batchingServer = llm.Config{Slots: 8, FirstToken: 20 * time.Millisecond, Token: 20 * time.Millisecond}

// BenchmarkBatching races the contenders on four replicas that each batch eight calls. On equal replicas the target is a
// p99 within 1.05 times the best peer's. Where two are three times slower, it is a mean of 0.8 times leastconn's.
func BenchmarkBatching(b *testing.B) {
	modes := []struct {
		name     string
		streamed bool
	}{{"streamed", true}, {"whole", false}}

	withOneAndTwoProviders(b, func(b *testing.B, a *arena) {
		printHead([]string{a.title() + ": p99 in ms, and calls that waited"}, lineup, []string{"Of the best peer's"})
		// The p99 of nearly full replicas comes from a few busy spells, so it needs more calls.
		for _, row := range []struct {
			load   float64
			length time.Duration
		}{{0.7, 10 * time.Second}, {0.9, 30 * time.Second}} {
			for _, mode := range modes {
				results := raceBatching(a, []float64{1, 1, 1, 1}, row.load, row.length, mode.streamed)
				p99 := func(name string) float64 { return results[name].p99(callTime) }
				printRow(fmt.Sprintf("Equal, %.0f%% full, %s", 100*row.load, mode.name), func(name string) string {
					return fmt.Sprintf("%.0f, %.1f%%", p99(name), 100*results[name].mean(waited))
				}, against(b, p99(byDefault)/min(p99(leastInflight), p99(leastconn), p99(sglang)), 1.05))
			}
		}

		printHead([]string{a.title() + ": mean call time in ms"}, lineup, []string{"Of HAProxy's"})
		for _, mode := range modes {
			results := raceBatching(a, []float64{1, 3, 1, 3}, 0.5, 15*time.Second, mode.streamed)
			mean := func(name string) float64 { return results[name].mean(callTime) }
			printRow("Half 3× slower, half full, "+mode.name, func(name string) string { return fmt.Sprintf("%.0f", mean(name)) },
				against(b, mean(byDefault)/mean(leastconn), 0.8))
		}
	})
}

// raceBatching has one replica for each slowdown. The load is the share of the calls that all of them could serve.
func raceBatching(a *arena, slowdowns []float64, load float64, length time.Duration, streamed bool) map[string]outcomes {
	const warmUp = 2 * time.Second
	meanCall := (timeAlone(fewestTokens) + timeAlone(mostTokens)) / 2
	var configs []llm.Config
	perSecond := 0.0
	for _, slowdown := range slowdowns {
		configs = append(configs, batchingServer.SlowedBy(slowdown))
		perSecond += load * float64(batchingServer.Slots) / (slowdown * meanCall.Seconds())
	}
	calls := llm.Poisson(1, perSecond, warmUp+lengthened(length), func(random *rand.Rand) llm.Call {
		return llm.Call{
			Blocks: []uint64{random.Uint64()}, InputTokens: 50, OutputTokens: fewestTokens + random.IntN(mostTokens-fewestTokens+1),
		}
	})
	entrants, leave := a.enter(a.testServers(configs...), lineup...)
	defer leave()
	return replayTrace(a.b, entrants, calls, streamed, warmUp)
}

// timeAlone is how long a batchingServer with a free slot takes for a reply.
func timeAlone(tokens int) time.Duration {
	return batchingServer.FirstToken + time.Duration(tokens-1)*batchingServer.Token
}

// waited is 1 for a call that took 10 ms more than its reply needs, wherever it waited. That stands for half a second.
func waited(o outcome) float64 {
	if o.total > 1000*timeAlone(o.call.OutputTokens).Seconds()+10 {
		return 1
	}
	return 0
}
