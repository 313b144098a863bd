package routing_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/prefix"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// routeCalls gives the time of one lease and its end, while that share of the replicas has a call.
func routeCalls(b *testing.B, replicas int, busy float64) float64 {
	table, target := routing.NewTable(routing.DefaultLimits()), model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
	for i := range replicas {
		target.Endpoints = append(target.Endpoints, model.Endpoint{ID: fmt.Sprint(i), Name: fmt.Sprint(i)})
	}
	table.Set(ref, target)

	const calls = 500_000
	inflight, start := make(chan *routing.Lease, int(busy*float64(replicas))+1), time.Now()
	for range calls {
		lease, err := table.Lease(b.Context(), ref)
		if err != nil {
			b.Fatal(err)
		}
		if inflight <- lease; len(inflight) == cap(inflight) {
			(<-inflight).End(routing.Answered)
		}
	}
	return float64(time.Since(start)) / calls
}

// BenchmarkRoutingCost compares a choice among 1,000 replicas with one among 10. The target is at most 3 times.
func BenchmarkRoutingCost(b *testing.B) {
	for name, busy := range map[string]float64{"idle": 0, "half-busy": 0.5, "two-calls-each": 2} {
		b.Run(name, func(b *testing.B) {
			var few, many float64
			for b.Loop() {
				few, many = routeCalls(b, 10, busy), routeCalls(b, 1000, busy)
			}
			b.ReportMetric(many, "ns/op")
			b.ReportMetric(many/few, "of-10")
		})
	}
}

// prose gives text with the line breaks and quotes that JSON has to escape.
func prose(random *rand.Rand, size int) string {
	words := strings.Split(`the |model |of |a |replica |answers |"quoted" |function, |and |that |is |cached. |prompt |to |in |end.`+"\n", "|")
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(len(words))])
		for range 3 {
			text.WriteString(words[random.IntN(6)])
		}
	}
	return text.String()
}

// BenchmarkPromptCost times reading a chat body of 100 KB, choosing among 16 busy replicas, and recording the prompt. Every other
// prompt is new, and the index is at its limit. The target is a mean under 0.2 ms.
func BenchmarkPromptCost(b *testing.B) {
	const messages, size, warmUp, measured = 20, 100 << 10, 12_000, 10_000
	table, target := routing.NewTable(routing.DefaultLimits()), model.Target{CallSettings: function.DefaultLimits().DefaultCallSettings()}
	for i := range 16 {
		target.Endpoints = append(target.Endpoints, model.Endpoint{ID: fmt.Sprint(i), Name: fmt.Sprint(i)})
	}
	table.Set(ref, target)
	// With a single body, the processor would learn where its escapes are.
	random, bodies := rand.New(rand.NewPCG(1, 1)), [][]byte{}
	for range 16 {
		var list []map[string]string
		for i := range messages {
			list = append(list, map[string]string{"role": []string{"user", "assistant"}[i%2], "content": prose(random, size/messages)})
		}
		body, _ := json.Marshal(map[string]any{"cache_salt": "00000000", "model": "m", "messages": list})
		bodies = append(bodies, body)
	}

	var took []float64
	var reading time.Duration
	inflight := make(chan *routing.Lease, 64)
	for i := range warmUp + measured {
		body := bodies[i/2%len(bodies)]
		copy(body[len(`{"cache_salt":"`):], fmt.Sprintf("%08d", i/2))
		start := time.Now()
		prompt := prefix.Read("/v1/chat/completions", body)
		read := time.Since(start)
		lease, err := table.Lease(routing.WithPrompt(b.Context(), prompt), ref)
		if err != nil || prompt.Size() < size {
			b.Fatalf("a prompt of %d bytes: %v", prompt.Size(), err)
		}
		if i >= warmUp {
			took = append(took, time.Since(start).Seconds()*1000)
			reading += read
		}
		if inflight <- lease; len(inflight) == cap(inflight) {
			(<-inflight).End(routing.Answered)
		}
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mean(took), "ms")
	b.ReportMetric(p99(took), "ms-p99")
	b.ReportMetric(reading.Seconds()*1000/measured, "ms-reading")
	if mean(took) >= 0.2 {
		b.Errorf("a choice takes %.3f ms, and the target is under 0.2", mean(took))
	}
}
