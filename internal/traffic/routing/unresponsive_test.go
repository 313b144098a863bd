package routing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/internal/traffic/routing"
)

// impatientCalls makes 40 calls one after another, and gives up each that goes to the hung replica. It counts those.
func (r *rig) impatientCalls(hung string, patience, pause time.Duration) (lost int) {
	for range 40 {
		if lease := r.lease(); lease.Name == hung {
			lost++
			time.Sleep(patience)
			lease.End(routing.Cancelled)
		} else {
			time.Sleep(50 * ms)
			lease.End(routing.Answered)
		}
		time.Sleep(pause)
	}
	return lost
}

func TestLoneCallerThatGivesUpLeavesAHungReplica(t *testing.T) {
	for _, c := range []struct {
		patience, pause time.Duration
		mostLost        int
	}{{time.Second, 0, 1}, {time.Second, time.Minute, 1}, {15 * ms, 0, 2}} {
		inRig(t, 0, "fast slow", func(r *rig) {
			r.calls(20, map[string]time.Duration{"fast": 10 * ms, "slow": 50 * ms})
			if lost := r.impatientCalls("fast", c.patience, c.pause); lost == 0 || lost > c.mostLost || r.stats("fast").Flag == routing.Healthy {
				r.Errorf("%+v: %d were lost, and the replica is %s", c, lost, r.stats("fast").Flag)
			}
			if got := r.calls(200, map[string]time.Duration{"fast": 10 * ms, "slow": 50 * ms}); got["fast"] < 100 || r.stats("fast").Flag != routing.Healthy {
				r.Errorf("%+v: once it has recovered: %v", c, got)
			}
		})
	}
}

func TestReplicaThatHangsFromItsStartIsLeftToo(t *testing.T) {
	for _, hung := range []string{"a", "b"} {
		inRig(t, 0, "a b", func(r *rig) {
			if lost := r.impatientCalls(hung, time.Second, 0); lost > 2 || r.stats(hung).Flag == routing.Healthy {
				r.Errorf("%d were lost, and %s is %s", lost, hung, r.stats(hung).Flag)
			}
		})
	}
}

func TestCallThatIsGivenUpEarlyOrBesideAnswersCountsForNothing(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		usual := map[string]time.Duration{"a": time.Second}
		r.calls(20, usual)
		early := r.lease()
		time.Sleep(time.Second)
		early.End(routing.Cancelled)
		afterEarly := r.stats("a").Flag

		long := r.lease()
		r.calls(60, usual)
		long.End(routing.Cancelled)
		if time.Sleep(time.Hour); afterEarly != routing.Healthy || r.stats("a").Flag != routing.Healthy || r.Load(ref).Stalled != nil {
			r.Errorf("%s, and then %s; stalled: %v", afterEarly, r.stats("a").Flag, r.Load(ref).Stalled)
		}
	})
}

func TestReplicaIsStalledOnceItHasSentNothingForItsCallTimeout(t *testing.T) {
	for outcome, waited := range map[routing.Outcome]time.Duration{routing.Cancelled: time.Second, routing.Silent: 5*time.Minute - time.Second} {
		inRig(t, 0, "a", func(r *rig) {
			stalled := func() bool { return slices.Contains(r.Load(ref).Stalled, "a") }
			r.calls(5, map[string]time.Duration{"a": 10 * ms})
			time.Sleep(time.Hour)
			lease := r.lease()
			time.Sleep(waited)
			lease.End(outcome)
			time.Sleep(5*time.Minute - waited - ms)
			before := stalled()
			time.Sleep(ms)
			after := stalled()
			if r.lease().End(routing.Rejected); before || !after || stalled() {
				r.Errorf("%s: before the timeout %t, after it %t, after an answer %t", outcome, before, after, stalled())
			}
		})
	}
}

func TestCallThatWasKeptAliveByPingsCountsForNothingButAPreambleDoesNotExcuseAHang(t *testing.T) {
	for pings, want := range map[int]routing.Flag{60: routing.Healthy, 1: routing.Suspect} {
		inRig(t, 0, "a", func(r *rig) {
			r.calls(20, map[string]time.Duration{"a": 10 * ms})
			lease := r.lease()
			for second := range 60 {
				if time.Sleep(time.Second); second < pings {
					lease.KeepAliveReceived()
				}
			}
			lease.End(routing.Cancelled)
			if time.Sleep(time.Hour); r.stats("a").Flag != want || (r.Load(ref).Stalled == nil) != (want == routing.Healthy) {
				r.Errorf("after %d pings it is %s; stalled: %v", pings, r.stats("a").Flag, r.Load(ref).Stalled)
			}
		})
	}
}

func TestCallAfterALongIdleTimeHasTheWholeTimeoutButSteadyCallsDoNotHideAHang(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		giveUpAfter := func(patience time.Duration) (stalled bool) {
			lease := r.lease()
			defer lease.End(routing.Cancelled)
			time.Sleep(patience)
			return r.Load(ref).Stalled != nil
		}
		giveUpAfter(10 * ms)
		time.Sleep(299 * time.Second)
		if afterIdle, atOnce := giveUpAfter(time.Minute), giveUpAfter(time.Second); afterIdle || !atOnce {
			r.Errorf("stalled during the call after the idle time: %t, and during the next: %t", afterIdle, atOnce)
		}
	})
}

func TestLoneCallerLeavesAHungReplicaThoughWholeRepliesVaryWidelyAndItsPromptIsCachedThere(t *testing.T) {
	for patience, mostLost := range map[time.Duration]int{2 * time.Second: 4, 25 * time.Second: 2} {
		inRig(t, 0, "a b", func(r *rig) {
			for i := range 60 {
				lease := r.lease()
				time.AfterFunc(time.Duration(1+i*7%20)*time.Second, func() { lease.End(routing.Answered) })
				time.Sleep(time.Second)
			}
			time.Sleep(time.Minute)
			hung, _ := r.ask(r.Table, turn(1, 3))
			lost := 0
			for range 40 {
				if lease := r.leaseWith(r.Table, turn(1, 3)); lease.Name == hung {
					lost++
					time.Sleep(patience)
					lease.End(routing.Cancelled)
				} else {
					time.Sleep(time.Second)
					lease.End(routing.Answered)
				}
			}
			if lost == 0 || lost > mostLost || r.stats(hung).Flag == routing.Healthy {
				r.Errorf("giving up after %s, %d were lost, and the replica is %s", patience, lost, r.stats(hung).Flag)
			}
		})
	}
}
