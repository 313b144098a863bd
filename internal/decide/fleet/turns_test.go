package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// deployToStop deploys a function that scales to zero, and so is stopped when it gives way.
func (w *world) deployToStop(name string, ask *slice.Ask) {
	w.deploy(name, ask, 1)
	w.edit(name, func(f *fleet.Function) { f.GivesWay, f.WokenByCalls = true, true })
}

func (w *world) edit(name string, change func(*fleet.Function)) {
	f := w.functions[name]
	change(&f)
	w.functions[name] = f
}

// deployModels deploys functions that park or stop, and lets each prove itself and fall out of use.
func (w *world) deployModels(t rapid.TB, parks bool, gib slice.Bytes, names string) {
	for name := range strings.FieldsSeq(names) {
		if parks {
			w.deploy(name, temporal(100, gib, time.Hour), 1)
		} else {
			w.deployToStop(name, temporal(100, gib, 0))
		}
		w.run(t, 20)
	}
}

// serve makes one call, and gives the seconds until it was served.
func (w *world) serve(t rapid.TB, name string) (seconds int) {
	w.call(name, false)
	for before := w.served[name]; w.served[name] == before; seconds++ {
		if seconds == 300 {
			t.Fatalf("%s is never served: %s", name, w.status(name).Message())
		}
		w.run(t, 1)
	}
	return seconds
}

func (w *world) stream(name string, seconds int64) {
	w.streamsSince[name], w.streamsUntil[name] = w.clock, w.clock+seconds
}

func forBothWays(t *testing.T, test func(t *testing.T, parks bool)) {
	t.Run("parking", func(t *testing.T) { test(t, true) })
	t.Run("stopping", func(t *testing.T) { test(t, false) })
}

func TestIdleModelIsStoppedForACalledOneAndStaysSo(t *testing.T) {
	w := newWorld(16)
	w.deployModels(t, false, 10, "a b")
	if seconds := w.serve(t, "a"); seconds > 3 {
		t.Errorf("the call waited %d steps", seconds)
	}
	w.run(t, 100)
	const want = "0 of 1 replicas ready; stopped to make room for a; its next call loads it, in about 1s"
	if b := w.status("b"); b.State != function.Stopped || b.Message() != want || w.starts != 3 {
		t.Errorf("after %d starts, b is %s: %s", w.starts, b.State, b.Message())
	}
	delete(w.functions, "a")
	if w.run(t, 20); w.starts != 3 || w.plan.DependsOnTime || w.plan.StepAgainIn != 0 {
		t.Errorf("with nobody calling: %+v", w.plan)
	}
}

func TestLeastValuableParkedModelIsStoppedWhereHostMemoryIsShort(t *testing.T) {
	w := newWorld(4)
	w.gpus[0].ParkMemory = 10 * slice.GiB
	w.deployModels(t, true, 3, "once often rarely last")
	for _, name := range strings.Fields("often often rarely rarely once last last often") {
		w.serve(t, name)
	}
	if !w.awake("often") || w.status("rarely").Place != function.PlaceParked {
		t.Errorf("%+v", w.plan.Statuses)
	}
	w.expectStatus(t, "once", "stopped", "--park-memory")

	w.deploy("rarely", temporal(100, 3, time.Hour), 1)
	if w.run(t, 30); w.status("rarely").ReadyRevision != w.functions["rarely"].Revision {
		t.Errorf("its update never ends: %s", w.status("rarely").Message())
	}
}

func TestParkedModelsAreStoppedWhenTheBudgetShrinks(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, true, 3, "a b c")
	w.gpus[0].NoParkMemory = true
	if w.run(t, 10); len(w.of("a"))+len(w.of("b")) > 0 || !w.awake("c") || w.starts != 3 {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestLoadsThatNobodyAskedForLeaveAModelInUseAlone(t *testing.T) {
	forBothWays(t, func(t *testing.T, parks bool) {
		w := newWorld(4)
		w.deployModels(t, parks, 3, "busy")
		w.serve(t, "busy")
		w.serve(t, "busy")
		for _, name := range []string{"x", "y", "z"} {
			w.deployToStop(name, temporal(100, 3, 0))
		}
		for range 20 {
			if w.run(t, 3); w.serve(t, "busy") > 1 {
				t.Fatal("a call of the model in use waited")
			}
		}
		w.expectStatus(t, "x", "not loaded yet", "in use by other models", "its next call loads it")

		// Once the room is out of use, each proves itself.
		w.run(t, 60)
		for _, name := range []string{"x", "y", "z"} {
			if w.status(name).ReadyRevision == "" {
				t.Errorf("%s: %s", name, w.status(name).Message())
			}
		}
	})
}

func TestModelsInUseComeBackFirstAfterARestart(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, true, 3, "a b busy c")
	w.serve(t, "busy")
	clear(w.replicas)
	w.amnesia = true
	for range 10 {
		if w.run(t, 1); !w.awake("busy") {
			t.Fatalf("%+v", w.replicas)
		}
	}
	if w.run(t, 60); w.status("a").Ready+w.status("b").Ready+w.status("c").Ready != 3 {
		t.Errorf("later: %+v", w.plan.Statuses)
	}
}

func TestCallStopsALoadThatNobodyWaitsFor(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, true, 3, "called")
	w.deploy("slow", temporal(100, 3, time.Hour), 1)
	for len(w.of("slow")) == 0 {
		w.advance(func() bool { return true })
		w.step()
	}
	w.call("called", false)
	if w.step(); len(w.plan.Stop) != 1 || w.plan.Stop[0].Function.Name != "slow" {
		t.Errorf("%+v", w.plan)
	}
	if w.run(t, 40); w.served["called"] != 1 || w.status("slow").ReadyRevision == "" {
		t.Errorf("later: %+v", w.plan.Statuses)
	}
}

func TestCallTakesTheRoomOfTheStreamThatEndsFirst(t *testing.T) {
	forBothWays(t, func(t *testing.T, parks bool) {
		for _, lengths := range [][2]int64{{25, 4}, {4, 25}} {
			w := newWorld(8)
			w.deployModels(t, parks, 4, "c a b")
			w.stream("a", lengths[0])
			w.stream("b", lengths[1])
			w.run(t, 2)
			w.call("c", false)
			long := map[bool]string{true: "a", false: "b"}[lengths[0] == 25]
			for range 8 {
				if w.run(t, 1); !w.awake(long) {
					t.Fatalf("new calls to %s are held back", long)
				}
			}
			if w.served["c"] != 1 {
				t.Errorf("c: %s", w.status("c").Message())
			}
		}
	})
}

func TestDrainMovesToAReplicaThatFallsIdle(t *testing.T) {
	w := newWorld(8)
	w.deployModels(t, true, 4, "c a b")
	w.stream("a", 200)
	w.stream("b", 200)
	w.call("c", false)
	w.run(t, 35)
	drained, other := "a", "b"
	if w.awake("a") {
		drained, other = "b", "a"
	}
	if w.awake(drained) || !w.awake(other) {
		t.Fatalf("%+v", w.replicas)
	}
	w.stream(other, 0)
	if w.run(t, 6); w.allAwake(drained+" c") != drained+"c" {
		t.Errorf("%+v", w.replicas)
	}
}

func TestStreamIsCutOnlyAtTheDrainLimit(t *testing.T) {
	forBothWays(t, func(t *testing.T, parks bool) {
		w := newWorld(4)
		w.deployModels(t, parks, 3, "c a")
		w.stream("a", 1000)
		if seconds := w.serve(t, "c"); seconds < 30 || seconds > 70 {
			t.Errorf("with a drain limit of 30 s, the call waited %d s", seconds)
		}
	})
}

func TestCallGoesToAnotherGPUOnlyIfThatIsSooner(t *testing.T) {
	for load, want := range map[time.Duration]string{time.Second: "GPU-1", time.Minute: "GPU-0"} {
		w := newWorld(4, 4)
		w.deployModels(t, true, 3, "c idle a")
		w.serve(t, "idle")
		if w.of("c")[0].Booking.GPUs.First() != "GPU-0" || w.allAwake("a c idle") != "aidle" {
			t.Fatalf("%+v", w.replicas)
		}
		w.of("c")[0].StartTook = load
		w.stream("a", 12)
		w.run(t, 2)
		w.serve(t, "c")
		if w.run(t, 5); len(w.of("c")) != 1 || w.of("c")[0].Booking.GPUs.First() != want {
			t.Errorf("with a load of %s: %+v", load, w.of("c"))
		}
	}
}

func TestOnlyACallThatStillWaitsCounts(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "a b")
	w.scale("a", 0)
	w.scale("b", 0)
	w.deploy("pinned", temporal(100, 3, 0), 1)
	w.run(t, 5)
	w.scale("a", 1)
	w.call("a", false)
	w.run(t, 5)
	w.expectStatus(t, "a", "too little memory", "pinned is pinned there", "com.openfaas.scale.zero: true")
	if w.status("a").State != function.Waiting {
		t.Errorf("calls would wait for %+v", w.status("a"))
	}
	delete(w.waiting, "a")
	delete(w.functions, "pinned")
	if w.run(t, 20); len(w.of("a")) > 0 || w.status("a").State != function.Stopped {
		t.Errorf("%+v", w.status("a"))
	}
}

func TestScalingByHandCountsAsOneCall(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "a b")
	w.serve(t, "b")
	w.edit("a", func(f *fleet.Function) { f.ScaledAt = time.Unix(w.clock, 0) })
	if w.run(t, 3); !w.awake("a") {
		t.Fatal(w.status("a").Message())
	}
	w.serve(t, "b")
	if w.run(t, 60); !w.awake("b") {
		t.Error("it asked for its room a second time")
	}
}

func TestWhomToUnloadWeighsCallsLoadTimeAndSize(t *testing.T) {
	for _, c := range []struct {
		rate [2]float64
		load [2]time.Duration
		size [2]slice.Bytes
	}{
		{[2]float64{1, 3}, [2]time.Duration{1, 1}, [2]slice.Bytes{4, 4}},
		{[2]float64{2, 1}, [2]time.Duration{1, 9}, [2]slice.Bytes{4, 4}},
		{[2]float64{3, 2}, [2]time.Duration{1, 1}, [2]slice.Bytes{6, 2}},
	} {
		w := newWorld(8)
		w.deployModels(t, false, 2, "new")
		w.scale("new", 0)
		for i, name := range []string{"goes", "stays"} {
			w.deployModels(t, false, c.size[i], name)
			w.popularity[name], w.of(name)[0].StartTook = model.Popularity{Long: c.rate[i]}, c.load[i]*time.Second
		}
		w.serve(t, "goes") // The least recently used would be the other.
		w.scale("new", 1)
		if w.serve(t, "new"); w.allAwake("goes stays") != "stays" {
			t.Errorf("%+v: %q is left", c, w.allAwake("goes stays"))
		}
	}
}

func TestModelsOfTheTwoModesTakeTurns(t *testing.T) {
	w := newWorld(16)
	w.deployModels(t, true, 2, "t1 t2")
	w.deployToStop("spatial", share(100))
	for _, name := range strings.Fields("spatial t1 spatial t2 t1") {
		w.serve(t, name)
	}
	w.serve(t, "spatial")
	w.expectStatus(t, "t1", "stopped to make room for spatial, as a parked replica keeps its sharing mode")
}

func TestResidualOfAParkedServerStaysBooked(t *testing.T) {
	w := newWorld(8)
	ask := temporal(100, 6, time.Second)
	ask.ParkPath, ask.WakePath = "/sleep", "/wake_up"
	w.deploy("sleeper", ask, 1)
	w.run(t, 1)
	w.of("sleeper")[0].Applied.Residual = slice.GiB
	if w.run(t, 30); w.plan.Usage[0].Booked.Memory != slice.GiB || w.plan.Usage[0].ParkedMemory != 6*slice.GiB {
		t.Fatalf("%+v", w.plan.Usage)
	}
	if w.deployModels(t, false, 7, "fits"); len(w.of("sleeper")) != 1 || !w.awake("fits") {
		t.Fatalf("%+v", w.plan.Statuses)
	}
	if w.deployModels(t, false, 8, "whole"); len(w.of("sleeper")) != 0 || !w.awake("whole") {
		t.Errorf("%+v", w.plan.Statuses)
	}
	w.expectStatus(t, "sleeper", "stopped to make room for whole, as a parked server still holds GPU memory")
}

func TestFailedParkPathIsNotTriedAgainForAWhile(t *testing.T) {
	w := newWorld(8)
	ask := temporal(100, 6, time.Second)
	ask.ParkPath, ask.WakePath = "/sleep", "/wake_up"
	w.deploy("f", ask, 1)
	w.run(t, 1)
	w.of("f")[0].Applied.Refusal = "it answered 500"
	if w.run(t, 20); len(w.of("f")) > 0 {
		t.Fatalf("%+v", w.of("f"))
	}
	w.expectStatus(t, "f", "its park or wake path failed", "it answered 500")
	w.serve(t, "f")
	if w.run(t, 30); !w.awake("f") {
		t.Fatal(w.status("f").Message())
	}
	w.clock += 600
	if w.run(t, 10); w.status("f").Place != function.PlaceParked {
		t.Error(w.status("f").Message())
	}
}

func TestServerThatHasParkedItselfKeepsItsHostMemory(t *testing.T) {
	w := newWorld(8)
	w.gpus[0].ParkMemory = 4 * slice.GiB
	ask := temporal(100, 4, 3*time.Second)
	ask.ParkPath, ask.WakePath = "/sleep", "/wake_up"
	w.deploy("first", ask, 1)
	w.run(t, 20)
	w.call("first", true)
	w.run(t, 5)
	w.deploy("second", ask, 1)
	if w.run(t, 20); !w.awake("second") {
		t.Fatal(w.status("second").Message())
	}
	w.expectStatus(t, "first", "keeping 4Gi of host memory")
	w.expectStatus(t, "second", "an idle replica stays on its GPU", "--park-memory")
	if kept := w.plan.Usage[0].ParkedMemory; kept != 4*slice.GiB {
		t.Errorf("%s of host memory is reported", kept)
	}
	w.busy["first"] = false
	if w.run(t, 20); w.status("first").Place != function.PlaceParked {
		t.Error(w.status("first").Message())
	}

	// Once the budget is gone, a new process serves the calls.
	w.call("first", true)
	w.run(t, 5)
	w.gpus[0].ParkMemory, w.gpus[0].NoParkMemory = 0, true
	if w.run(t, 10); !w.awake("first") || w.of("first")[0].UsesHostMemory() {
		t.Errorf("%+v", w.of("first"))
	}
}

func TestCrashingModelKeepsNobodyOffTheGPU(t *testing.T) {
	w := newWorld(4)
	w.deployModels(t, false, 3, "sound")
	w.deployToStop("crashing", temporal(100, 3, 0))
	w.broken[w.functions["crashing"].Revision] = true
	w.run(t, 10)
	if seconds := w.serve(t, "sound"); seconds > 3 {
		t.Errorf("the call waited %d steps", seconds)
	}
	if w.run(t, 60); !w.awake("sound") || w.status("crashing").State != function.Failing {
		t.Errorf("%+v", w.plan.Statuses)
	}
	w.expectStatus(t, "crashing", "while it was failing: it crashed")
	status := w.status("crashing")
	if described := function.Describe(types.FunctionDeployment{}, time.Time{}, status, 0); described.Replicas != 0 || !status.LoadsOnCall() {
		t.Errorf("a gateway sees %d replicas of %+v, so it would never ask for one", described.Replicas, status)
	}
	clear(w.broken)
	if seconds := w.serve(t, "crashing"); seconds > 3 {
		t.Errorf("the call to the mended model waited %d steps", seconds)
	}
}

func TestEveryModelIsServedAndNothingIsOverbooked(t *testing.T) {
	t.Run("slices", func(t *testing.T) {
		checkEveryModelIsServed(t, []int{0}, func(t *rapid.T) *world {
			return newWorld(rapid.SliceOfN(rapid.SampledFrom([]slice.Bytes{4, 8}), 1, 2).Draw(t, "gpus")...)
		})
	})
	t.Run("slices and whole GPUs", func(t *testing.T) { checkEveryModelIsServed(t, []int{0, 0, 1, 2, 4}, drawNodes) })
}

// checkEveryModelIsServed deploys models that take one of those numbers of whole GPUs, where 0 stands for a slice.
func checkEveryModelIsServed(t *testing.T, counts []int, drawWorld func(*rapid.T) *world) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		budget := rapid.SampledFrom([]slice.Bytes{0, 1, 4, 7}).Draw(t, "budget") * slice.GiB
		for i := range w.gpus {
			w.gpus[i].ParkMemory = budget
		}
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
		t.Repeat(map[string]func(*rapid.T){
			"deploy": func(t *rapid.T) {
				name, ask := name.Draw(t, "name"), temporal(300, rapid.SampledFrom([]slice.Bytes{1, 2, 3, 4}).Draw(t, "memory"), 0)
				switch rapid.IntRange(0, 3).Draw(t, "kind") {
				case 1:
					ask.Mode = slice.Spatial
				case 2:
					ask.ParkAfter = 9 * time.Second
				case 3:
					ask.Mode, ask.ParkAfter, ask.ParkPath, ask.WakePath = slice.Spatial, time.Hour, "/sleep", "/wake_up"
				}
				if count := rapid.SampledFrom(counts).Draw(t, "count"); count > 0 {
					whole := wholeGPUs(count)
					whole.Memory = ask.Memory
					if ask.ParkPath != "" {
						whole.ParkAfter, whole.ParkPath, whole.WakePath = ask.ParkAfter, ask.ParkPath, ask.WakePath
					}
					ask = whole
				}
				w.deployToStop(name, ask)
				w.edit(name, func(f *fleet.Function) {
					f.Replicas = rapid.IntRange(1, 2).Draw(t, "replicas")
					f.Extra = rapid.IntRange(0, f.Replicas-1).Draw(t, "extra")
				})
			},
			"residual": func(t *rapid.T) {
				for i, r := range w.of(name.Draw(t, "name")) {
					if r.Booking.ParksByPath {
						w.of(strings.Split(r.Name, "-")[0])[i].Applied.Residual = 512 * slice.MiB
					}
				}
			},
			"call":    func(t *rapid.T) { w.call(name.Draw(t, "name"), rapid.Bool().Draw(t, "busy")) },
			"stream":  func(t *rapid.T) { w.stream(name.Draw(t, "name"), rapid.Int64Range(1, 20).Draw(t, "seconds")) },
			"delete":  func(t *rapid.T) { delete(w.functions, name.Draw(t, "name")) },
			"advance": func(t *rapid.T) { w.advance(func() bool { return rapid.Bool().Draw(t, "moves") }) },
			"run":     func(t *rapid.T) { w.run(t, 5) },
			"":        func(t *rapid.T) { w.step(); w.checkBookings(t) },
		})
		clear(w.served)
		for name := range w.functions {
			w.call(name, w.busy[name])
		}
		w.run(t, 200)
		for name := range w.functions {
			if w.served[name] == 0 {
				t.Fatalf("%s is never served: %s", name, w.status(name).Message())
			}
		}

		// Without calls, every version proves itself, and then nothing moves.
		clear(w.busy)
		w.run(t, 200)
		before := fmt.Sprint(w.starts, w.plan.Usage)
		if w.run(t, 30); fmt.Sprint(w.starts, w.plan.Usage) != before {
			t.Fatalf("it never settles: %+v", w.plan.Statuses)
		}
		for name, f := range w.functions {
			// An update cannot end while the function's own new replica is awake in the room that the next one needs.
			status := w.status(name)
			inItsOwnWay := status.Ready > status.Counts.Older && f.Replicas*f.Slice.GPUs() > len(w.gpus) && f.Slice.Count > 1
			if status.ReadyRevision != f.Revision && status.Residency.Why == "" && !inItsOwnWay {
				t.Fatalf("%s never proves itself: %s", name, status.Message())
			}
		}
	})
}

func TestPreviousVersionThatGaveWayStaysUnloadedWhileItsUpdateFitsNowhere(t *testing.T) {
	w := newWorld(16)
	w.deploy("pinned", temporal(100, 8, 0), 1)
	w.deployModels(t, false, 6, "a b")
	w.deployToStop("a", temporal(100, 12, 0))
	w.deployToStop("b", temporal(100, 12, 0))
	for _, name := range []string{"a", "b"} {
		w.run(t, 40)
		w.runUndisturbed(t, 40)
		w.expectStatus(t, name, "needs 0.10 of a GPU and 12Gi")
		w.serve(t, name)
	}
	delete(w.functions, "pinned")
	if w.run(t, 60); w.status("a").ReadyRevision != w.functions["a"].Revision {
		t.Errorf("once there is room: %s", w.status("a").Message())
	}
}
