package routing_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// replicaModel is how one replica behaves, in simulated time. Its lock is the simulation's.
type replicaModel struct {
	each time.Duration
	// batches says that it takes any number of calls at once. Otherwise it serves them one after the other.
	batches       bool
	frozen, fails bool
	free          time.Time
	calls         int
}

// simulation sends seeded open-loop traffic through the shipped policy.
type simulation struct {
	*rig
	random *rand.Rand
	mu     sync.Mutex
	models map[string]*replicaModel
}

type outcome struct {
	p50, p99 time.Duration
	lost     int
	calls    map[string]int
}

func simulate(t *testing.T, maxInflight int, policy function.Policy, models map[string]*replicaModel, test func(*simulation)) {
	t.Helper()
	inRig(t, maxInflight, "", func(r *rig) {
		r.target.Policy = policy
		s := &simulation{rig: r, random: rand.New(rand.NewPCG(7, 7)), models: models}
		s.publish()
		test(s)
	})
}

func (s *simulation) publish() {
	var names []string
	for name := range s.models {
		names = append(names, name)
	}
	s.set(function.Ready, strings.Join(names, " "))
}

func (s *simulation) call(size float64) bool {
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Second)
	defer cancel()
	lease, err := s.Lease(ctx, ref)
	if err != nil {
		return false
	}
	s.mu.Lock()
	m, start := s.models[lease.Name], time.Now()
	if m.calls++; !m.batches && m.free.After(start) {
		start = m.free
	}
	m.free = start.Add(time.Duration(float64(m.each) * size))
	state := *m
	s.mu.Unlock()

	switch {
	case state.frozen:
		<-ctx.Done()
		lease.End(routing.Cancelled)
	case state.fails:
		time.Sleep(ms)
		lease.End(routing.Failed)
	default:
		time.Sleep(time.Until(state.free))
		lease.End(routing.Answered)
	}
	return !state.frozen && !state.fails
}

func (s *simulation) run(perSecond float64, lasting time.Duration) outcome {
	var (
		calls sync.WaitGroup
		times []time.Duration
		out   = outcome{calls: map[string]int{}}
	)
	for end := time.Now().Add(lasting); time.Now().Before(end); {
		time.Sleep(time.Duration(s.random.ExpFloat64() / perSecond * float64(time.Second)))
		size, due := math.Exp(0.15*s.random.NormFloat64()), time.Now()
		calls.Go(func() {
			answered := s.call(size)
			s.mu.Lock()
			defer s.mu.Unlock()
			if answered {
				times = append(times, time.Since(due))
			} else {
				out.lost++
			}
		})
	}
	calls.Wait()
	for name, m := range s.models {
		out.calls[name], m.calls = m.calls, 0
	}
	slices.Sort(times)
	out.p50, out.p99 = times[len(times)/2], times[len(times)*99/100]
	return out
}

func replicas(each ...time.Duration) map[string]*replicaModel {
	models := map[string]*replicaModel{}
	for i, d := range each {
		models[string(rune('a'+i))] = &replicaModel{each: d * ms}
	}
	return models
}

func bothWays(t *testing.T, each []time.Duration, test func(*simulation)) {
	t.Helper()
	for _, maxInflight := range []int{0, 1} {
		simulate(t, maxInflight, function.Fastest, replicas(each...), test)
	}
}

func TestOnUnequalReplicasFastestBeatsTheOtherPolicies(t *testing.T) {
	for _, maxInflight := range []int{0, 1} {
		got := map[function.Policy]outcome{}
		for _, policy := range []function.Policy{function.Fastest, function.LeastInflight, function.Random, function.FasterHalf} {
			simulate(t, maxInflight, policy, replicas(10, 10, 20, 20, 40, 40, 80, 80), func(s *simulation) {
				s.run(150, 2*time.Second)
				got[policy] = s.run(150, 10*time.Second)
			})
		}
		fastest, half := got[function.Fastest], got[function.FasterHalf]
		if fastest.lost > 0 || fastest.p99 > got[function.LeastInflight].p99/2 || fastest.p99 > got[function.Random].p99/2 || fastest.p50 > half.p50 {
			t.Errorf("with max_inflight %d: %+v", maxInflight, got)
		}
		if slowHalf := half.calls["g"] + half.calls["h"]; slowHalf*20 > half.calls["a"] || got[function.Random].calls["h"]*8 < fastest.calls["a"] {
			t.Errorf("with max_inflight %d, the other policies do not do as they say: %+v", maxInflight, got)
		}
	}
}

func TestFrozenReplicaCostsFewCalls(t *testing.T) {
	bothWays(t, []time.Duration{20, 20, 20, 20}, func(s *simulation) {
		s.run(100, 3*time.Second)
		s.models["a"].frozen = true
		if got := s.run(100, 10*time.Second); got.lost > 4 || got.lost == 0 {
			s.Errorf("%+v", got)
		}
	})
}

func TestFailingReplicaCostsFewCallsAndComesBack(t *testing.T) {
	bothWays(t, []time.Duration{20, 20, 20, 20}, func(s *simulation) {
		s.run(100, 3*time.Second)
		s.models["a"].fails = true
		if got := s.run(100, 10*time.Second); got.lost > 8 || got.lost == 0 {
			s.Errorf("while it fails: %+v", got)
		}
		s.models["a"].fails = false
		if got := s.run(100, 10*time.Second); got.calls["a"] < 100 {
			s.Errorf("afterwards: %+v", got)
		}
	})
}

func TestReplicaThatWasSlowForLongIsFoundAgain(t *testing.T) {
	bothWays(t, []time.Duration{200, 40, 40, 40}, func(s *simulation) {
		if got := s.run(30, 20*time.Second); got.calls["a"] > 30 {
			s.Errorf("while it is slow: %+v", got)
		}
		s.models["a"].each = 10 * ms
		s.run(30, 90*time.Second)
		if got := s.run(30, 10*time.Second); got.p50 > 15*ms {
			s.Errorf("afterwards: %+v", got)
		}
	})
}

func TestFastReplicaThatJoinsIsFoundEvenUnderLightLoad(t *testing.T) {
	bothWays(t, []time.Duration{40, 40, 40}, func(s *simulation) {
		s.run(2, time.Minute)
		s.models["new"] = &replicaModel{each: 10 * ms}
		s.publish()
		if got := s.run(2, 30*time.Second); got.p50 > 15*ms {
			s.Errorf("%+v", got)
		}
	})
}

func TestBatchingReplicasAreNotMistakenForSlowOnes(t *testing.T) {
	for _, maxInflight := range []int{0, 16} {
		models := replicas(100, 100, 100, 400)
		for _, m := range models {
			m.batches = true
		}
		simulate(t, maxInflight, function.Fastest, models, func(s *simulation) {
			s.run(200, 5*time.Second)
			if got := s.run(200, 5*time.Second); got.p50 > 115*ms || got.calls["d"] > 100 || got.lost > 0 {
				s.Errorf("with max_inflight %d: %+v", maxInflight, got)
			}
			// A call that runs alone takes as long as one in a batch.
			for range 20 {
				s.call(1)
				for _, r := range s.Stats()[0].Replicas {
					if r.Flag == routing.TimedOut {
						s.Errorf("with max_inflight %d, once the load has gone: %+v", maxInflight, r)
					}
				}
			}
		})
	}
}

func TestManyReplicasAreAllUsedAndTheFastestFirst(t *testing.T) {
	models := map[string]*replicaModel{}
	for i := range 200 {
		models[string(rune('A'+i%26))+string(rune('a'+i/26))] = &replicaModel{each: time.Duration(100+300*(i%2)) * ms}
	}
	simulate(t, 1, function.Fastest, models, func(s *simulation) {
		// They can serve 1,250 calls a second, and the fast half 1,000.
		if got := s.run(1100, 3*time.Second); got.lost > 0 || got.p99 > 650*ms {
			s.Errorf("under heavy load: lost %d, p99 %s", got.lost, got.p99)
		}
		if got := s.run(400, 3*time.Second); got.p99 > 200*ms {
			s.Errorf("under light load: p99 %s", got.p99)
		}
	})
}

// stream sends a reply whose first piece takes that long, with the gaps after it.
func (r *rig) stream(lease *routing.Lease, first time.Duration, pieces int, gap time.Duration) {
	time.Sleep(first)
	for range pieces {
		lease.ChunkReceived()
		lease.AwaitNextChunk()
		time.Sleep(gap)
	}
	lease.End(routing.Answered)
}

func TestStreamIsJudgedByItsFirstPieceAndItsGaps(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.target.SlowAfter = 5 * time.Second
		r.set(function.Ready, "a")
		for _, pieces := range []int{2, 2, 2, 1000, 1000} {
			r.stream(r.lease(), 50*ms, pieces, 20*ms)
		}
		if got := r.stats("a"); got.Flag != routing.Healthy || math.Round(got.Rate) != 20 {
			r.Errorf("after long streams: %+v", got)
		}
		if r.stream(r.lease(), 50*ms, 2, time.Second); r.stats("a").Flag != routing.Suspect {
			r.Errorf("after a stream that stalled: %+v", r.stats("a"))
		}
	})
}

func TestCallDoesNotWaitBehindAStream(t *testing.T) {
	inRig(t, 1, "fast slow", func(r *rig) {
		r.calls(20, map[string]time.Duration{"fast": 10 * ms, "slow": 200 * ms})
		streaming := r.lease()
		done := make(chan struct{})
		go func() {
			defer close(done)
			r.stream(streaming, 10*ms, 1000, 5*ms)
		}()
		time.Sleep(time.Second)
		if start, next := time.Now(), r.lease(); next.Name != "slow" || time.Since(start) > 0 {
			r.Errorf("the call went to %s after %s", next.Name, time.Since(start))
		}
		<-done
	})
}

func TestSlowCallerDoesNotCountAgainstTheReplica(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.calls(10, map[string]time.Duration{"a": 10 * ms})
		lease := r.lease()
		time.Sleep(time.Minute)
		lease.ExcludeUploadWait(time.Minute)
		time.Sleep(10 * ms)
		lease.ChunkReceived()
		time.Sleep(time.Minute)
		flagWhileTheCallerReads := r.stats("a").Flag
		lease.AwaitNextChunk()
		if lease.End(routing.Answered); flagWhileTheCallerReads != routing.Healthy || r.stats("a").Flag != routing.Healthy || math.Round(r.stats("a").Rate) != 100 {
			r.Errorf("%s, and then %+v", flagWhileTheCallerReads, r.stats("a"))
		}
	})
}

func TestFailingReplicaDoesNotDrainTheQueueOfSlowCalls(t *testing.T) {
	models := replicas(900, 900, 900, 900, 900)
	models["a"].fails = true
	simulate(t, 1, function.Fastest, models, func(s *simulation) {
		// Two calls flag it, and one more is lost each time that its flag fades, in the five seconds that the burst takes.
		if got := s.run(2000, 8*ms); got.lost > 4 || got.calls["b"] < 2 {
			s.Errorf("%+v", got)
		}
	})
}
