package prefix_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
)

var stream = prefix.Stream{Key: 7, Window: 100}

// chain gives a prompt with a block of 100 bytes for each hash.
func chain(hashes ...uint64) (prompt prefix.Prompt) {
	for i, hash := range hashes {
		prompt = append(prompt, prefix.Block{Hash: hash, End: 100 * (i + 1)})
	}
	return prompt
}

func TestMatchGivesEachCachesRunsAndKeepsFunctionsApart(t *testing.T) {
	x := prefix.NewIndex(1000)
	x.Add(stream, chain(1, 2, 3, 4), prefix.Holder{Cache: 1, Clock: 10})
	x.Add(stream, chain(1, 2, 5), prefix.Holder{Cache: 2, Clock: 20})
	x.Add(stream, chain(1, 6), prefix.Holder{Cache: 1, Clock: 30})
	if got := fmt.Sprint(x.Match(stream, chain(1, 2, 3, 9), 2.5)); got != "{[{{1 30} 100} {{2 20} 200} {{1 10} 300}] 100}" {
		t.Error(got)
	}
	if got := x.Match(prefix.Stream{Key: 8 << 32, Window: 100}, chain(1, 2), 0); got.Runs != nil {
		t.Errorf("another function finds %v", got)
	}
	later := stream
	later.Position = 100
	if got := x.Match(later, chain(1), 2.5); got.Popular != 0 {
		t.Errorf("a block that is no longer used is popular: %v", got)
	}
}

func TestAMillionPromptsStayWithinTheLimitAndABlockInUseIsKept(t *testing.T) {
	const limit = 20_000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, x := heap(), prefix.NewIndex(limit)
	x.Add(stream, chain(1), prefix.Holder{Cache: 1})
	x.Add(stream, chain(2), prefix.Holder{Cache: 1})
	for i := range uint64(1_000_000) {
		x.Add(stream, chain(100+i), prefix.Holder{Cache: 2})
		if i%1000 == 0 {
			x.Add(stream, chain(1), prefix.Holder{Cache: 3})
		}
		if x.Len() > limit {
			t.Fatalf("%d blocks after %d prompts", x.Len(), i)
		}
	}
	if grown := heap() - before; grown > 150*limit {
		t.Errorf("the index takes %d bytes", grown)
	}
	if used, unused := x.Match(stream, chain(1), 0), x.Match(stream, chain(2), 0); len(used.Runs) != 2 || unused.Runs != nil {
		t.Errorf("the block in use has %v, and the other %v", used, unused)
	}
}
