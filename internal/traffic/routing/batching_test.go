package routing_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/testing/llm"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// againstLeastInflight runs a world with streamed and with whole replies, on one router and on two.
func againstLeastInflight(t *testing.T, w llmWorld, check func(ours, least timings) bool) {
	t.Helper()
	for _, w.whole = range []bool{false, true} {
		w.routers = 1
		least := w.run(t, function.LeastInflight)
		for _, w.routers = range []int{1, 2} {
			if ours := w.run(t, function.Fastest); !check(ours, least) {
				t.Errorf("whole replies: %t, routers: %d\nours:  %s\nleast: %s", w.whole, w.routers, ours, least)
			}
		}
	}
}

func (t timings) String() string {
	return fmt.Sprintf("mean %.2f s, p99 %.2f s, first token %.3f s, %d waited over 0.5 s, split %v",
		mean(t.total), p99(t.total), mean(t.firstToken), t.waited(), t.perServer)
}

func TestEqualReplicasThatBatchGetCallsAsUnderLeastInflight(t *testing.T) {
	servers := slices.Repeat([]llm.Config{batchOfEight}, 4)
	for seed := range uint64(3) {
		w := llmWorld{servers: servers, calls: callsOf1To20Seconds(seed, servers, 0.7, 190*time.Second)}
		againstLeastInflight(t, w, func(ours, least timings) bool {
			return ours.waited() <= least.waited()*5/4+2 &&
				p99(ours.total) < 1.05*p99(least.total) && slices.Max(ours.perServer)*2 < slices.Min(ours.perServer)*3
		})
	}
}

func TestSlowerReplicasThatBatchGetOnlyWhatTheOthersHaveNoSlotFor(t *testing.T) {
	servers := []llm.Config{batchOfEight, batchOfEight, batchOfEight.SlowedBy(3), batchOfEight.SlowedBy(3)}
	for full, target := range map[float64]float64{0.5: 0.8, 0.85: 1} {
		w := llmWorld{servers: servers, calls: callsOf1To20Seconds(1, servers, full, 10*time.Minute), warmUp: 3 * time.Minute}
		againstLeastInflight(t, w, func(ours, least timings) bool { return mean(ours.total) < target*mean(least.total) })
	}
}

func TestBatchSizeIsLearnedSoThatStreamsDoNotQueueOnFastReplicas(t *testing.T) {
	servers := []llm.Config{batchOfEight, batchOfEight.SlowedBy(3)}
	w := llmWorld{servers: servers, calls: callsOf1To20Seconds(2, servers, 0.55, 20*time.Minute), warmUp: 5 * time.Minute}
	got := w.run(t, function.Fastest)
	if got.waited()*50 > len(got.firstToken) || got.perServer[0] < 4*got.perServer[1] {
		t.Error(got)
	}
}

// overlappingCalls starts a call every 100 ms, each of which takes the time that is given for its replica, and every other one
// half of that. It counts the calls that each replica got.
func (r *rig) overlappingCalls(count int, times map[string]time.Duration) map[string]int {
	got := map[string]int{}
	for i := range count {
		lease := r.lease()
		got[lease.Name]++
		time.AfterFunc(times[lease.Name]/time.Duration(1+i%3/2), func() { lease.End(routing.Answered) })
		time.Sleep(100 * ms)
	}
	return got
}

func TestLongCallsDoNotFlagAReplicaThatKeepsAnsweringOthers(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		usual := map[string]time.Duration{"a": time.Second}
		r.overlappingCalls(100, usual)
		first, second := r.lease(), r.lease()
		r.overlappingCalls(600, usual)
		whileOpen := r.stats("a").Flag
		first.End(routing.Answered)
		second.End(routing.Answered)
		if whileOpen != routing.Healthy || r.stats("a").Flag != routing.Healthy {
			r.Errorf("%s, and then %s", whileOpen, r.stats("a").Flag)
		}
	})
}

func TestReplicaThatBatchesAndTurnsSlowIsTimedOutAndFoundAgain(t *testing.T) {
	inRig(t, 0, "a b", func(r *rig) {
		usual, slowed := map[string]time.Duration{"a": time.Second, "b": time.Second}, map[string]time.Duration{"a": 20 * time.Second, "b": time.Second}
		r.overlappingCalls(300, usual)
		if got := r.overlappingCalls(220, slowed); got["a"] > 25 || r.stats("a").Flag != routing.TimedOut {
			r.Errorf("while it is slow: %v, %+v", got, r.stats("a"))
		}
		r.overlappingCalls(3000, usual)
		if got := r.overlappingCalls(200, usual); got["a"] < 80 {
			r.Errorf("once it has recovered: %v", got)
		}
	})
}

func TestTimeBetweenTokensIsSharedByTokensThatComeTogether(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		lease := r.lease()
		for _, tokens := range []int{1, 1, 4} {
			time.Sleep(40 * ms)
			lease.TokensReceived(tokens)
			time.Sleep(time.Second) // A slow caller's time does not count.
			lease.AwaitNextChunk()
		}
		lease.End(routing.Answered)
		if h := r.Stats()[0].BetweenTokens; h.Count != 5 || h.Buckets()[0.01] != 4 || h.Buckets()[0.05] != 5 {
			r.Errorf("%d tokens: %v", h.Count, h.Buckets())
		}
	})
}

func TestWholeRepliesOfOneLengthStillShowThatReplicasBatch(t *testing.T) {
	servers := []llm.Config{batchOfEight, batchOfEight, batchOfEight.SlowedBy(3), batchOfEight.SlowedBy(3)}
	calls := callsOf1To20Seconds(1, servers, 0.5, 10*time.Minute)
	for i := range calls {
		calls[i].OutputTokens = 210
	}
	w := llmWorld{servers: servers, calls: calls, warmUp: 3 * time.Minute}
	againstLeastInflight(t, w, func(ours, least timings) bool { return mean(ours.total) < 0.75*mean(least.total) })
}

func TestFlagOfTwoFailuresFadesWhileLongStreamsGoOn(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		stream := r.lease()
		for range 100 {
			time.Sleep(20 * ms)
			stream.TokensReceived(1)
			stream.AwaitNextChunk()
		}
		r.calls(2, map[string]time.Duration{"a": -ms})
		flagged := r.stats("a").Flag
		if time.Sleep(11 * time.Second); flagged != routing.TimedOut || r.stats("a").Flag != routing.Healthy {
			r.Errorf("%s, and then %s", flagged, r.stats("a").Flag)
		}
	})
}

func TestOverloadOfEqualReplicasLeavesNoneLookingSlow(t *testing.T) {
	servers := slices.Repeat([]llm.Config{batchOfEight}, 4)
	calls := callsOf1To20Seconds(1, servers, 3, time.Minute)
	for _, call := range callsOf1To20Seconds(2, servers, 0.5, 8*time.Minute) {
		call.At += time.Minute
		calls = append(calls, call)
	}
	againstLeastInflight(t, llmWorld{servers: servers, calls: calls, warmUp: 6 * time.Minute}, func(ours, least timings) bool {
		return mean(ours.total) < 1.03*mean(least.total) && slices.Max(ours.perServer) < 2*slices.Min(ours.perServer)
	})
}
