package bench_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

var tracePath = flag.String("conversations", "", "a trace in Mooncake's format, in place of the seeded conversations")

const (
	cachingReplicas = 8
	// speedUp is how many times as fast as in life the time of a trace runs.
	speedUp = 40
	// prefillLoad is the share of the replicas' time that prefilling takes.
	prefillLoad = 0.75
)

// BenchmarkPrefixes races the contenders on eight replicas with prefix caches. On conversations, the targets for the mean
// time to first token are 0.65 times least-inflight's and 0.85 times sglang-router's. Where prompts share nothing, or all
// share one start, that time and the call time are to stay within 1.05 times least-inflight's.
func BenchmarkPrefixes(b *testing.B) {
	withOneAndTwoProviders(b, func(b *testing.B, a *arena) {
		printMeansHead(a)
		results := raceCaching(a, conversationTrace(b), 0, 0)
		printMeans(b, "Conversations: first token", results, timeToFirstToken, 0.65, 0.85)
		printMeans(b, "Conversations: call", results, callTime, 0, 0)
		printCachedShares("Conversations", results)
		if results[sglang].cachedShare() < 1.2*results[leastconn].cachedShare() {
			b.Error("sglang-router finds hardly more in the caches than HAProxy does, so it may not be routing by the prompt")
		}

		if *tracePath != "" {
			return // The other rows do not depend on the trace.
		}
		for _, row := range []struct {
			name         string
			sharedBlocks int
		}{{"Nothing shared", 0}, {"One prompt shared", 16}} {
			const warmUp = 2 * time.Second
			calls := promptsAfter(row.sharedBlocks, warmUp+lengthened(20*time.Second))
			results := raceCaching(a, calls, row.sharedBlocks*llm.BlockTokens, warmUp)
			printMeans(b, row.name+": first token", results, timeToFirstToken, 1.05, 0)
			printMeans(b, row.name+": call", results, callTime, 1.05, 0)
		}
	})
}

// conversationTrace returns the first hour of the trace, sped up.
func conversationTrace(b *testing.B) []llm.Call {
	length := lengthened(time.Hour)
	calls := llm.Conversations(1, length)
	if *tracePath != "" {
		var err error
		calls, err = llm.ReadTrace(*tracePath)
		harness.Must(b, err)
	}
	calls = slices.DeleteFunc(calls, func(call llm.Call) bool { return call.At >= length })
	if len(calls) == 0 || calls[len(calls)-1].At == 0 {
		b.Fatalf("the trace needs calls at two moments or more in its first %s", length)
	}
	for i := range calls {
		calls[i].At /= speedUp
	}
	return calls
}

// promptsAfter makes calls at about the conversations' rate. Each prompt has the shared blocks, and then 500 to 4,000
// tokens of its own. A reply has 100 to 500 tokens.
func promptsAfter(sharedBlocks int, length time.Duration) []llm.Call {
	return llm.Poisson(1, 3*speedUp, length, func(random *rand.Rand) llm.Call {
		call := llm.Call{InputTokens: sharedBlocks*llm.BlockTokens + 500 + random.IntN(3501), OutputTokens: 100 + random.IntN(401)}
		for block := range uint64(sharedBlocks) {
			call.Blocks = append(call.Blocks, block)
		}
		for len(call.Blocks)*llm.BlockTokens < call.InputTokens {
			call.Blocks = append(call.Blocks, random.Uint64())
		}
		return call
	})
}

// raceCaching streams the calls. It sets the replicas' speed so that they would be at prefillLoad if they had cached the
// first alwaysCached tokens of each prompt, and nothing else.
func raceCaching(a *arena, calls []llm.Call, alwaysCached int, warmUp time.Duration) map[string]outcomes {
	tokens := 0
	for _, call := range calls {
		tokens += call.InputTokens - alwaysCached
	}
	config := llm.Config{
		Slots: 64, CacheBlocks: 2000,
		Prefill: time.Duration(prefillLoad * cachingReplicas * float64(calls[len(calls)-1].At) / float64(tokens)),
		// The cores could not carry an event for every token at this speed.
		Token: 20 * time.Millisecond / speedUp, Crowding: 0.02, TokensPerStep: 128,
	}
	entrants, leave := a.enter(a.testServers(slices.Repeat([]llm.Config{config}, cachingReplicas)...), lineup...)
	defer leave()
	return replayTrace(a.b, entrants, calls, true, warmUp)
}
