package routing_test

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// setPaths makes /metrics passive, and gives the router the park path of just one revision.
func (r *rig) setPaths(revision, parkPath string) {
	paths, err := function.ReadPaths(map[string]string{function.KeyPassivePaths: "/metrics", slice.KeyParkPath: parkPath})
	if err != nil {
		r.Fatal(err)
	}
	r.target.PassivePaths = paths.Passive
	r.target.HiddenPaths = map[string][]function.HiddenPath{revision: paths.Hidden}
	r.Set(ref, r.target)
}

func (r *rig) leaseFor(target string) *routing.Lease {
	r.Helper()
	lease, err := r.LeaseFor(r.Context(), ref, target)
	if err != nil {
		r.Fatal(err)
	}
	return lease
}

// refusedAtOnce makes a call that must be refused without a wait, and without a word to the back end.
func (r *rig) refusedAtOnce(target string, status int, text string) {
	r.Helper()
	start := time.Now()
	_, err := r.LeaseFor(r.Context(), ref, target)
	_, atZero := errors.AsType[routing.AtZeroError](err)
	if refusal.Status(err) != status || !strings.Contains(err.Error(), text) || atZero || time.Since(start) > 0 || len(r.Wakes()) > 0 {
		r.Errorf("%s gave %d, %v after %s, with %d wakes", target, refusal.Status(err), err, time.Since(start), len(r.Wakes()))
	}
}

func TestPassiveCallLeavesNoTraceEvenOnAFullReplica(t *testing.T) {
	// observe describes a function whose one replica is called, full for a while, and then idle.
	observe := func(scraped bool) (seen []any) {
		inRig(t, 1, "a", func(r *rig) {
			r.setPaths("v1", "/sleep")
			r.park(false)
			look := func() {
				load := r.Load(ref)
				load.Epoch = min(load.Epoch, 1)
				seen = append(seen, load, r.Stats())
			}
			pause := func() {
				if scraped {
					lease := r.leaseFor("/metrics")
					lease.ChunkReceived()
					defer lease.End(routing.Failed)
				}
				time.Sleep(time.Second)
				look()
			}
			pause()
			busy := r.lease()
			pause()
			busy.End(routing.Answered)
			pause()
			look()
		})
		return seen
	}
	if with, without := observe(true), observe(false); !reflect.DeepEqual(with, without) {
		t.Errorf("with scrapes:\n%+v\nwithout:\n%+v", with, without)
	}
}

func TestPassiveAndHiddenCallsWakeNothing(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.setPaths("v1", "/sleep")
		check := func(why string) {
			r.refusedAtOnce("/metrics?a=b", http.StatusServiceUnavailable, why)
			r.refusedAtOnce("/metrics/../sleep", http.StatusForbidden, slice.KeyParkPath)
		}
		r.park(true)
		check("parked")
		for state, why := range map[function.State]string{
			function.Stopped: "stopped", function.ScaledToZero: "scaled to 0", function.Starting: "starting", function.Waiting: "no room",
		} {
			r.set(state, "")
			check(why)
		}
		if len(r.Loads()) > 0 {
			r.Errorf("the loads are %+v", r.Loads())
		}
	})
}

func TestPassiveCallTriesAFewReplicasInOrder(t *testing.T) {
	inRig(t, 0, "d c b a", func(r *rig) {
		r.setPaths("v1", "/sleep")
		tried := ""
		lease, err := r.LeaseFor(r.Context(), ref, "/metrics")
		for ; err == nil; lease, err = lease.Retry(r.Context(), routing.Unreachable) {
			tried += lease.Name
		}
		r.set(function.Ready, "")
		if tried != "abc" || refusal.Status(err) != http.StatusServiceUnavailable || len(r.Stats()[0].Replicas) > 0 {
			r.Errorf("it tried %s, got %v, and left %+v", tried, err, r.Stats())
		}
	})
}

func TestPassiveCallHoldsUpADrainUntilItIsEvictedAndEnded(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.setPaths("v1", "/sleep")
		lease := r.leaseFor("/metrics")
		r.park(true)
		time.Sleep(500 * ms)
		r.park(false)
		time.Sleep(time.Minute)
		if lease.Eviction().Err() != nil {
			r.Fatal("it was evicted by a drain that was called off")
		}
		r.park(true)
		start := time.Now()
		<-lease.Eviction().Done()
		if time.Since(start) != time.Second || !r.InUse(ref, "a") {
			r.Errorf("evicted after %s, in use: %t", time.Since(start), r.InUse(ref, "a"))
		}
		lease.End(routing.Cancelled)
		lease.End(routing.Cancelled)
		if r.InUse(ref, "a") {
			r.Error("the replica is still in use")
		}
	})
}

func TestAnOlderVersionsPathsStayHiddenWhileItHasAReplica(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		r.target.Endpoints[0].Revision = "v1"
		r.setPaths("v1", "/old")
		r.setPaths("v2", "/new")
		r.refusedAtOnce("/old", http.StatusForbidden, slice.KeyParkPath)
		r.refusedAtOnce("/new", http.StatusForbidden, slice.KeyParkPath)
		r.set(function.Ready, "b")
		r.leaseFor("/old")
	})
}

func TestPathMustBeAllowedByEveryVersionThatHasAReplica(t *testing.T) {
	inRig(t, 0, "a", func(r *rig) {
		allow := func(revision, list string) {
			paths, _ := function.ReadPaths(map[string]string{function.KeyAllowedPaths: list})
			r.target.HiddenPaths = map[string][]function.HiddenPath{revision: paths.Hidden}
			r.Set(ref, r.target)
		}
		r.target.Endpoints[0].Revision = "v1"
		allow("v1", "/both, /old")
		allow("v2", "/both, /new")
		r.leaseFor("/both").End(routing.Cancelled)
		r.refusedAtOnce("/old", http.StatusForbidden, function.KeyAllowedPaths)
		r.refusedAtOnce("/new", http.StatusForbidden, "older version")
		r.refusedAtOnce("", http.StatusForbidden, "use LeaseFor")
		r.set(function.Ready, "b")
		r.leaseFor("/new")
	})
}

func TestWaitingCallIsRefusedOnceAnUpdateHidesItsPath(t *testing.T) {
	inRig(t, 0, "", func(r *rig) {
		r.set(function.Starting, "")
		var err error
		go func() { _, err = r.LeaseFor(r.Context(), ref, "/sleep") }()
		synctest.Wait()
		r.setPaths("v2", "/sleep")
		r.set(function.Ready, "a")
		synctest.Wait()
		if refusal.Status(err) != http.StatusForbidden {
			r.Errorf("it got %v", err)
		}
	})
}
