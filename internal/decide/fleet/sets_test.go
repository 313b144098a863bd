package fleet_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func wholeGPUs(count int) *slice.Ask {
	ask, _ := slice.Parse(map[string]string{slice.KeyCount: strconv.Itoa(count)})
	return ask
}

func parksByPath(ask *slice.Ask) *slice.Ask {
	ask.ParkAfter, ask.ParkPath, ask.WakePath = time.Hour, "/sleep", "/wake_up"
	return ask
}

// onNodes makes a world whose nodes have those numbers of GPUs of 16Gi.
func onNodes(counts ...int) *world {
	w := newWorld()
	for node, count := range counts {
		for range count {
			w.gpus = append(w.gpus, model.GPU{UUID: fmt.Sprint("GPU-", len(w.gpus)), Node: fmt.Sprint("n", node), Memory: 16 * slice.GiB})
		}
	}
	return w
}

// drawNodes makes a world in which a replica on four GPUs can run.
func drawNodes(t *rapid.T) *world {
	return onNodes(rapid.SampledFrom([][]int{{4}, {5}, {4, 2}, {1, 4}, {4, 4}}).Draw(t, "nodes")...)
}

func drawSliceOrGPUs(t *rapid.T) *slice.Ask {
	count := rapid.SampledFrom([]int{0, 0, 0, 1, 2, 2, 4}).Draw(t, "count")
	switch {
	case count > 0:
		ask := wholeGPUs(count)
		ask.Memory = rapid.SampledFrom([]slice.Bytes{0, 8}).Draw(t, "memory") * slice.GiB
		return ask
	case rapid.IntRange(0, 3).Draw(t, "guaranteed") == 0:
		return temporal(0, 2, 0)
	}
	return drawAsk(t)
}

func (w *world) gpu(uuid string) model.GPU {
	if i := slices.IndexFunc(w.gpus, func(gpu model.GPU) bool { return gpu.UUID == uuid }); i >= 0 {
		return w.gpus[i]
	}
	return model.GPU{}
}

// checkSets checks that each replica has all the GPUs that it asks for, and that one with several has them to itself, on one node.
func (w *world) checkSets(t rapid.TB) {
	awake := map[string]int{}
	var wide []model.Replica
	for _, replicas := range w.replicas {
		for _, r := range replicas {
			if r.Booking == nil {
				continue
			}
			if want := w.gpusOf[r.Revision]; want > 0 && len(r.Booking.GPUs) != want {
				t.Fatalf("%s asks for %d GPUs and has %v", r.Name, want, r.Booking.GPUs)
			}
			if r.Parking.State == model.Parked {
				continue
			}
			for _, uuid := range r.Booking.GPUs {
				awake[uuid]++
			}
			if len(r.Booking.GPUs) > 1 {
				wide = append(wide, r)
			}
		}
	}
	for _, r := range wide {
		for _, uuid := range r.Booking.GPUs {
			if awake[uuid] > 1 || w.gpu(uuid).Node != w.gpu(r.Booking.GPUs.First()).Node {
				t.Fatalf("%s is on %v, and %s has %d awake replicas", r.Name, r.Booking.GPUs, uuid, awake[uuid])
			}
		}
	}
}

// deployOn deploys a function and has its replica start on one GPU, as if the others had been full then.
func (w *world) deployOn(t rapid.TB, gpu int, name string, ask *slice.Ask) {
	anywhere := *ask
	ask.UUID = w.gpus[gpu].UUID
	w.deploy(name, ask, 1)
	w.run(t, 3)
	w.edit(name, func(f *fleet.Function) { f.Slice = &anywhere })
}

// where gives the numbers of the GPUs of each of a function's replicas, such as "0,1 2,3".
func (w *world) where(name string) string {
	var places []string
	for _, r := range w.of(name) {
		places = append(places, strings.ReplaceAll(r.Booking.GPUs.String(), "GPU-", ""))
	}
	return strings.Join(places, " ")
}

// runUndisturbed runs some steps in which no replica may start, stop or park.
func (w *world) runUndisturbed(t rapid.TB, steps int) {
	t.Helper()
	for range steps {
		if w.run(t, 1); len(w.plan.Start)+len(w.plan.Stop)+len(w.plan.Change) > 0 {
			t.Fatalf("it starts %+v, stops %+v and changes %+v", w.plan.Start, w.plan.Stop, w.plan.Change)
		}
	}
}

func TestReplicaThatWaitsForSeveralGPUsHoldsNoneAndSaysWhy(t *testing.T) {
	w := onNodes(4)
	w.deploy("old", wholeGPUs(1), 1)
	w.deploy("big", wholeGPUs(4), 1)
	w.deploy("pair", wholeGPUs(2), 1)
	if w.run(t, 5); w.where("big") != "" || !w.awake("pair") || w.status("big").State != function.Waiting {
		t.Fatalf("%+v", w.plan.Statuses)
	}
	w.expectStatus(t, "big", "needs 4 whole GPUs of one model on one node, and finds at most 1; of 4 GPUs, 3 are in use",
		"old, pair are pinned there")

	// Now only a function that has overtaken big is in its way, so no other may follow.
	delete(w.functions, "old")
	w.run(t, 3)
	w.deploy("late", share(250), 1)
	w.call("late", false)
	w.deployToStop("guest", share(250))
	if w.run(t, 5); w.where("late") != "" || !w.awake("guest") {
		t.Fatalf("%+v", w.plan.Statuses)
	}
	w.expectStatus(t, "late", "2 are kept for big, which has waited longer")
	w.deploy("pair", wholeGPUs(2), 1)
	if w.run(t, 6); w.status("pair").ReadyRevision != w.functions["pair"].Revision {
		t.Fatalf("the update of pair: %s", w.status("pair").Message())
	}
	delete(w.functions, "pair")
	if w.run(t, 6); w.where("big") != "0,1,2,3" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestUpdateOfAReplicaOnSeveralGPUs(t *testing.T) {
	for _, c := range []struct{ gpus, replicas, from, to int }{{4, 1, 4, 4}, {4, 1, 2, 4}, {4, 1, 4, 1}, {4, 2, 2, 2}, {8, 2, 2, 4}} {
		w := onNodes(c.gpus)
		w.deploy("f", wholeGPUs(c.from), c.replicas)
		w.run(t, 3)
		w.deploy("greedy", share(1000), 1)
		w.edit("greedy", func(f *fleet.Function) { f.Replicas, f.Extra = 20, 20 })
		w.run(t, 3)
		w.deploy("f", wholeGPUs(c.to), c.replicas)
		w.settle(t, func() {
			w.checkBookings(t)
			if status := w.status("f"); status.State == function.Waiting {
				t.Errorf("%+v, meanwhile: %s", c, status.Message())
			}
		})
		status := w.status("f")
		if status.Ready != c.replicas || status.ReadyRevision != w.functions["f"].Revision || w.status("greedy").Ready != c.gpus-c.replicas*c.to {
			t.Errorf("%+v: %+v", c, w.plan.Statuses)
		}
	}
}

func TestUpdateOnAFullNodeReplacesOneSetAtATime(t *testing.T) {
	w := onNodes(4)
	w.deploy("f", wholeGPUs(2), 2)
	w.run(t, 3)
	w.of("f")[0].Booking.GPUs, w.of("f")[1].Booking.GPUs = model.GPUList{"GPU-0", "GPU-2"}, model.GPUList{"GPU-1", "GPU-3"}
	w.deploy("f", wholeGPUs(2), 2)
	w.settle(t, func() {
		if !w.awake("f") {
			t.Errorf("meanwhile: %s", w.status("f").Message())
		}
	})
	if got := w.status("f").Message(); got != "2 of 2 replicas ready" {
		t.Error(got)
	}
}

func TestFailedUpdateFallsBackToTheVersionOnSeveralGPUs(t *testing.T) {
	w := onNodes(4)
	w.deploy("f", wholeGPUs(4), 1)
	w.run(t, 3)
	w.deploy("f", wholeGPUs(2), 1)
	w.broken[w.functions["f"].Revision] = true
	if w.run(t, 20); w.where("f") != "0,1,2,3" || !w.awake("f") {
		t.Error(w.status("f").Message())
	}
}

func TestFewestPinnedReplicasAreMovedToFreeASetAndNeverStopServing(t *testing.T) {
	w := onNodes(4)
	for i, name := range strings.Fields("a b c d a2 c2") {
		w.deployOn(t, i%4+i/5, name, share(250))
	}
	w.deploy("big", wholeGPUs(2), 1)
	before := w.starts
	w.step()
	w.expectStatus(t, "big", "other replicas are being moved to make room")
	for i := range 30 {
		// The replacements take some steps to start.
		w.advance(func() bool { return i%3 == 2 })
		w.step()
		if w.checkBookings(t); w.allAwake("a b c d a2 c2") != "abcda2c2" || w.status("big").State == function.Waiting {
			t.Fatalf("%+v", w.plan.Statuses)
		}
	}
	if w.where("big") != "1,3" || w.starts != before+3 {
		t.Errorf("after %d starts, big is on %q", w.starts-before, w.where("big"))
	}
}

func TestReplicaOnTwoGPUsIsMovedForOneOnFour(t *testing.T) {
	w := onNodes(4, 2)
	w.deploy("passing", wholeGPUs(2), 1)
	w.deploy("pair", wholeGPUs(2), 1)
	w.run(t, 3)
	w.deploy("big", wholeGPUs(4), 1)
	w.runUndisturbed(t, 3)
	delete(w.functions, "passing")
	if w.run(t, 10); w.where("pair") != "4,5" || w.where("big") != "0,1,2,3" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestNobodyIsHarmedUnlessTheWholeSetCanBeFreed(t *testing.T) {
	w := onNodes(4, 1)
	w.deployOn(t, 0, "movable", share(500))
	w.deployOn(t, 1, "no room to move", share(1000))
	w.deployOn(t, 4, "elsewhere", share(500))
	w.deployToStop("unused", wholeGPUs(1))
	w.deploy("extra", share(1000), 1)
	w.edit("extra", func(f *fleet.Function) { f.Extra = 1 })
	w.run(t, 20)
	w.deployToStop("big", wholeGPUs(4))
	w.call("big", false)
	w.runUndisturbed(t, 30)

	delete(w.functions, "no room to move")
	if w.serve(t, "big"); w.where("big") != "0,1,2,3" || w.where("movable") != "4" {
		t.Errorf("%+v", w.plan.Statuses)
	}

	// Once big is out of use, the extra replica takes its room back. That keeps no call out.
	if w.run(t, 30); !w.awake("extra") || w.status("big").State != function.Stopped {
		t.Errorf("later: %s", w.status("big").Message())
	}
}

func TestCheapestSetIsPreempted(t *testing.T) {
	w := onNodes(4)
	for gpu, replicas := range []int{3, 1, 2, 1} {
		for i := range replicas {
			name := fmt.Sprint("f", gpu, i)
			w.deployOn(t, gpu, name, share(slice.Whole/slice.Share(replicas)))
			w.edit(name, func(f *fleet.Function) { f.Extra = 1 })
		}
	}
	w.deploy("big", wholeGPUs(2), 1)
	if w.step(); len(w.plan.Stop) != 2 {
		t.Errorf("%+v", w.plan.Stop)
	}
	if w.run(t, 5); w.where("big") != "1,3" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestCheapestSetIsFoundAmongManyNodes(t *testing.T) {
	w := onNodes(slices.Repeat([]int{2}, 20)...)
	w.deploy("greedy", share(500), 1)
	w.scale("greedy", 80)
	w.run(t, 3)
	greedy := function.Ref{Name: "greedy"}
	w.replicas[greedy] = slices.DeleteFunc(w.of("greedy"), func(r model.Replica) bool { return r.Booking.GPUs.Has("GPU-31") })
	w.deploy("big", wholeGPUs(2), 1)
	if w.run(t, 3); w.where("big") != "30,31" {
		t.Errorf("big is on %q", w.where("big"))
	}
}

func TestGPUsThatAreFreedOneByOneStayPromised(t *testing.T) {
	w := onNodes(2)
	w.deployModels(t, false, 4, "called")
	w.deploy("greedy", share(1000), 1)
	w.edit("greedy", func(f *fleet.Function) { f.Replicas, f.Extra = 2, 2 })
	w.run(t, 5)
	w.deploy("big", wholeGPUs(2), 1)
	w.step()
	w.replicas[function.Ref{Name: "greedy"}] = w.of("greedy")[1:]
	w.call("called", true)
	for range 20 {
		if w.step(); len(w.plan.Start) > 0 {
			t.Fatalf("while the second GPU is drained: %+v", w.plan.Start)
		}
	}
	if w.run(t, 3); !w.awake("big") {
		t.Error(w.status("big").Message())
	}
}

func TestModelOnSeveralGPUsTakesTurnsWithSmallOnes(t *testing.T) {
	forBothWays(t, func(t *testing.T, parks bool) {
		w := onNodes(2)
		ask := wholeGPUs(2)
		if parks {
			parksByPath(ask).Memory = 12 * slice.GiB
		}
		w.deployToStop("big", ask)
		w.run(t, 20)
		w.deployModels(t, parks, 10, "a b")
		for _, name := range strings.Fields("big a b big b") {
			if seconds := w.serve(t, name); seconds > 8 {
				t.Errorf("the call to %s waited %d steps", name, seconds)
			}
		}
		if !parks {
			w.expectStatus(t, "big", "stopped to make room for b")
		} else if w.expectStatus(t, "big", "parked in 24Gi of host memory"); w.starts != 3 {
			t.Errorf("%d replicas were started", w.starts)
		}
	})
}

func TestHostMemoryOfAParkedReplicaCountsOnceForEachGPU(t *testing.T) {
	for budget, want := range map[slice.Bytes]function.Place{31: function.PlaceStopped, 32: function.PlaceParked} {
		w := onNodes(2)
		w.gpus[0].ParkMemory, w.gpus[1].ParkMemory = budget*slice.GiB, budget*slice.GiB
		w.deploy("big", parksByPath(wholeGPUs(2)), 1)
		w.run(t, 20)
		if w.deployModels(t, false, 10, "a"); w.status("big").Place != want {
			t.Errorf("with %dGi: %s", budget, w.status("big").Message())
		}
	}
}

func TestAdmitRefusesACountThatNoNodeHas(t *testing.T) {
	gpus := onNodes(2, 3).gpus
	if err := fleet.Admit(&function.Function{Slice: wholeGPUs(3)}, gpus); err != nil {
		t.Error(err)
	}
	if err := fleet.Admit(&function.Function{Slice: wholeGPUs(4)}, gpus); err == nil || !strings.Contains(err.Error(), "the most that a node has is 3") {
		t.Error(err)
	}
}

// Pinned functions arrive all the time, and each is deleted after a while. Some GPU of each node is always in use.
func TestLargeReplicasNeverStarveUnderSteadyChurn(t *testing.T) {
	const longestLife = 12
	rapid.Check(t, func(t *rapid.T) {
		w := drawNodes(t)
		ends := map[string]int{}
		arrive := func(step int) {
			name := fmt.Sprint("small", step)
			ask := rapid.SampledFrom([]*slice.Ask{share(250), share(600), temporal(0, 4, 0), wholeGPUs(1), wholeGPUs(2)}).Draw(t, "ask")
			w.deploy(name, ask, 1)
			ends[name] = step + rapid.IntRange(longestLife/2, longestLife).Draw(t, "life")
			if rapid.Bool().Draw(t, "called") {
				w.call(name, true)
			}
		}
		w.deployToStop("gives way", share(100))
		large := map[string]bool{}
		for step := range 10 + 6*longestLife {
			if step == 10 {
				for _, name := range []string{"first", "second"} {
					w.deploy(name, wholeGPUs(rapid.SampledFrom([]int{2, 4}).Draw(t, name)), 1)
					large[name] = true
				}
			}
			arrive(step)
			w.run(t, 1)
			for name, end := range ends {
				if end == step {
					delete(w.functions, name)
				}
			}
			for name := range large {
				if w.awake(name) {
					delete(w.functions, name)
					delete(large, name)
				}
			}
			if step >= 10 && len(large) == 0 {
				return
			}
		}
		t.Fatalf("%v never ran: %s; %s", large, w.status("first").Message(), w.status("second").Message())
	})
}

// More small models than fit are called without a pause, so no GPU is ever idle.
func TestLargeModelsNeverStarveUnderSteadyCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawNodes(t)
		var names []string
		for i := range 2*len(w.gpus) + rapid.IntRange(0, 4).Draw(t, "more") {
			memory := rapid.SampledFrom([]slice.Bytes{6, 12}).Draw(t, "memory")
			names = append(names, fmt.Sprint("small", i))
			w.deployToStop(names[i], temporal(100, memory, rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "parkAfter")))
			w.call(names[i], true)
		}
		w.run(t, 5)
		for _, name := range []string{"first", "second"} {
			ask := wholeGPUs(rapid.SampledFrom([]int{2, 4}).Draw(t, name))
			if rapid.Bool().Draw(t, "parks") {
				parksByPath(ask)
			}
			w.deployToStop(name, ask)
			w.call(name, true)
			names = append(names, name)
		}
		clear(w.served)
		for step := 0; len(w.served) < len(names); step++ {
			if step == 150 {
				t.Fatalf("only %v are served: %s; %s", w.served, w.status("first").Message(), w.status("second").Message())
			}
			w.step()
			w.checkBookings(t)
			// Each replica takes its own time to start, to park and to end.
			w.advance(func() bool { return step%4 == 3 || rapid.Bool().Draw(t, "moves") })
			// Turns of different lengths seldom end together.
			for i, name := range names {
				for j := range w.of(name) {
					w.of(name)[j].StartTook = time.Duration(4+i%7) * time.Second
				}
			}
		}
	})
}

// Whatever the fleet looks like, a new replica on several GPUs either gets them or leaves all others as they were.
func TestLargeReplicaIsPlacedOrHarmsNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawNodes(t)
		for i := range rapid.IntRange(2, 9).Draw(t, "functions") {
			name := fmt.Sprint("f", i)
			ask := rapid.SampledFrom([]*slice.Ask{share(250), share(500), temporal(100, 6, 0), wholeGPUs(1), wholeGPUs(2)}).Draw(t, "ask")
			if ask.Count < 2 {
				w.deployOn(t, rapid.IntRange(0, len(w.gpus)-1).Draw(t, "gpu"), name, new(*ask))
			} else {
				w.deploy(name, ask, 1)
			}
			w.scale(name, rapid.SampledFrom([]int{1, 1, 1, 2, 9}).Draw(t, "replicas"))
		}
		w.settle(t, func() { w.checkBookings(t) })
		var serving []string
		for name := range w.functions {
			if w.awake(name) {
				serving = append(serving, name)
			} else {
				delete(w.functions, name) // As the older function, it would have the first right to a GPU that is freed.
			}
		}
		w.settle(t, func() {})
		w.deploy("big", wholeGPUs(rapid.SampledFrom([]int{2, 4}).Draw(t, "count")), 1)
		stops := 0
		w.settle(t, func() {
			w.checkBookings(t)
			stops += len(w.plan.Stop)
			if i := slices.IndexFunc(serving, func(name string) bool { return !w.awake(name) }); i >= 0 {
				t.Fatalf("%s has stopped serving", serving[i])
			}
		})
		if !w.awake("big") && (stops > 0 || w.status("big").State != function.Waiting) {
			t.Fatalf("after %d stops: %s", stops, w.status("big").Message())
		}
	})
}

// Pinned functions with extra replicas, models that give way and several large replicas contend for one fleet.
func TestMovesAndPreemptionForSeveralLargeReplicasComeToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawNodes(t)
		for i := range rapid.IntRange(3, 10).Draw(t, "functions") {
			name := fmt.Sprint("f", i)
			ask := rapid.SampledFrom([]*slice.Ask{share(250), share(500), temporal(100, 6, 0), wholeGPUs(2), wholeGPUs(4)}).Draw(t, "ask")
			if rapid.IntRange(0, 2).Draw(t, "parks") == 2 {
				parksByPath(ask)
			}
			if ask.Count < 2 {
				w.deployOn(t, rapid.IntRange(0, len(w.gpus)-1).Draw(t, "gpu"), name, new(*ask))
			} else {
				w.deploy(name, ask, 1)
			}
			w.edit(name, func(f *fleet.Function) {
				f.GivesWay = rapid.IntRange(0, 3).Draw(t, "givesWay") == 3
				f.Replicas = rapid.SampledFrom([]int{1, 1, 2, 6}).Draw(t, "replicas")
				f.Extra = max(f.Replicas-rapid.IntRange(1, 2).Draw(t, "minimum"), 0)
			})
		}
		for range 40 {
			w.step()
			w.checkBookings(t)
			w.advance(func() bool { return rapid.Bool().Draw(t, "moves") })
		}
		w.run(t, 60)
		w.runUndisturbed(t, 10)
		for name := range w.functions {
			if status := w.status(name); status.State == function.Starting {
				t.Fatalf("%s waits for ever: %s", name, status.Message())
			}
		}
	})
}
