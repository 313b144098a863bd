package autoscale_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

func deployment(labels map[string]string, maxInflight int) types.FunctionDeployment {
	return types.FunctionDeployment{Service: "f", Image: "f", Labels: &labels, EnvVars: map[string]string{"max_inflight": fmt.Sprint(maxInflight)}}
}

func TestBurstIsAnsweredWithinASecondAndCausesNoRunaway(t *testing.T) {
	for name, s := range map[string]setup{
		"with max_inflight":  {maxInflight: 1, start: sec},
		"without":            {start: sec},
		"over two routers":   {start: sec, routers: 2},
		"both":               {maxInflight: 1, start: sec, routers: 2},
		"with a quick start": {start: 250 * ms},
	} {
		s.labels, s.callTime, s.sigma, s.rate, s.length = "max=40", 50*ms, 0.15, between(0, 120, 5, 100), 100*sec
		w := run(t, s)
		if w.countAt(6*sec) < 6 || w.most() > 14 || w.countAt(99*sec) > 9 || w.quantile(0.99, 12*sec) > 400*ms {
			t.Errorf("%s: p99 is %s after %v", name, w.quantile(0.99, 12*sec), w.changes)
		}
	}
}

func TestSlowStartAndSlowFirstCallCauseNoRunaway(t *testing.T) {
	for name, s := range map[string]setup{"start": {start: 60 * sec}, "first call": {start: sec, firstCall: 2 * sec}} {
		s.labels, s.maxInflight, s.callTime, s.rate, s.length = "max=1000", 1, 50*ms, steady(120), 200*sec
		if w := run(t, s); w.most() > 30 || w.countAt(199*sec) > 9 {
			t.Errorf("a slow %s: %v", name, w.changes)
		}
	}
}

func TestLongCallsThatComeTogetherGetAReplicaEachAtMost(t *testing.T) {
	w := run(t, setup{labels: "max=1000", maxInflight: 1, start: sec, callTime: 30 * sec, rate: between(0, 10, 5, 6), length: 600 * sec})
	if calls := len(w.answers); w.most() < calls/3 || w.most() > 2*calls || w.countAt(599*sec) > 2 {
		t.Errorf("for %d calls: %v", calls, w.changes)
	}
}

func TestReplicasThatServeManyCallsAtOnceAreNotScaledUpWhileTheyKeepUp(t *testing.T) {
	for name, s := range map[string]setup{"even": {}, "varied": {sigma: 1}, "limited": {maxInflight: 200}, "over two routers": {sigma: 0.5, routers: 2}} {
		s.atOnce, s.start, s.callTime, s.rate, s.length = 200, sec, 500*ms, between(5, 100, 20, 100), 100*sec
		if w := run(t, s); w.most() > 1 {
			t.Errorf("%s: %v", name, w.changes)
		}
	}
	w := run(t, setup{atOnce: 8, start: sec, callTime: 200 * ms, sigma: 0.3, rate: steady(100), length: 300 * sec})
	if n := w.countAt(299 * sec); n < 3 || n > 4 || w.quantile(0.99, 60*sec) > sec || len(w.changesAfter(120*sec)) > 2 {
		t.Errorf("past their limit, p99 is %s after %v", w.quantile(0.99, 60*sec), w.changes)
	}
}

func TestSteadyLoadChangesTheCountTwiceAtMost(t *testing.T) {
	for i, s := range []setup{
		{maxInflight: 1, rate: steady(17)}, {rate: steady(35)}, {maxInflight: 1, rate: steady(52), sigma: 1}, {rate: steady(70), routers: 2},
		{labels: "target=10", rate: steady(27)}, {labels: "type=capacity target=1", atOnce: 8, rate: steady(30)},
		{labels: "type=latency target=120ms", maxInflight: 1, rate: steady(55)}, {labels: "type=timeouts", rate: steady(30)},
		{maxInflight: 1, callTime: sec, rate: steady(3)}, {maxInflight: 1, callTime: sec, rate: steady(0.7)},
		{labels: "type=timeouts", atOnce: 100, callTime: 3 * sec, rate: steady(0.1)},
	} {
		s.start, s.callTime, s.sigma, s.length, s.seed = sec, cmp.Or(s.callTime, 50*ms), max(s.sigma, 0.15), 720*sec, uint64(i)
		if w := run(t, s); len(w.changesAfter(120*sec)) > 2 {
			t.Errorf("case %d: %v", i, w.changes)
		}
	}
}

func TestEachTypeFollowsItsLoadUpAndDown(t *testing.T) {
	for labels, want := range map[string][2]int{
		"type=rps target=20":            {6, 7},
		"target=20 target-proportion=1": {5, 6},
		"type=capacity target=0.8":      {7, 8},
		"type=timeouts":                 {6, 15},
		"type=timeouts target=15":       {7, 9},
		"type=timeouts max=3":           {3, 3},
		"max=0":                         {1, 1},
	} {
		w := run(t, setup{labels: labels, maxInflight: 1, start: sec, callTime: 50 * ms, rate: between(1, 98, 5, 100), length: 600 * sec})
		if n := w.countAt(99 * sec); n < want[0] || n > want[1] || w.countAt(599*sec) != 1 {
			t.Errorf("%s: %v", labels, w.changes)
		}
	}
}

func TestTimeoutsGrowsByItsFactorAndWaitsForNewReplicas(t *testing.T) {
	w := run(t, setup{labels: "type=timeouts max=10", start: 20 * sec, callTime: 50 * ms, maxInflight: 1, rate: steady(200), length: 100 * sec})
	var counts []int
	for i, c := range w.changes {
		if counts = append(counts, c.to); i > 0 && c.at-w.changes[i-1].at < 20*sec || !strings.Contains(c.reason, "calls take over 2s") {
			t.Errorf("change %d of %v", i, w.changes)
		}
	}
	if fmt.Sprint(counts) != "[2 4 8 10]" {
		t.Error(w.changes)
	}
}

func TestLatencyKeepsJustEnoughHeadroom(t *testing.T) {
	counts := map[string]int{}
	for target, limit := range map[string]time.Duration{"80ms": 80 * ms, "1s": sec, "30ms": 0} {
		w := run(t, setup{labels: "type=latency target=" + target, maxInflight: 1, start: sec, callTime: 50 * ms, sigma: 0.15, rate: steady(112), length: 300 * sec})
		counts[target] = w.countAt(299 * sec)
		if unreachable := strings.Contains(w.last.Note, "no count can keep p95 under"); unreachable != (limit == 0) || limit > 0 && w.quantile(0.95, 120*sec) > limit {
			t.Errorf("%s: p95 is %s, and the note %q, after %v", target, w.quantile(0.95, 120*sec), w.last.Note, w.changes)
		}
	}
	if counts["1s"] > 7 || counts["80ms"] <= counts["1s"] || counts["80ms"] > 9 || counts["30ms"] > 7 {
		t.Error(counts)
	}
}

func TestIdleClockRunsOnlyWhileReadyWithNoCall(t *testing.T) {
	const labels = "zero=true zero-duration=10s"
	busy := run(t, setup{labels: labels, callTime: 30 * sec, atOnce: 100, rate: between(0, 5, 1, 2), length: 60 * sec})
	if busy.countAt(40*sec) != 1 || busy.countAt(43*sec) != 0 || busy.count.Reason != "it had no call for 10s" {
		t.Errorf("with long calls: %v", busy.changes)
	}
	slow := run(t, setup{labels: labels, start: 20 * sec, rate: steady(0), length: 80 * sec, each: func(w *world) {
		if w.elapsed() == 30*sec {
			w.count = function.Count{Replicas: 1}
			w.resize(w.start)
		}
	}})
	if slow.countAt(11*sec) != 0 || slow.countAt(59*sec) != 1 || slow.countAt(61*sec) != 0 {
		t.Errorf("with a slow start: %v", slow.changes)
	}
}

func TestCountSetByHandIsAFloorForFiveMinutes(t *testing.T) {
	for byHand, want := range map[int]string{7: "[7 7 2]", 1: "[1 1 2]", 0: "[0 0 0]"} {
		w := run(t, setup{labels: "min=2 max=4", rate: steady(0), length: 400 * sec, each: func(w *world) {
			if w.elapsed() == 10*sec {
				w.count = function.ByHand(byHand, time.Now())
			}
		}})
		if got := fmt.Sprint([]int{w.countAt(11 * sec), w.countAt(309 * sec), w.countAt(399 * sec)}); got != want {
			t.Errorf("set to %d, it is %s: %v", byHand, got, w.changes)
		}
	}
}

func TestNewLeaderKeepsTheCountForAWindow(t *testing.T) {
	w := run(t, setup{maxInflight: 1, start: sec, callTime: 50 * ms, rate: between(0, 100, 0, 130), length: 260 * sec, each: func(w *world) {
		if at := w.elapsed(); at == 90*sec || at == 140*sec {
			w.scalers = &autoscale.Scalers{}
		}
	}})
	if changes := w.changesAfter(90 * sec); len(changes) == 0 || changes[0].at < 170*sec || w.countAt(259*sec) != 1 {
		t.Error(w.changes)
	}
}

// once does something in the world's first tick.
func once(do func(*world)) func(*world) {
	return func(w *world) {
		if w.elapsed() == 0 {
			do(w)
		}
	}
}

func TestFixedSetOfCallersIsSpreadOnlyWhereThatHelps(t *testing.T) {
	for atOnce, want := range map[int][2]int{1: {10, 20}, 100: {1, 1}} {
		w := run(t, setup{start: sec, callTime: 50 * ms, firstCall: 500 * ms, atOnce: atOnce, rate: steady(0), length: 240 * sec, each: once(func(w *world) {
			for range 20 {
				go func() {
					for w.elapsed() < w.length-10*sec {
						w.call(context.Background(), w.tables[0], w.callTime)
					}
				}()
			}
		})})
		if n := w.countAt(220 * sec); n < want[0] || n > want[1] || atOnce > 1 && w.most() > 2 {
			t.Errorf("with %d at once: %v", atOnce, w.changes)
		}
	}
}

func TestCallersThatGiveUpAreLoad(t *testing.T) {
	w := run(t, setup{start: sec, callTime: 200 * ms, firstCall: 2 * sec, patience: sec, rate: steady(20), length: 120 * sec})
	if w.countAt(119*sec) < 4 || w.quantile(0.5, 60*sec) >= sec {
		t.Errorf("p50 is %s after %v", w.quantile(0.5, 60*sec), w.changes)
	}
}

func TestLongFirstCallsKeepTheirReplicas(t *testing.T) {
	w := run(t, setup{maxInflight: 1, start: sec, rate: steady(0), length: 130 * sec, each: once(func(w *world) {
		for range 8 {
			go w.call(context.Background(), w.tables[0], 120*sec)
		}
	})})
	if w.countAt(119*sec) != 8 {
		t.Error(w.changes)
	}
}

func TestOneStallDoesNotMakeABatchingServerScaleLater(t *testing.T) {
	w := run(t, setup{start: sec, callTime: 200 * ms, atOnce: 1000, sigma: 0.2, rate: between(50, 300, 150, 200), length: 200 * sec, each: func(w *world) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for i := range w.replicas[0].free {
			if w.elapsed() == 20*sec {
				w.replicas[0].free[i] = time.Now().Add(3 * sec)
			}
		}
	}})
	if w.countAt(199*sec) != 1 {
		t.Error(w.changes)
	}
}

func TestRouterThatIsNotHeardKeepsTheCount(t *testing.T) {
	var scalers autoscale.Scalers
	f := autoscale.Function{
		Scaling: function.Scaling{Type: function.Auto, Min: 1, Max: 9, Zero: true, ZeroAfter: time.Minute}, Count: function.Count{Replicas: 5}, Ready: 5,
	}
	for minute := range 10 {
		f.Loads = []model.Load{{}, {RouterUnreachable: minute < 9}}
		decisions, _ := scalers.Decide(time.Unix(int64(minute*60), 0), []autoscale.Function{f})
		if kept := decisions[0].Replicas == 5; kept != (minute < 9) {
			t.Errorf("minute %d: %+v", minute, decisions[0])
		}
	}
}

func TestIdleFunctionNeverGrows(t *testing.T) {
	w := run(t, setup{labels: "down.window=4s", maxInflight: 1, start: sec, callTime: 300 * ms, rate: between(0, 10, 1, 21), length: 90 * sec})
	if counts := w.counts[25*sec/autoscale.Tick:]; !slices.IsSortedFunc(counts, func(a, b int) int { return b - a }) {
		t.Error(w.changes)
	}
}

func TestCapacityFollowsABurstAndHoldsUnderIt(t *testing.T) {
	w := run(t, setup{labels: "type=capacity target=2 down.window=4s", atOnce: 99, start: sec, rate: steady(0), length: 60 * sec, each: func(w *world) {
		for range 10 {
			if w.elapsed() == 20*sec {
				go w.call(context.Background(), w.tables[0], 39*sec)
			}
		}
	}})
	if w.countAt(21*sec) != 6 || len(w.changesAfter(22*sec)) > 0 {
		t.Error(w.changes)
	}
}

func TestProbeThatShowsNothingIsGivenBack(t *testing.T) {
	w := run(t, setup{atOnce: 99, start: sec, rate: steady(0), length: 600 * sec, each: once(func(w *world) {
		go func() {
			for ; w.elapsed() < 590*sec; time.Sleep(sec / 15) {
				go w.call(context.Background(), w.tables[0], sec)
			}
		}()
	})})
	if w.most() > 2 || w.countAt(500*sec) != 1 || len(w.changes) > 2 {
		t.Error(w.changes)
	}
}

func TestTurningZeroOffBringsBackTheMinimum(t *testing.T) {
	w := run(t, setup{labels: "min=2 zero=true zero-duration=1s", rate: steady(0), length: 20 * sec, each: func(w *world) {
		w.scaling.Zero = w.elapsed() < 10*sec
	}})
	if w.countAt(9*sec) != 0 || w.countAt(11*sec) != 2 {
		t.Error(w.changes)
	}
}

func TestProfileAnswersABurstBeforeAnyCallHasEndedAndIsThenOutweighed(t *testing.T) {
	s := setup{labels: "max=40", maxInflight: 1, start: sec, callTime: 4 * sec, rate: between(0, 3, 5, 300), length: 10 * sec}
	blind := run(t, s)
	s.profile = function.Speed{Rate: 0.25, AtOnce: 1}
	if told := run(t, s); told.countAt(8*sec) < 8 || told.countAt(8*sec) <= blind.countAt(8*sec) {
		t.Errorf("with a profile %v, and without %v", told.changes, blind.changes)
	}
	for _, rate := range []float64{2, 200} {
		for _, maxInflight := range []int{0, 1} {
			w := run(t, setup{labels: "max=40", maxInflight: maxInflight, start: sec, callTime: 50 * ms, rate: steady(100), length: 150 * sec, profile: function.Speed{Rate: rate, AtOnce: 1}})
			if count := w.countAt(149 * sec); count < 6 || count > 9 {
				t.Errorf("a wrong profile of %v a second gives %v", rate, w.changes)
			}
		}
	}
}

func TestAwaitedFunctionIsWokenAndDoesNotFallIdle(t *testing.T) {
	scalers, now := &autoscale.Scalers{}, time.Unix(0, 0)
	f := autoscale.Function{Ref: ref, Scaling: function.Scaling{Type: function.Auto, Min: 2, Max: 2, Zero: true, ZeroAfter: sec}, Count: function.ByHand(0, now)}
	for _, awaited := range []bool{false, true, false} {
		for f.CallerActive = awaited; now.Second() != 5; now = now.Add(autoscale.Tick) {
			decisions, _ := scalers.Decide(now, []autoscale.Function{f})
			if f.Count, f.Ready = decisions[0].Count, decisions[0].Replicas; awaited && (f.Replicas != 2 || !f.Prewarmed) {
				t.Fatalf("while awaited it has %+v", f.Count)
			}
		}
		if now = now.Add(55 * sec); !awaited && f.Replicas != 0 {
			t.Fatalf("while idle it has %+v", f.Count)
		}
	}
}

func TestOwnCallEndsBeingAhead(t *testing.T) {
	w := run(t, setup{callTime: 10 * ms, rate: between(0, 5, 2, 3), length: 5 * sec, each: func(w *world) {
		if w.elapsed() == 0 {
			w.count.Prewarmed = true
		} else if w.elapsed() < 2*sec && !w.count.Prewarmed {
			t.Error("it ended with no call")
		}
	}})
	if w.count.Prewarmed {
		t.Error("it has not ended")
	}
}

func TestOnlyACallAfterAManualZeroUndoesIt(t *testing.T) {
	now, groups := time.Unix(100, 0), group.Resolve(nil, group.Calls{{Name: "caller", Namespace: "ns"}: {"f"}})
	for quiet, want := range map[time.Duration]bool{0: true, 100 * ms: true, 300 * ms: false} {
		functions := []autoscale.Function{{Ref: ref, Count: function.ByHand(0, now.Add(-200*ms))}}
		autoscale.MarkActiveCallers(now, functions, groups, func(function.Ref) []model.Load { return []model.Load{{Epoch: 1, Quiet: quiet}} })
		if functions[0].CallerActive != want {
			t.Errorf("%s after a call it is awaited: %t", quiet, !want)
		}
	}
}

func TestRoutersThatShareCallsMeasureTheTrueRate(t *testing.T) {
	for _, rate := range []float64{20, 200} {
		w := run(t, setup{routers: 2, linked: true, start: sec, callTime: 50 * ms, sigma: 0.15, rate: between(rate, 2*rate, 20, 30), labels: "max=40", length: 22 * sec})
		_, figure, _ := strings.Cut(w.count.Reason, "a replica serves ")
		if served, err := strconv.ParseFloat(figure, 64); err != nil || served < 18.5 || served > 21 {
			t.Errorf("a replica serves 20 calls a second, but at %v the reason is %q", rate, w.count.Reason)
		}
	}
}
