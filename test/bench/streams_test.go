package bench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/chattext"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// turn is how one contender did with one batch of streams.
type turn struct{ tokensPerSecond, microsecondsPerToken float64 }

// BenchmarkStreams opens 1,000 streams at once, to four replicas that offer more tokens than the cores can carry. The
// contenders take turns. The target is at least sglang-router's tokens per second, at the median of the rounds.
func BenchmarkStreams(b *testing.B) {
	const direct = "No balancer"
	withOneAndTwoProviders(b, func(b *testing.B, a *arena) {
		defer chatClient.CloseIdleConnections()
		replicas := a.testServers(slices.Repeat([]llm.Config{{Token: 2 * time.Millisecond}}, 4)...)
		entrants, leave := a.enter(replicas, lineup...)
		defer leave()
		// Calls straight to the replicas show how much of the limit is the balancer's.
		unbalanced := entrant{name: direct, sent: new(atomic.Int64)}
		for _, address := range replicas.start(b.Context(), b) {
			unbalanced.balancers = append(unbalanced.balancers, balancer{url: "http://" + address})
		}
		entrants = append(entrants, unbalanced)

		rounds := make([]map[string]turn, 1+max(int(7**lengthFactor), 1))
		for i := range rounds {
			rounds[i] = map[string]turn{}
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for _, place := range random.Perm(len(entrants)) {
				rounds[i][entrants[place].name] = streamAtOnce(b, entrants[place], uint64(i))
			}
		}
		rounds = rounds[1:] // The first round opens the connections.

		rate := func(name string) string {
			return fmt.Sprintf("%.0f", median(rounds, func(r map[string]turn) float64 { return r[name].tokensPerSecond / 1000 }))
		}
		ratio := median(rounds, func(r map[string]turn) float64 { return r[byDefault].tokensPerSecond / r[sglang].tokensPerSecond })
		printHead([]string{a.title() + ": 1,000 streams"}, lineup, []string{direct, "Of " + sglang + "'s"})
		printRow("Thousands of tokens a second", rate, rate(direct), atLeast(b, ratio, 1))
		printRow("The balancers' CPU for a token, in µs", func(name string) string {
			return fmt.Sprintf("%.1f", median(rounds, func(r map[string]turn) float64 { return r[name].microsecondsPerToken }))
		}, "", "")
	})
}

// streamAtOnce starts all streams together, and times them until the last has ended.
func streamAtOnce(b *testing.B, e entrant, seed uint64) turn {
	const streams, tokensEach = 1000, 300
	var (
		running sync.WaitGroup
		all     = make(outcomes, streams)
		random  = rand.New(rand.NewPCG(seed, 1))
	)
	cpuBefore, start := cpuSeconds(b, e), time.Now()
	for i := range all {
		call, balancer := llm.Call{Blocks: []uint64{random.Uint64()}, InputTokens: 50, OutputTokens: tokensEach}, random.IntN(len(e.balancers))
		running.Go(func() {
			request := chatRequest{Messages: chattext.Messages(call), MaxTokens: tokensEach, Stream: true}
			all[i] = e.askTestServer(b.Context(), balancer, call, request.encode(), start)
		})
	}
	running.Wait()
	all.mustSucceed(b, e.name)
	return turn{
		tokensPerSecond:      streams * tokensEach / time.Since(start).Seconds(),
		microsecondsPerToken: (cpuSeconds(b, e) - cpuBefore) * 1e6 / (streams * tokensEach),
	}
}

// cpuSeconds is the time that an entrant's balancers have computed for, in the kernel too.
func cpuSeconds(b *testing.B, e entrant) (seconds float64) {
	for _, balancer := range e.balancers {
		if balancer.pid == 0 {
			continue
		}
		process, err := procfs.NewProc(balancer.pid)
		harness.Must(b, err)
		stat, err := process.Stat()
		harness.Must(b, err)
		seconds += stat.CPUTime()
	}
	return seconds
}
