package routing_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

func TestReplicaCountsAsAnsweringSomeSecondsAfterItsFirstAnswer(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		after := func(wait time.Duration) []string {
			time.Sleep(wait)
			return r.Load(ref).Answering
		}
		r.calls(1, map[string]time.Duration{"a": -ms})
		failed := after(time.Minute)
		r.calls(1, map[string]time.Duration{"a": ms})
		if got := fmt.Sprint(failed, after(4*time.Second), after(time.Second)); got != "[] [] [a]" {
			r.Errorf("after a failure, and 4 and 5 s after an answer: %s", got)
		}
	})
}

// park marks the replicas as draining or parked, or as awake again.
func (r *rig) park(parked bool) {
	for i := range r.target.Endpoints {
		r.target.Endpoints[i].GivesWay = true
		r.target.Endpoints[i].Parked = parked
	}
	r.Set(ref, r.target)
}

func TestPopularityIsTheRateOfArrivalsWithoutRetries(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		for range 3600 {
			lease, err := r.lease().Retry(r.Context(), routing.Cancelled)
			if err != nil {
				r.Fatal(err)
			}
			lease.End(routing.Answered)
			time.Sleep(time.Second)
		}
		if got := r.Load(ref).Popularity; math.Abs(got.Long-1) > 0.02 || math.Abs(got.Short-1) > 0.02 {
			r.Errorf("at one call a second: %+v", got)
		}
		time.Sleep(5 * time.Minute)
		if got := r.Load(ref).Popularity; math.Abs(got.Long-0.6) > 0.02 || got.Short > 0.001 {
			r.Errorf("five minutes later: %+v", got)
		}
	})
}

func TestADrainingReplicaReportsItsCallsAndItsIdleTime(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		after := func(wait time.Duration) string {
			time.Sleep(wait)
			load := r.Load(ref)
			return fmt.Sprint(load.LongestCall, load.Idle)
		}
		first := r.lease()
		time.Sleep(time.Second)
		second := r.lease()
		r.park(true)
		both := after(2 * time.Second)
		first.End(routing.Answered)
		one := after(0)
		second.End(routing.Answered)
		if got := fmt.Sprint(both, ", ", one, ", ", after(5*time.Second)); got != "3s map[a:0s], 2s map[a:0s], 0s map[a:5s]" {
			r.Error(got)
		}
	})
}

func TestEveryCallThatFindsNoReplicaAwakeTellsTheBackEnd(t *testing.T) {
	inRig(t, 1, "a", func(r *rig) {
		wakes := func() bool {
			go func() { _, _ = r.Lease(r.Context(), ref) }() // The call only has to wait.
			synctest.Wait()
			select {
			case <-r.Wakes():
				return true
			default:
				return false
			}
		}
		r.lease()
		if wakes() {
			r.Error("a call that waits for a busy replica woke the back end")
		}
		for _, state := range []function.State{function.Stopped, function.Waiting, function.Starting} {
			r.set(state, "")
			if !wakes() {
				r.Errorf("a call to a function that is %s did not wake the back end", state)
			}
		}
	})
}

func TestACallToAStoppedFunctionWaitsForItsLoad(t *testing.T) {
	inRig(t, 0, "", func(r *rig) {
		r.set(function.Stopped, "")
		time.AfterFunc(6*time.Minute, func() { r.set(function.Ready, "a") })
		r.lease().End(routing.Answered)
	})
}

// The status may stay as it is for a while, for example until another provider has become the leader.
func TestACallWaitsForAFunctionThatWasFailingWhenItGaveWay(t *testing.T) {
	inRig(t, 0, "", func(r *rig) {
		r.target.Status = function.Status{
			State: function.Failing, Details: function.Details{WhyStopped: function.StoppedWhileFailing("other", "it crashed")},
		}
		r.Set(ref, r.target)
		time.AfterFunc(time.Minute, func() { r.set(function.Ready, "a") })
		r.lease().End(routing.Answered)
	})
}

func TestLoadCountsWaitsAndTokensByTheReplicasLevel(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		first, second := r.lease(), r.lease()
		time.Sleep(2 * time.Second)
		second.TokensReceived(1)
		second.AwaitNextChunk()
		time.Sleep(time.Second)
		second.TokensReceived(4)
		load := r.Load(ref)

		want := model.LevelTotals{Timed: 1, LogWait: math.Ln2, Overtook: 1, Tokens: 4, TokenSeconds: 1}
		want.LogWaitSquared = want.LogWait * want.LogWait
		if len(load.Levels) != 3 || load.Levels[0].Timed != 0 || load.Levels[model.Level(2)] != want {
			r.Errorf("the levels are %+v", load.Levels)
		}
		if len(load.Awaited) != 1 || load.Awaited[0].Timed != 1 || load.Awaited[0].LogWait != math.Log(3) {
			r.Errorf("the awaited calls are %+v", load.Awaited)
		}

		second.End(routing.Answered)
		first.End(routing.Cancelled)
		if after := r.Load(ref); len(after.Awaited) != 0 || after.Levels[0].Timed != 1 || load.Levels[0].Timed != 0 {
			r.Errorf("after a caller gave up, the levels are %+v, and the earlier report has %+v", after.Levels, load.Levels)
		}
	})
}
