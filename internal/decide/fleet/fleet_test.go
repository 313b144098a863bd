package fleet_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// world is a back end whose replicas move on only when the test says so.
type world struct {
	gpus      []model.GPU
	functions map[string]fleet.Function
	replicas  map[function.Ref][]model.Replica
	groups    []v1.FunctionGroup
	clock     int64
	plan      fleet.Plan
	// broken revisions never become ready.
	broken map[string]bool
	starts int
	// waiting has the time since which calls wait for a function, and served counts the seconds in which it had calls.
	waiting, usedAt, served map[string]int64
	busy                    map[string]bool
	popularity              map[string]model.Popularity
	// streamsSince and streamsUntil bound one long call of a function.
	streamsSince, streamsUntil map[string]int64
	// amnesia makes the routers report nothing, as after a restart.
	amnesia bool
	// gpusOf has the number of GPUs that each revision asks for.
	gpusOf map[string]int
}

func newWorld(sizes ...slice.Bytes) *world {
	w := &world{functions: map[string]fleet.Function{}, replicas: map[function.Ref][]model.Replica{}, broken: map[string]bool{}}
	w.waiting, w.usedAt, w.served, w.busy = map[string]int64{}, map[string]int64{}, map[string]int64{}, map[string]bool{}
	w.popularity, w.streamsSince, w.streamsUntil = map[string]model.Popularity{}, map[string]int64{}, map[string]int64{}
	w.gpusOf = map[string]int{}
	for i, size := range sizes {
		w.gpus = append(w.gpus, model.GPU{UUID: fmt.Sprint("GPU-", i), Memory: size * slice.GiB})
	}
	return w
}

func share(request slice.Share) *slice.Ask {
	return &slice.Ask{Request: request, Limit: request, Partition: slice.Whole, Mode: slice.Spatial}
}

func (w *world) deploy(name string, ask *slice.Ask, replicas int) {
	w.clock++
	f, exists := w.functions[name]
	if !exists {
		f = fleet.Function{Ref: function.Ref{Name: name}, Created: time.Unix(w.clock, 0)}
	}
	if exists && f.Revision == f.ReadyRevision {
		f.Previous = new(f.Version)
	}
	f.Slice, f.Replicas, f.Extra, f.Revision = ask, replicas, 0, fmt.Sprint("r", w.clock)
	if ask != nil {
		w.gpusOf[f.Revision] = ask.GPUs()
	}
	w.functions[name] = f
}

func (w *world) step() {
	w.clock++
	for name, f := range w.functions {
		f.Loads, f.DrainLimit = w.loads(name), 30*time.Second
		w.functions[name] = f
	}
	w.plan = fleet.Step(fleet.Snapshot{Now: time.Unix(w.clock, 0), Functions: slices.Collect(maps.Values(w.functions)), Replicas: w.replicas, GPUs: w.gpus, Groups: w.groups})
	for _, stop := range w.plan.Stop {
		replicas := w.replicas[stop.Function]
		replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Name == stop.Name })].Phase = model.Stopping
	}
	for _, change := range w.plan.Change {
		replicas := w.replicas[change.Function]
		r := &replicas[slices.IndexFunc(replicas, func(r model.Replica) bool { return r.Name == change.Name })]
		r.Booking, r.Parking, r.Drained = &change.Booking, change.Parking, false
	}
	for _, start := range w.plan.Start {
		w.starts++
		w.replicas[start.Function] = append(w.replicas[start.Function],
			model.Replica{Name: start.Name, Revision: start.Revision, Booking: start.Booking, Created: time.Unix(w.clock, 0), SingleNodeVolumes: w.functions[start.Function.Name].SingleNodeVolumes})
	}
	for name, f := range w.functions {
		if f.History = w.plan.Statuses[f.Ref].History; f.ReadyRevision == f.Revision {
			f.Previous = nil
		}
		w.functions[name] = f
	}
}

// advance lets the chosen replicas become ready or go, and tells whether any did.
func (w *world) advance(chosen func() bool) (moved bool) {
	for _, ref := range slices.SortedFunc(maps.Keys(w.replicas), function.Ref.Compare) {
		var left []model.Replica
		for _, r := range w.replicas[ref] {
			streaming := w.clock < w.streamsUntil[ref.Name]
			if r.Phase == model.Starting && w.broken[r.Revision] {
				moved = moved || r.Restarts < 5
				r.Restarts, r.Problem, r.LastFailure.Text = r.Restarts+1, "it crashed", "it crashed"
			} else if r.Phase != model.Ready && chosen() {
				if moved = true; r.Phase == model.Stopping {
					continue
				}
				r.Phase, r.ReadySince, r.StartTook = model.Ready, time.Unix(w.clock, 0), time.Second
			}
			if ask := w.functions[ref.Name].Slice; r.Booking != nil && ask != nil && chosen() {
				r.Drained, r.Applied.Acknowledged, r.Applied.Request = !streaming, r.Parking.Token(), min(r.Booking.Compute, ask.On(16*slice.GiB).Compute)
			}
			left = append(left, r)
		}
		w.replicas[ref] = left
	}
	return moved
}

func (w *world) settle(t rapid.TB, each func()) {
	for range 200 {
		w.step()
		each()
		if !w.advance(func() bool { return true }) {
			return
		}
	}
	t.Fatal("it never settles")
}

func (w *world) status(name string) function.Status { return w.plan.Statuses[function.Ref{Name: name}] }

// checkBookings adds the bookings up without the ledger.
func (w *world) checkBookings(t rapid.TB) {
	w.checkSets(t)
	for _, gpu := range w.gpus {
		var parked slice.Bytes
		for _, replicas := range w.replicas {
			for _, r := range replicas {
				if r.UsesHostMemory() && w.gpu(r.Booking.GPUs.First()).Node == gpu.Node {
					parked += r.Booking.Memory * slice.Bytes(len(r.Booking.GPUs))
				}
			}
		}
		if gpu.ParkMemory > 0 && parked > gpu.ParkMemory {
			t.Fatalf("%s are parked in %s of host memory", parked, gpu.ParkMemory)
		}
		var sum slice.Size
		modes := map[slice.Mode]bool{}
		for _, replicas := range w.replicas {
			names := map[string]bool{}
			for _, r := range replicas {
				if names[r.Name] {
					t.Fatalf("%s has a twin", r.Name)
				}
				names[r.Name] = true
				if r.Booking != nil && r.Booking.GPUs.Has(gpu.UUID) && r.Parking.State != model.Parked {
					sum = slice.Size{Compute: sum.Compute + r.Booking.Compute, Memory: sum.Memory + r.Booking.Memory}
					modes[r.Booking.Mode] = true
				} else if r.Booking != nil && r.Booking.GPUs.Has(gpu.UUID) {
					sum.Memory += r.Parking.Residual
					modes[r.Booking.Mode] = true
				}
			}
		}
		if sum.Compute > slice.Whole || sum.Memory > gpu.Memory || len(modes) > 1 {
			t.Fatalf("%s of %s holds %+v in the modes %v", gpu.UUID, gpu.Memory, sum, modes)
		}
	}
}

func drawAsk(t *rapid.T) *slice.Ask {
	annotations := map[string]string{}
	for _, key := range []struct {
		name   string
		values []string
	}{
		{slice.KeyRequest, []string{"", "0.01", "0.125", "0.25", "0.333", "0.5"}},
		{slice.KeyLimit, []string{"", "", "", "0.5", "1"}},
		{slice.KeyPartition, []string{"", "", "", "100"}},
		{slice.KeyMemory, []string{"", "512Mi", "3Gi", "7G", "20Gi"}},
		{slice.KeyAffinity, []string{"", "", "", "", "x"}},
		{slice.KeyAntiAffinity, []string{"", "", "", "", "y"}},
		{slice.KeyExclusion, []string{"", "", "", "", "z"}},
	} {
		if key.name == slice.KeyAffinity && len(annotations) == 0 {
			break // On the CPU, a tag is refused.
		}
		if value := rapid.SampledFrom(key.values).Draw(t, key.name); value != "" {
			annotations[key.name] = value
		}
	}
	ask, err := slice.Parse(annotations)
	if err != nil {
		t.Fatal(err)
	}
	return ask
}

func TestAnySequenceOverbooksNothingAndEndsWithNothingBooked(t *testing.T) {
	t.Run("slices", func(t *testing.T) {
		checkAnySequence(t, drawAsk, func(t *rapid.T) *world {
			return newWorld(rapid.SliceOfN(rapid.SampledFrom([]slice.Bytes{4, 16, 80}), 0, 4).Draw(t, "gpus")...)
		})
	})
	t.Run("slices and whole GPUs", func(t *testing.T) { checkAnySequence(t, drawSliceOrGPUs, drawNodes) })
}

func checkAnySequence(t *testing.T, drawAsk func(*rapid.T) *slice.Ask, drawWorld func(*rapid.T) *world) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
		t.Repeat(map[string]func(*rapid.T){
			"deploy": func(t *rapid.T) { w.deploy(name.Draw(t, "name"), drawAsk(t), rapid.IntRange(1, 6).Draw(t, "replicas")) },
			"scale": func(t *rapid.T) {
				if f, exists := w.functions[name.Draw(t, "name")]; exists {
					f.Replicas = rapid.IntRange(0, 12).Draw(t, "replicas")
					f.Extra = rapid.IntRange(0, max(f.Replicas-1, 0)).Draw(t, "extra")
					w.functions[f.Name] = f
				}
			},
			"delete": func(t *rapid.T) { delete(w.functions, name.Draw(t, "name")) },
			"break": func(t *rapid.T) {
				if f := w.functions[name.Draw(t, "name")]; f.Previous != nil {
					w.deploy(f.Name, drawAsk(t), f.Replicas)
					w.broken[w.functions[f.Name].Revision] = true
				}
			},
			"fault": func(t *rapid.T) {
				if len(w.gpus) > 0 {
					w.gpus[rapid.IntRange(0, len(w.gpus)-1).Draw(t, "gpu")].Fault = rapid.SampledFrom([]string{"", "Xid 79"}).Draw(t, "fault")
				}
			},
			"advance": func(t *rapid.T) { w.advance(func() bool { return rapid.Bool().Draw(t, "moves") }) },
			"":        func(t *rapid.T) { w.step(); w.checkBookings(t) },
		})

		w.settle(t, func() { w.checkBookings(t) })
		for name, f := range w.functions {
			if status := w.status(name); status.Ready > f.Replicas || status.Ready < f.Replicas && !strings.Contains(status.Message(), "waiting: needs") ||
				strings.Contains(status.Message(), "to make room") {
				t.Fatalf("%s wants %d replicas, and has settled on %+v", name, f.Replicas, status)
			}
		}
		for _, gpu := range w.plan.Usage {
			if gpu.Fault != "" && gpu.Replicas > 0 {
				t.Fatalf("replicas stay on %+v", gpu)
			}
		}
		clear(w.functions)
		w.settle(t, func() {})
		for _, gpu := range w.plan.Usage {
			if gpu.Replicas > 0 || gpu.Booked != (slice.Size{}) {
				t.Fatalf("at the end, %+v", gpu)
			}
		}
	})
}

func TestUpdateOnAFullGPUReplacesOneAtATimeAndKeepsItsRoom(t *testing.T) {
	w := newWorld(16)
	w.deploy("older", share(250), 0)
	w.deploy("full", share(250), 4)
	w.settle(t, func() {})
	w.deploy("older", share(250), 1)
	w.deploy("full", share(250), 4)
	w.settle(t, func() {
		if status := w.status("full"); status.Ready < 3 {
			t.Errorf("during the update: %+v", status)
		}
	})
	if status := w.status("full"); status.Message() != "4 of 4 replicas ready" || status.ReadyRevision != w.functions["full"].Revision {
		t.Errorf("after the update: %+v", status)
	}
}

func TestUpdateWaitsForAnotherFunctionsDrainOnlyIfThatFreesEnough(t *testing.T) {
	for size, stopped := range map[slice.Share]int{250: 0, 300: 1} {
		w := newWorld(16)
		w.deploy("leaving", share(100), 1)
		w.deploy("full", share(size), 3)
		w.settle(t, func() {})
		w.deploy("leaving", share(100), 0)
		w.step()
		w.deploy("full", share(size), 3)
		w.step()
		if len(w.plan.Stop) != stopped || len(w.plan.Start) != 0 {
			t.Errorf("an update of slices of %v stops %+v and starts %+v", size, w.plan.Stop, w.plan.Start)
		}
	}
}

func TestOldVersionServesWhereTheNewOneWouldNotFitEvenWithoutIt(t *testing.T) {
	w := newWorld(16)
	w.deploy("neighbour", share(500), 1)
	w.deploy("growing", share(250), 1)
	w.settle(t, func() {})
	w.deploy("growing", share(750), 1)
	w.settle(t, func() {})
	if status := w.status("growing"); status.Ready != 1 || status.State != function.Waiting || !strings.Contains(status.Message(), "older version") {
		t.Errorf("%+v", status)
	}
}

func TestInvalidFunctionKeepsItsReplicasAndOneThatBacksOffStartsNone(t *testing.T) {
	w := newWorld(16)
	w.deploy("edited", share(250), 2)
	w.settle(t, func() {})
	w.functions["edited"] = fleet.Function{Ref: function.Ref{Name: "edited"}, Replicas: 3, WhyInvalid: "a typo"}
	w.functions["held"] = fleet.Function{Ref: function.Ref{Name: "held"}, Replicas: 2, Version: fleet.Version{Revision: "r", Backoff: fleet.StartBackoff{Reason: "no quota"}}}
	w.step()
	edited, held := w.status("edited"), w.status("held")
	if len(w.plan.Stop)+len(w.plan.Start) > 0 || edited.State != function.Invalid || edited.Ready != 2 || edited.Message() != "a typo" ||
		held.State != function.Failing || held.Message() != "0 of 2 replicas ready; held-r-0 and 1 more are waiting: no quota" {
		t.Errorf("%+v", w.plan)
	}
	w.functions["edited"] = fleet.Function{Ref: function.Ref{Name: "edited"}, Replicas: 1, WhyInvalid: "a typo"}
	if w.step(); len(w.plan.Stop) != 1 {
		t.Errorf("scaled down: %+v", w.plan)
	}
}

func TestUpdateToALargerSliceIsNotRobbedOfTheRoomThatItFrees(t *testing.T) {
	w := newWorld(16)
	w.deploy("growing", share(500), 2)
	w.settle(t, func() {})
	w.deploy("younger", share(500), 1)
	w.deploy("growing", share(1000), 1)
	w.settle(t, func() {
		if status := w.status("growing"); status.State == function.Waiting {
			t.Errorf("during the update: %+v", status)
		}
	})
	if status := w.status("growing"); status.Message() != "1 of 1 replicas ready" {
		t.Errorf("after the update: %+v", status)
	}
}

func TestFunctionThatBacksOffKeepsItsRoomOnlyIfItHadRun(t *testing.T) {
	for keeps, starts := range map[bool]int{true: 0, false: 1} {
		w := newWorld(16)
		w.functions["held"] = fleet.Function{Ref: function.Ref{Name: "held"}, Replicas: 1, Version: fleet.Version{
			Slice: share(1000), Backoff: fleet.StartBackoff{Reason: "evicted", KeepsRoom: keeps},
		}}
		w.deploy("younger", share(500), 1)
		if w.step(); len(w.plan.Start) != starts || w.plan.Usage[0].Replicas != starts {
			t.Errorf("where KeepsRoom is %v: %+v", keeps, w.plan)
		}
	}
}

func TestVersionThatNeverBecomesReadyGivesWayToThePreviousOne(t *testing.T) {
	for _, c := range []struct {
		name              string
		gpus              []slice.Bytes
		replicas, atLeast int
	}{{"one on a full GPU", []slice.Bytes{16}, 1, 0}, {"four on a full GPU", []slice.Bytes{16}, 4, 3}, {"with room", []slice.Bytes{16, 16}, 4, 4}} {
		w, ask := newWorld(c.gpus...), share(slice.Whole/slice.Share(c.replicas))
		w.deploy("f", ask, c.replicas)
		w.settle(t, func() {})
		good := w.functions["f"].Revision
		w.deploy("f", ask, c.replicas)
		w.broken[w.functions["f"].Revision] = true
		w.settle(t, func() {
			// Calls wait only while the state is Starting.
			if status := w.status("f"); status.Ready < c.atLeast || status.Ready == 0 && status.State != function.Starting {
				t.Errorf("%s, meanwhile: %+v", c.name, status)
			}
		})
		status := w.status("f")
		if status.Ready != c.replicas || status.ReadyRevision != good || status.State != function.Failing || status.Running > c.replicas+1 ||
			!strings.HasSuffix(status.Message(), "the previous one runs in its place until it does or you deploy again: it crashed") {
			t.Errorf("%s: %+v", c.name, status)
		}

		// Where one replica keeps trying, the update goes on once it is ready.
		clear(w.broken)
		if w.settle(t, func() {}); (w.status("f").State == function.Ready) != (len(c.gpus) > 1) {
			t.Errorf("%s, once it can start: %+v", c.name, w.status("f"))
		}
	}
}

func TestRefusedVersionIsGivenUpOnlyAfterAWhile(t *testing.T) {
	w := newWorld(16)
	w.deploy("f", share(1000), 1)
	w.settle(t, func() {})
	w.deploy("f", share(1000), 1)
	w.deploy("younger", share(1000), 1)
	w.step()
	w.advance(func() bool { return true })
	f := w.functions["f"]
	f.Backoff = fleet.StartBackoff{Reason: "no quota", Since: time.Unix(w.clock, 0)}
	w.functions["f"] = f
	if w.step(); len(w.plan.Start) > 0 || !w.plan.DependsOnTime || w.status("f").State != function.Starting {
		t.Errorf("at first: %+v", w.plan)
	}
	w.clock += 30
	w.step()
	if w.settle(t, func() {}); w.status("f").Ready != 1 || w.status("f").Failure != "no quota" {
		t.Errorf("later: %+v", w.status("f"))
	}
}

func TestPreviousVersionStandsInForOneThatFitsNowhere(t *testing.T) {
	w := newWorld(16)
	w.deploy("neighbour", share(500), 1)
	w.deploy("growing", share(250), 1)
	w.settle(t, func() {})
	w.deploy("growing", share(750), 2)
	delete(w.replicas, function.Ref{Name: "growing"})
	w.settle(t, func() {})
	if status := w.status("growing"); status.Ready != 2 || !strings.Contains(status.Message(), "needs 0.75") {
		t.Errorf("%+v", status)
	}
}

func TestReplicasSpreadOverNodesOnlyWhereThatOpensNoGPU(t *testing.T) {
	w := newWorld(16, 16, 16, 16)
	for i := range w.gpus {
		w.gpus[i].Node = fmt.Sprint("node", i/2)
	}
	nodes := func(name string) (list []string) {
		w.settle(t, func() {})
		for _, r := range w.replicas[function.Ref{Name: name}] {
			list = append(list, r.Booking.GPUs.First())
		}
		return list
	}
	w.deploy("large", share(600), 2)
	large := nodes("large")
	w.deploy("small", share(100), 4)
	if got := fmt.Sprint(large, nodes("small")); got != "[GPU-0 GPU-2] [GPU-0 GPU-2 GPU-0 GPU-2]" {
		t.Error(got)
	}
	clear(w.functions)
	w.settle(t, func() {})
	if w.deploy("packed", share(250), 3); fmt.Sprint(nodes("packed")) != "[GPU-0 GPU-0 GPU-0]" {
		t.Error(nodes("packed"))
	}
}

func TestUpdateKeepsTheRoomThatItFreesFromAnOlderFunctionWithNoReplica(t *testing.T) {
	w := newWorld(16)
	w.deploy("older", share(1000), 1)
	w.settle(t, func() {})
	older := w.functions["older"]
	older.Replicas = 0
	w.functions["older"] = older
	w.deploy("updated", share(1000), 1)
	w.settle(t, func() {})
	older.Replicas = 1
	w.functions["older"] = older
	w.deploy("updated", share(1000), 1)
	w.settle(t, func() {})
	if status := w.status("updated"); status.Ready != 1 || status.ReadyRevision != w.functions["updated"].Revision {
		t.Errorf("after its update: %s", status.Message())
	}
}

func TestRedeployOfAnUnchangedSliceLosesNoReplica(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.SliceOfN(rapid.SampledFrom([]slice.Bytes{16, 80}), 1, 3).Draw(t, "gpus")...)
		for _, name := range []string{"a", "b", "c", "d"} {
			w.deploy(name, drawAsk(t), rapid.IntRange(1, 3).Draw(t, "replicas"))
			w.settle(t, func() {})
		}
		// One function's update is stuck or has failed, and wants any room that comes free.
		w.deploy("a", drawAsk(t), w.functions["a"].Replicas)
		w.broken[w.functions["a"].Revision] = rapid.Bool().Draw(t, "broken")
		w.settle(t, func() {})

		f := w.functions[rapid.SampledFrom([]string{"b", "c", "d"}).Draw(t, "name")]
		before := w.status(f.Name).Ready
		w.deploy(f.Name, f.Slice, f.Replicas)
		if w.settle(t, func() { w.checkBookings(t) }); w.status(f.Name).Ready < min(before, 1) {
			t.Fatalf("%d replicas became %+v", before, w.status(f.Name))
		}
	})
}

func TestUpdateWithAnAffinityTagOnAFullGPUEnds(t *testing.T) {
	w, ask := newWorld(16, 16), share(500)
	ask.Tags.Affinity = "x"
	w.deploy("passing", share(1000), 1)
	w.deploy("tagged", ask, 2)
	w.settle(t, func() {})
	delete(w.functions, "passing")
	w.deploy("tagged", ask, 2)
	if w.settle(t, func() {}); w.status("tagged").Message() != "2 of 2 replicas ready" {
		t.Errorf("%+v", w.status("tagged"))
	}

	w.gpus[1].Unavailable = "on a cordoned node"
	w.deploy("friend", ask, 1)
	w.settle(t, func() {})
	if message := w.status("friend").Message(); !strings.Contains(message, "not where kubeshare/sched_affinity") {
		t.Error(message)
	}
}

// scale gives a function a count of which one is its minimum.
func (w *world) scale(name string, replicas int) {
	f := w.functions[name]
	f.Replicas, f.Extra = replicas, max(replicas-1, 0)
	w.functions[name] = f
}

func TestMinimumComesBeforeExtrasAndBusyFunctionsSettleOnEqualShares(t *testing.T) {
	w, stops := newWorld(16, 16), 0
	counts := func() string {
		w.settle(t, func() { w.checkBookings(t); stops += len(w.plan.Stop) })
		return fmt.Sprint(w.status("a").Ready, w.status("b").Ready, w.status("c").Ready, " after ", stops)
	}
	w.deploy("a", share(250), 1)
	w.scale("a", 20)
	got := []string{counts()}
	w.deploy("b", share(500), 1)
	if w.step(); w.status("b").State != function.Starting {
		t.Errorf("calls would not wait for %+v", w.status("b"))
	}
	stops += len(w.plan.Stop)
	got = append(got, counts())
	w.scale("b", 20)
	got = append(got, counts())
	w.deploy("c", share(1000), 2)
	got = append(got, counts())
	if want := []string{"8 0 0 after 0", "6 1 0 after 2", "4 2 0 after 4"}; !slices.Equal(got[:3], want) || w.status("a").Ready*w.status("b").Ready == 0 {
		t.Errorf("%q", got)
	}
}

func TestReplicaOfALostNodeTakesAnExtraOnesRoom(t *testing.T) {
	w := newWorld(16, 16, 16, 16)
	for _, name := range []string{"a", "b"} {
		w.deploy(name, share(1000), 2)
		w.settle(t, func() {})
	}
	b := w.functions["b"]
	b.Extra = 1
	w.functions["b"] = b
	lost := &w.replicas[function.Ref{Name: "a"}][1]
	lost.Lost, lost.Phase = true, model.Starting
	w.gpus = slices.DeleteFunc(w.gpus, func(gpu model.GPU) bool { return gpu.UUID == lost.Booking.GPUs.First() })
	if w.step(); len(w.plan.Stop) != 1 || w.plan.Stop[0].Function.Name != "b" {
		t.Errorf("%+v", w.plan.Stop)
	}
}

func TestLastReplicasAreRelocatedForAMinimumAndNeverStopServing(t *testing.T) {
	for _, wanted := range []int{4, 10} {
		w := newWorld(16, 16)
		for _, name := range []string{"a", "b"} {
			w.deploy(name, share(250), 4)
			w.settle(t, func() {})
		}
		for name, f := range w.functions {
			f.Replicas, f.Extra = wanted, wanted-1
			w.functions[name] = f
		}
		w.deploy("whole", share(1000), 1)
		w.settle(t, func() {
			if w.checkBookings(t); !w.awake("a") || !w.awake("b") || w.status("whole").State == function.Waiting {
				t.Fatalf("%+v", w.plan.Statuses)
			}
		})
		if got := []int{w.status("a").Ready, w.status("b").Ready, w.status("whole").Ready}; fmt.Sprint(got) != "[2 2 1]" {
			t.Errorf("wanting %d, they have %v", wanted, got)
		}
	}
}

func TestReplicasThatShareAOneNodeVolumeStayOnOneNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		holder := model.Replica{Name: "gone-0", Phase: model.Stopping, Node: rapid.SampledFrom([]string{"", "n1", "n2"}).Draw(t, "node"), SingleNodeVolumes: []string{"v"}}
		s := fleet.Snapshot{Replicas: map[function.Ref][]model.Replica{{Name: "gone"}: {holder}}}
		for i := range 6 {
			s.GPUs = append(s.GPUs, model.GPU{UUID: fmt.Sprint("GPU-", i), Node: fmt.Sprint("n", i/2), Memory: 16 * slice.GiB})
		}
		wanted := 0
		for i, replicas := range rapid.SliceOfN(rapid.IntRange(1, 3), 1, 3).Draw(t, "replicas") {
			wanted, s.Functions = wanted+replicas, append(s.Functions, fleet.Function{Ref: function.Ref{Name: fmt.Sprint("f", i)}, Replicas: replicas, Version: fleet.Version{
				Revision: "r", Slice: share(500), SingleNodeVolumes: []string{"v"}, Mounts: func(node string) bool { return node != "n0" },
			}})
		}
		starts := fleet.Step(s).Start
		if len(starts) != min(wanted, 4) {
			t.Fatalf("%d of %d start", len(starts), wanted)
		}
		for _, start := range starts {
			if node := start.GPU.Node; node == "n0" || node != cmp.Or(holder.Node, starts[0].GPU.Node) {
				t.Fatalf("%+v", starts)
			}
		}
	})
}

func TestUpdateTakesItsVolumeToTheNodeThatItFitsOn(t *testing.T) {
	w := newWorld(16, 80)
	w.gpus[0].Node, w.gpus[1].Node = "small", "large"
	w.functions["f"] = fleet.Function{Ref: function.Ref{Name: "f"}, Version: fleet.Version{SingleNodeVolumes: []string{"v"}}}
	for _, memory := range []slice.Bytes{4, 30} {
		ask := share(250)
		ask.Memory = memory * slice.GiB
		w.deploy("f", ask, 2)
		w.settle(t, func() {
			if replicas := w.replicas[function.Ref{Name: "f"}]; slices.ContainsFunc(replicas, func(r model.Replica) bool { return r.Booking.GPUs.First() != replicas[0].Booking.GPUs.First() }) {
				t.Fatalf("two nodes have the volume: %+v", replicas)
			}
		})
	}
	if got := w.plan.Statuses[function.Ref{Name: "f"}].Message(); got != "2 of 2 replicas ready" {
		t.Error(got)
	}
}

func TestLastReplicaIsRelocatedWhereThatTakesTheOnlyExtraOne(t *testing.T) {
	w := newWorld(16, 16)
	w.deployOn(t, 0, "fixed", share(250))
	w.deployOn(t, 1, "moving", share(500))
	w.scale("moving", 2)
	w.run(t, 3)
	w.deploy("whole", share(1000), 1)
	if w.settle(t, func() {}); w.where("whole") != "1" || w.where("moving") != "0" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestMinimumOfSeveralReplicasIsRelocatedOneAfterAnother(t *testing.T) {
	w := newWorld(16, 4)
	w.deployOn(t, 0, "moving", share(100))
	w.edit("moving", func(f *fleet.Function) { f.Replicas, f.Extra = 4, 1 })
	w.run(t, 3)
	whole := share(1000)
	whole.Memory = 16 * slice.GiB
	w.deploy("whole", whole, 1)
	w.settle(t, func() {
		if w.status("moving").Ready < 3 {
			t.Errorf("meanwhile: %s", w.status("moving").Message())
		}
	})
	if w.where("whole") != "0" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}
