package routing_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

const ms = time.Millisecond

var ref = function.Ref{Name: "f", Namespace: "ns"}

// rig is one function in simulated time.
type rig struct {
	*testing.T
	*routing.Table
	target model.Target
}

func inRig(t *testing.T, maxInflight int, names string, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, Table: routing.NewTable(routing.DefaultLimits())}
		r.target.CallSettings = function.DefaultLimits().DefaultCallSettings()
		r.target.MaxInflight = maxInflight
		r.set(function.Ready, names)
		test(r)
	})
}

func (r *rig) set(state function.State, names string) {
	r.target.Status, r.target.Endpoints = function.Status{State: state, Details: function.Details{Text: "no room"}}, nil
	for name := range strings.FieldsSeq(names) {
		r.target.Endpoints = append(r.target.Endpoints, model.Endpoint{ID: name, Name: name})
	}
	r.Set(ref, r.target)
}

func (r *rig) lease() *routing.Lease {
	r.Helper()
	lease, err := r.Lease(r.Context(), ref)
	if err != nil {
		r.Fatal(err)
	}
	return lease
}

// calls makes calls one after the other, and counts those that each replica got. A negative time is a failure.
func (r *rig) calls(count int, times map[string]time.Duration) map[string]int {
	got := map[string]int{}
	for range count {
		lease := r.lease()
		got[lease.Name]++
		time.Sleep(times[lease.Name].Abs())
		if times[lease.Name] < 0 {
			lease.End(routing.Failed)
		} else {
			lease.End(routing.Answered)
		}
	}
	return got
}

func (r *rig) stats(name string) routing.ReplicaStats {
	for _, replica := range r.Stats()[0].Replicas {
		if replica.Name == name {
			return replica
		}
	}
	r.Fatalf("no replica %s", name)
	panic("unreachable")
}

// refused makes a call that must be refused with that status and text after that long.
func (r *rig) refused(status int, text string, after time.Duration) {
	r.Helper()
	start := time.Now()
	_, err := r.Lease(r.Context(), ref)
	if waited := time.Since(start); refusal.Status(err) != status || !strings.Contains(err.Error(), text) || (waited-after).Abs() > 20*ms {
		r.Errorf("after %s: %d, %v", waited, refusal.Status(err), err)
	}
}

func TestWithNoReplicaACallWaitsOnlyWhileOneIsExpected(t *testing.T) {
	inRig(t, 0, "", func(r *rig) {
		r.set(function.ScaledToZero, "")
		r.refused(http.StatusServiceUnavailable, "scaled to 0", 0)
		r.set(function.Waiting, "")
		r.refused(http.StatusServiceUnavailable, "no room", 10*time.Second)

		r.set(function.Starting, "")
		time.AfterFunc(6*time.Minute, func() { r.set(function.Ready, "a") })
		r.lease().End(routing.Answered)

		r.set(function.Starting, "")
		time.AfterFunc(time.Minute, func() { r.Remove(ref) })
		r.refused(http.StatusNotFound, "not deployed", time.Minute)
		r.refused(http.StatusNotFound, "not deployed", 0)
	})
}

func TestLoneReplicaGetsCallsWhateverItsFlags(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		start := time.Now()
		r.calls(10, map[string]time.Duration{"a": -ms})
		if r.stats("a").Flag != routing.TimedOut || time.Since(start) != 10*ms {
			r.Errorf("after %s: %+v", time.Since(start), r.stats("a"))
		}
	})
}

func TestFastestOfManyIsFoundAndUsed(t *testing.T) {
	for _, count := range []int{2, 3, 20} {
		times, names := map[string]time.Duration{}, ""
		for i := range count {
			names += fmt.Sprintf(" r%d", i)
			times[fmt.Sprint("r", i)] = time.Duration(2*(count-i)-1) * 10 * ms
		}
		inRig(t, 0, names, func(r *rig) {
			fastest := fmt.Sprint("r", count-1)
			if got := r.calls(200, times); len(got) != count || got[fastest] != 200-(count-1) {
				r.Errorf("of %d replicas: %v", count, got)
			}
			if rate := r.stats(fastest).Rate; rate < 99.9 || rate > 100.1 {
				r.Errorf("10 ms a call is a rate of %v", rate)
			}
		})
	}
}

func TestFailingQuicklyNeverLooksFast(t *testing.T) {
	inRig(t, 0, "broken sound", func(r *rig) {
		// 10 s of calls, and its flag lasts 2 s.
		if got := r.calls(200, map[string]time.Duration{"broken": -ms, "sound": 50 * ms}); got["broken"] > 7 || r.stats("broken").Rate != 0 {
			r.Errorf("%v, %+v", got, r.stats("broken"))
		}
	})
}

func TestSlowReplicaIsFlaggedLosesItsCallsAndGetsThemBack(t *testing.T) {
	inRig(t, 0, "a b", func(r *rig) {
		usual, slowed := map[string]time.Duration{"a": 10 * ms, "b": 20 * ms}, map[string]time.Duration{"a": 200 * ms, "b": 20 * ms}
		r.calls(100, usual)
		for _, want := range []routing.Flag{routing.Suspect, routing.TimedOut} {
			if r.calls(1, slowed); r.stats("a").Flag != want {
				r.Errorf("it is %s, and not %s", r.stats("a").Flag, want)
			}
		}
		if got := r.calls(15, slowed); got["a"] > 0 {
			r.Errorf("while it is timed out: %v", got)
		}
		if got := r.calls(100, usual); got["a"] < 90 || r.stats("a").Flag != routing.Healthy {
			r.Errorf("once it has recovered: %v, %+v", got, r.stats("a"))
		}
	})
}

func TestFrozenReplicaSinksAsItsCallAges(t *testing.T) {
	inRig(t, 0, "a b", func(r *rig) {
		times := map[string]time.Duration{"a": 10 * ms, "b": 80 * ms}
		r.calls(50, times)
		frozen := r.lease()
		time.Sleep(time.Second)
		if got := r.calls(20, times); frozen.Name != "a" || got["a"] > 0 || r.stats("a").Flag != routing.Suspect {
			r.Errorf("%v, %+v", got, r.stats("a"))
		}
	})
}

func TestOneCallPastSlowAfterTimesOut(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.target.SlowAfter = time.Second
		r.set(function.Ready, "a")
		if r.calls(1, map[string]time.Duration{"a": 1100 * ms}); r.stats("a").Flag != routing.TimedOut {
			r.Errorf("%+v", r.stats("a"))
		}
		if time.Sleep(3 * time.Second); r.stats("a").Flag != routing.Healthy {
			r.Errorf("the flag has not faded: %+v", r.stats("a"))
		}
	})
}

func TestTrendNeedsAChangeOfOverAFifth(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		for _, c := range []struct {
			each time.Duration
			want routing.Trend
		}{{20 * ms, routing.Steady}, {17 * ms, routing.Steady}, {13 * ms, routing.Rising}, {15 * ms, routing.Steady}, {20 * ms, routing.Falling}} {
			if r.calls(200, map[string]time.Duration{"a": c.each}); r.stats("a").Trend != c.want {
				r.Errorf("at %s a call: %+v", c.each, r.stats("a"))
			}
			if time.Sleep(16 * time.Second); r.stats("a").Trend != routing.Steady {
				r.Errorf("while idle: %+v", r.stats("a"))
			}
		}
	})
}

func TestCallWaitsForABusyReplicaThatWillFinishItFirst(t *testing.T) {
	inRig(t, 1, "fast slow", func(r *rig) {
		r.calls(20, map[string]time.Duration{"fast": 10 * ms, "slow": 200 * ms})
		first := r.lease()
		time.AfterFunc(10*ms, func() { first.End(routing.Answered) })
		if second := r.lease(); first.Name != "fast" || second.Name != "fast" {
			r.Errorf("the calls went to %s and %s", first.Name, second.Name)
		}
		// That call never ends, so in time the slow replica is the better one.
		if third := r.lease(); third.Name != "slow" {
			r.Errorf("the third call went to %s", third.Name)
		}
	})
}

func TestQueueHasLimitsAndACallerMayLeaveIt(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		held := r.lease()
		ctx, leave := context.WithCancel(r.Context())
		var callers sync.WaitGroup
		for range 1000 {
			callers.Go(func() {
				if _, err := r.Lease(ctx, ref); !errors.Is(err, context.Canceled) {
					r.Error(err)
				}
			})
		}
		synctest.Wait()
		r.refused(http.StatusTooManyRequests, "--max-waiting", 0)
		leave()
		callers.Wait()
		r.refused(http.StatusServiceUnavailable, "no free replica within 5m", 5*time.Minute)
		if held.End(routing.Cancelled); r.Stats()[0].Waiting != 0 || r.stats("a").Inflight != 0 || r.stats("a").Flag != routing.Healthy {
			r.Errorf("%+v", r.Stats())
		}
	})
}

func TestReplicaIsInUseUntilItHasLeftAndItsCallsHaveEnded(t *testing.T) {
	for _, leave := range []func(*rig){func(r *rig) { r.set(function.Ready, "b") }, func(r *rig) { r.Remove(ref); r.set(function.Ready, "b") }} {
		inRig(t, 0, "a", func(r *rig) {
			idle, lease := r.InUse(ref, "a"), r.lease()
			leave(r)
			busy, next := r.InUse(ref, "a"), r.lease()
			lease.End(routing.Answered)
			if !idle || !busy || r.InUse(ref, "a") || next.Name != "b" || len(r.Stats()[0].Replicas) != 1 {
				r.Errorf("in use while idle: %v; while busy: %v; then %+v", idle, busy, r.Stats())
			}
		})
	}
}

func TestConcurrentCallsAndChangesKeepMaxInflightAndLoseNoLease(t *testing.T) {
	inRig(t, 2, "a b c", func(r *rig) {
		var (
			callers  sync.WaitGroup
			mu       sync.Mutex
			inflight = map[string]int{}
		)
		count := func(name string, by int) {
			mu.Lock()
			defer mu.Unlock()
			if inflight[name] += by; inflight[name] > 2 {
				r.Errorf("%s has %d calls", name, inflight[name])
			}
		}
		for caller := range 20 {
			callers.Go(func() {
				for range 100 {
					lease := r.lease()
					count(lease.Name, 1)
					time.Sleep(time.Duration(1+caller%3) * ms)
					count(lease.Name, -1)
					lease.End(routing.Outcome(caller % 3))
				}
			})
		}
		for i := range 300 {
			time.Sleep(2 * ms)
			r.set(function.Starting, []string{"a b c", "a", "", "b c d e"}[i%4])
			r.Stats()
		}
		callers.Wait()
		if r.set(function.Starting, ""); r.Load(ref).Ended != 2000 || len(r.Stats()[0].Replicas) != 0 {
			r.Errorf("after %v calls: %+v", r.Load(ref).Ended, r.Stats())
		}
	})
}

func TestFlagOfALongSilenceFadesWithinSeconds(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.calls(10, map[string]time.Duration{"a": 10 * ms})
		lease := r.lease()
		time.Sleep(5 * time.Minute)
		lease.End(routing.Silent)
		flagged := r.stats("a").Flag
		if time.Sleep(11 * time.Second); flagged != routing.TimedOut || r.stats("a").Flag != routing.Healthy {
			r.Errorf("%s, and then %+v", flagged, r.stats("a"))
		}
	})
}

func TestCallWaitsPastADoubtfulReplicaOnlyWhileAnotherStarts(t *testing.T) {
	for state, want := range map[function.State]time.Duration{function.Starting: 15 * time.Minute, function.Waiting: 10 * time.Second} {
		inRig(t, 0, "lost", func(r *rig) {
			r.target.Endpoints[0].NodeMayBeLost, r.target.Status.State = true, state
			r.Set(ref, r.target)
			began := time.Now()
			lease, err := r.Lease(r.Context(), ref)
			for err == nil {
				time.Sleep(3 * time.Second)
				lease, err = lease.Retry(r.Context(), routing.Unreachable)
			}
			if waited := time.Since(began); waited < want || waited > want+4*time.Second {
				r.Errorf("while %s, it waited %s", state, waited)
			}
		})
	}
}

func TestProfileRanksReplicasUntilTheyShowTheirOwnRates(t *testing.T) {
	inRig(t, 0, "a b c", func(r *rig) {
		for i, rate := range []float64{20, 100, 50} {
			r.target.Endpoints[i].ProfiledRate = rate
		}
		r.Set(ref, r.target)
		if got := r.calls(10, map[string]time.Duration{"b": 10 * ms}); got["b"] != 10 || r.stats("a").Rate != 20 {
			r.Errorf("with a true profile the calls went to %v", got)
		}
		times := map[string]time.Duration{"a": ms, "b": 10 * ms, "c": 20 * ms}
		r.calls(3000, times)
		if got := r.calls(100, times); got["a"] < 90 {
			r.Errorf("with a wrong one they still go to %v", got)
		}
	})
}

func TestWaitForASlowStartDoesNotCountAgainstTheCallsBehindTheFirst(t *testing.T) {
	inRig(t, 1, "", func(r *rig) {
		r.set(function.Starting, "")
		time.AfterFunc(6*time.Minute, func() { r.set(function.Ready, "a") })
		go func() { _, _ = r.Lease(r.Context(), ref) }()
		synctest.Wait()
		r.refused(http.StatusServiceUnavailable, "no free replica within 5m", 11*time.Minute)
	})
}
