package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func temporal(request slice.Share, memory slice.Bytes, parkAfter time.Duration) *slice.Ask {
	return &slice.Ask{Request: request, Limit: slice.Whole, Partition: slice.Whole, Memory: memory * slice.GiB, Mode: slice.Temporal, ParkAfter: parkAfter}
}

func (w *world) of(name string) []model.Replica { return w.replicas[function.Ref{Name: name}] }

func (w *world) awake(name string) bool {
	return slices.ContainsFunc(w.of(name), func(r model.Replica) bool { return r.Phase == model.Ready && r.Parking.State == model.Awake })
}

// call makes calls wait for a function from now on, until it is awake. With busy set they never stop coming.
func (w *world) call(name string, busy bool) {
	if _, waits := w.waiting[name]; !waits {
		w.waiting[name] = w.clock
	}
	w.busy[name] = busy
}

// loads serves the waiting calls of a function that is awake.
func (w *world) loads(name string) []model.Load {
	if w.amnesia {
		return nil
	}
	since, waits := w.waiting[name]
	load := model.Load{Idle: map[string]time.Duration{}}
	switch {
	case w.awake(name) && (waits || w.busy[name]):
		delete(w.waiting, name)
		w.served[name]++
		w.usedAt[name], load.Inflight = w.clock, 1
	case waits:
		load.Waiting, load.OldestWait = 1, time.Duration(w.clock-since)*time.Second
	case w.busy[name]:
		w.waiting[name] = w.clock
	}
	load.Idle[""] = time.Duration(w.clock-w.usedAt[name]) * time.Second
	if load.Waiting == 0 {
		load.Quiet = load.Idle[""]
	}
	if load.Inflight > 0 {
		w.popularity[name] = w.popularity[name].WithCall()
	}
	w.popularity[name] = w.popularity[name].After(time.Second)
	if until := w.streamsUntil[name]; w.clock < until && len(w.of(name)) > 0 {
		load.Inflight, load.Idle[""], load.Quiet = 1, 0, 0
		load.LongestCall = time.Duration(w.clock-w.streamsSince[name]) * time.Second
	}
	if load.Waiting+load.Inflight > 0 || w.usedAt[name] > 0 {
		load.Epoch = 1
	}
	load.Popularity = w.popularity[name]
	return []model.Load{load}
}

func (w *world) run(t rapid.TB, steps int) {
	for range steps {
		w.step()
		w.checkBookings(t)
		w.advance(func() bool { return true })
	}
}

func (w *world) resize(name string, request slice.Share) {
	f := w.functions[name]
	f.Slice = new(*f.Slice)
	f.Slice.Request = request
	w.functions[name] = f
}

func TestEveryCallIsAnsweredWhateverParksAndResizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.SliceOfN(rapid.SampledFrom([]slice.Bytes{4, 8}), 1, 2).Draw(t, "gpus")...)
		name, request := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}), rapid.SampledFrom([]slice.Share{100, 300, 700})
		t.Repeat(map[string]func(*rapid.T){
			"deploy": func(t *rapid.T) {
				ask := temporal(request.Draw(t, "request"), rapid.SampledFrom([]slice.Bytes{1, 2, 3, 4}).Draw(t, "memory"), 9*time.Second)
				w.deploy(name.Draw(t, "name"), ask, rapid.IntRange(1, 2).Draw(t, "replicas"))
			},
			"resize": func(t *rapid.T) {
				if name := name.Draw(t, "name"); w.functions[name].Slice != nil {
					w.resize(name, request.Draw(t, "request"))
				}
			},
			"call":    func(t *rapid.T) { w.call(name.Draw(t, "name"), rapid.Bool().Draw(t, "busy")) },
			"advance": func(t *rapid.T) { w.advance(func() bool { return rapid.Bool().Draw(t, "moves") }) },
			"run":     func(t *rapid.T) { w.run(t, 5) },
			"":        func(t *rapid.T) { w.step(); w.checkBookings(t) },
		})
		clear(w.served)
		for name := range w.functions {
			w.call(name, w.busy[name])
		}
		w.run(t, 400)
		for name := range w.functions {
			if w.served[name] == 0 {
				t.Fatalf("%s is never served: %+v", name, w.status(name))
			}
		}
	})
}

func TestLeastRecentlyUsedIsParkedForANewReplicaAndTheRestOnceIdle(t *testing.T) {
	w := newWorld(4)
	w.deploy("a", temporal(100, 2, time.Minute), 1)
	w.deploy("b", temporal(100, 2, time.Minute), 1)
	w.run(t, 5)
	w.call("a", false)
	w.run(t, 5)
	w.deploy("c", temporal(100, 2, time.Minute), 1)
	if w.run(t, 8); !w.awake("a") || !w.awake("c") || w.status("b").Message() != "1 of 1 replicas ready, 1 parked in 2Gi of host memory; its next call wakes it, in about 500ms" {
		t.Errorf("%+v", w.plan.Statuses)
	}
	if w.run(t, 70); w.plan.Usage[0].Booked != (slice.Size{}) || w.plan.DependsOnTime {
		t.Errorf("%+v", w.plan)
	}
}

func TestBusyModelsTakeEqualTurnsAndALargeOneIsNotStarved(t *testing.T) {
	w := newWorld(4)
	for name, memory := range map[string]slice.Bytes{"a": 2, "b": 2, "c": 2, "large": 4} {
		w.deploy(name, temporal(100, memory, time.Minute), 1)
		w.call(name, true)
	}
	w.run(t, 1000)
	for name := range w.functions {
		if w.served[name] < 100 || w.starts != 4 {
			t.Errorf("after %d starts, they were served for %v seconds", w.starts, w.served)
		}
	}
}

func TestReplicaWithACallIsNotSavedAndGoesBackToWorkAtTheDrainLimit(t *testing.T) {
	w := newWorld(4)
	w.deploy("a", temporal(100, 3, time.Second), 1)
	w.run(t, 1)
	states := map[model.ParkState]int{}
	for range 100 {
		w.step()
		states[w.of("a")[0].Parking.State]++
	}
	if len(states) != 2 || states[model.Awake] == 0 || states[model.Draining] == 0 {
		t.Error(states)
	}
}

func TestRoomToWakeIsKeptFromReplicasThatNeverPark(t *testing.T) {
	w := newWorld(4)
	w.deploy("parks", temporal(100, 3, time.Second), 1)
	w.run(t, 9)
	w.deploy("stays", temporal(100, 1, 0), 2)
	if w.run(t, 5); w.status("stays").Ready != 1 || !strings.Contains(w.status("stays").Message(), "kept free for parked replicas") {
		t.Errorf("%+v", w.status("stays"))
	}
}

func TestReplicaThatKeepsCrashingMakesWayForAWake(t *testing.T) {
	w := newWorld(4)
	w.deploy("sound", temporal(100, 3, time.Second), 1)
	w.run(t, 9)
	w.deploy("crashing", temporal(100, 3, time.Second), 1)
	w.broken[w.functions["crashing"].Revision] = true
	w.run(t, 5)
	w.call("sound", false)
	w.run(t, 1)
	failing := w.plan.Failing[function.Ref{Name: "crashing"}]
	if w.run(t, 9); w.served["sound"] == 0 || failing != (fleet.Failure{Revision: w.functions["crashing"].Revision, Problem: "it crashed"}) {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestIdleReplicaStaysOnItsGPUWhereTheHostMemoryIsFull(t *testing.T) {
	w := newWorld(4, 4)
	w.gpus[0].ParkMemory, w.gpus[1].ParkMemory = 10*slice.GiB, 10*slice.GiB
	w.deploy("a", temporal(100, 3, time.Second), 5)
	if w.run(t, 40); w.status("a").Ready != 5 || w.status("a").Parked != 3 || w.starts != 5 {
		t.Errorf("%+v", w.status("a"))
	}
}

func TestWithoutTheCheckpointCallsNothingIsParkedAndTheStatusSaysSo(t *testing.T) {
	w := newWorld(4)
	w.gpus[0].NoGate = true
	w.deploy("a", temporal(100, 3, time.Second), 1)
	if w.run(t, 9); !w.awake("a") || !strings.Contains(w.status("a").Message(), "time shares are not enforced") {
		t.Errorf("%+v", w.status("a"))
	}
}

func TestTwoTradeSharesInPlaceAndOneThatOutgrowsItsGPUMoves(t *testing.T) {
	w := newWorld(16, 16)
	w.deploy("a", temporal(300, 1, 0), 1)
	w.deploy("b", temporal(700, 1, 0), 1)
	w.run(t, 3)
	where := func() string {
		a, b := w.of("a")[0].Booking, w.of("b")[0].Booking
		return fmt.Sprint(w.starts, " starts: ", a.Compute, " of ", a.GPUs.First(), ", ", b.Compute, " of ", b.GPUs.First())
	}
	w.resize("a", 700)
	w.resize("b", 300)
	w.step()
	if w.step(); where() != "2 starts: 0.30 of GPU-0, 0.70 of GPU-0" {
		t.Error("before the node has confirmed: ", where())
	}
	if w.run(t, 4); where() != "2 starts: 0.70 of GPU-0, 0.30 of GPU-0" {
		t.Error(where())
	}
	w.resize("b", 500)
	for range 5 {
		if w.run(t, 1); !w.awake("b") {
			t.Fatal("b has no replica while it moves")
		}
	}
	if where() != "3 starts: 0.70 of GPU-0, 0.50 of GPU-1" {
		t.Error(where())
	}
}

func TestModelsThatParkSpreadOverFreeGPUs(t *testing.T) {
	w := newWorld(4, 4)
	for _, name := range []string{"a", "b", "c"} {
		w.deploy(name, temporal(100, 3, time.Second), 1)
		w.run(t, 9)
	}
	w.gpus = newWorld(4, 4, 4).gpus
	for name := range w.functions {
		w.call(name, true)
	}
	w.run(t, 60)
	clear(w.served)
	if w.run(t, 100); w.served["a"]+w.served["b"]+w.served["c"] != 300 || w.starts != 4 {
		t.Errorf("after %d starts, they were served for %v seconds", w.starts, w.served)
	}
}

func TestWithNoAgentNothingIsParkedAndAParkedReplicaStartsElsewhere(t *testing.T) {
	w := newWorld(4, 4)
	w.deploy("parked", temporal(100, 1, time.Second), 1)
	w.deploy("awake", temporal(100, 1, 20*time.Second), 1)
	w.run(t, 9)
	w.gpus[0].NoAgent, w.gpus[0].Unavailable = true, "on a node with no running agent"
	w.call("parked", false)
	if w.run(t, 30); !w.awake("awake") || w.served["parked"] == 0 || w.of("parked")[0].Booking.GPUs.First() != "GPU-1" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestReplicaThatCannotBeParkedIsStoppedForAWake(t *testing.T) {
	w := newWorld(4)
	for _, name := range []string{"parked", "stubborn"} {
		w.deploy(name, temporal(100, 3, time.Hour), 1)
		w.run(t, 9)
	}
	w.of("stubborn")[0].Parking.Refusal = "the driver says no"
	created := w.of("parked")[0].Created
	w.call("parked", false)
	if w.run(t, 9); w.served["parked"] == 0 || !w.of("parked")[0].Created.Equal(created) {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestRoomOfAReplicaThatCannotBeParkedGoesToTheNewOneThatCallsWaitFor(t *testing.T) {
	w := newWorld(4)
	w.deploy("stubborn", temporal(100, 3, time.Hour), 1)
	w.run(t, 5)
	w.of("stubborn")[0].Parking.Refusal = "the driver says no"
	w.deploy("new", temporal(100, 3, time.Hour), 1)
	w.call("new", true)
	if w.run(t, 9); w.served["new"] == 0 || w.starts != 2 {
		t.Errorf("after %d starts: %+v", w.starts, w.plan.Statuses)
	}
}

func TestDrainIsCalledOffOnceNobodyWantsTheRoom(t *testing.T) {
	w := newWorld(4)
	for _, name := range []string{"a", "b"} {
		w.deploy(name, temporal(100, 3, time.Hour), 1)
		w.run(t, 9)
	}
	w.call("a", false)
	w.step()
	w.call("b", false)
	w.step()
	if w.step(); w.awake("b") {
		t.Fatal("it is not drained for the call that waits")
	}
	delete(w.waiting, "a")
	if w.step(); !w.awake("b") {
		t.Errorf("%+v", w.status("b"))
	}
}

func TestStatusTellsWhereAResizeChangesTheNextReplicasMemory(t *testing.T) {
	w := newWorld(16)
	w.deploy("a", temporal(500, 0, 0), 1)
	w.run(t, 3)
	w.resize("a", 250)
	if w.run(t, 3); w.of("a")[0].Booking.Memory != 8*slice.GiB || !strings.Contains(w.status("a").Message(), "from now on get 4Gi") {
		t.Errorf("%+v", w.status("a"))
	}
}

func TestReplicaThatItsNodeCannotReachIsStoppedInPlaceOfParking(t *testing.T) {
	const why = "it has another UID; run the provider as root"
	w := newWorld(4)
	w.deploy("a", temporal(100, 3, 5*time.Second), 1)
	w.run(t, 2)
	w.of("a")[0].Applied.Unenforced = why
	for range 30 {
		w.run(t, 1)
		if !w.awake("a") {
			t.Fatalf("it takes no calls: %+v", w.of("a"))
		}
	}
	if got := w.status("a").Message(); got != "1 of 1 replicas ready; time shares and parking are not enforced: "+why {
		t.Error(got)
	}

	w.deploy("b", temporal(100, 3, time.Second), 1)
	if w.run(t, 10); w.status("b").Ready != 1 || len(w.of("a")) > 0 {
		t.Errorf("a: %+v; b: %+v", w.status("a"), w.status("b"))
	}
}
