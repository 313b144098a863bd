package fleet_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file tests reserved sets where they meet updates, calls and each other.

// deployRunning deploys a function whose minimum is one, with a ready replica on each of those GPUs.
func (w *world) deployRunning(name string, ask *slice.Ask, gpus ...int) {
	w.deploy(name, ask, 1)
	w.scale(name, len(gpus))
	w.edit(name, func(f *fleet.Function) { f.ReadyRevision = f.Revision })
	f := w.functions[name]
	for _, i := range gpus {
		gpu := w.gpus[i]
		w.replicas[f.Ref] = append(w.replicas[f.Ref], model.Replica{
			Name: name + "-" + gpu.UUID, Revision: f.Revision, Phase: model.Ready, Created: f.Created,
			Booking: &model.Booking{GPUs: model.GPUList{gpu.UUID}, Size: ask.On(gpu.Memory), Mode: ask.Mode},
		})
	}
}

func TestNothingIsMovedForAPreviousVersionThatItsOwnReplicaKeepsOut(t *testing.T) {
	w := onNodes(2, 1)
	w.deployRunning("big", wholeGPUs(1), 0)
	w.deployRunning("small", share(500), 1)
	// The running replica is of a version between the last good one and the one that has failed.
	w.edit("big", func(f *fleet.Function) {
		f.Previous = &fleet.Version{Revision: "good", Slice: wholeGPUs(2)}
		f.Revision, f.Slice, f.Replicas = "failed", wholeGPUs(2), 2
		f.History = function.History{ReadyRevision: "good", FailedRevision: "failed", Failure: "it crashed"}
	})
	w.runUndisturbed(t, 10)
}

func TestCalledPinnedFunctionGetsTheRoomThatALargeModelGaveUpForIt(t *testing.T) {
	w := onNodes(2)
	w.deployToStop("big", wholeGPUs(2))
	w.call("big", true)
	w.run(t, 10)
	w.deploy("pinned", wholeGPUs(1), 1)
	if w.serve(t, "pinned"); w.starts != 2 {
		t.Errorf("%d replicas were started", w.starts)
	}
}

func TestModelThatParksIsMovedForAPinnedReplicaOnSeveralGPUs(t *testing.T) {
	w := onNodes(2, 1)
	w.deployOn(t, 0, "model", temporal(100, 6, time.Second))
	if w.run(t, 20); w.status("model").Place != function.PlaceParked {
		t.Fatal(w.status("model").Message())
	}
	w.deploy("big", wholeGPUs(2), 1)
	if w.run(t, 10); !w.awake("big") || w.where("model") != "2" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestMoveEndsWhereItLetsAnOlderFunctionReserveTheSet(t *testing.T) {
	w := onNodes(4, 1)
	w.deployRunning("small", share(500), 0)
	w.deploy("older", wholeGPUs(4), 0)
	w.deploy("growing", wholeGPUs(2), 1)
	w.run(t, 3)
	w.deploy("growing", wholeGPUs(4), 1)
	w.scale("older", 1)
	w.run(t, 20)
	if w.runUndisturbed(t, 10); w.where("small") != "4" {
		t.Errorf("%+v", w.plan.Statuses)
	}
}

func TestFunctionThatIsKeptOffASetPreemptsNoReplicaThatTheSetDependsOn(t *testing.T) {
	w := onNodes(3)
	w.deployRunning("spread", share(1000), 0, 1)
	w.deploy("big", wholeGPUs(2), 1)
	w.deployRunning("overtaker", share(1000), 2)
	w.deploy("late", share(500), 1)
	w.runUndisturbed(t, 10)
}

func TestMovesForAYoungerFunctionDoNotKeepAnOlderOneFromPreempting(t *testing.T) {
	w := onNodes(2, 2, 1)
	w.deployRunning("spread", share(500), 0, 2)
	w.deployRunning("moved", share(500), 3)
	w.deploy("older", wholeGPUs(2), 1)
	w.deploy("younger", wholeGPUs(2), 1)
	if w.step(); len(w.plan.Stop) != 1 || w.plan.Stop[0].Name != "spread-GPU-0" {
		t.Errorf("%+v", w.plan)
	}
}

func TestExtraReplicaOfAPreviousVersionDoesNotTakeBackTheRoomThatItWasPreemptedFor(t *testing.T) {
	w := onNodes(1, 2)
	w.deployRunning("updated", share(1000), 0, 1)
	w.deploy("updated", share(1000), 1)
	w.scale("updated", 2)
	w.edit("updated", fetching)
	w.deployToStop("big", wholeGPUs(2))
	if w.run(t, 2); !w.awake("big") {
		t.Error(w.status("big").Message())
	}
}

// Pinned functions, and models that are stopped or parked, are updated to other sizes. Some downloads never end.
func TestUpdatesOfSmallAndLargeFunctionsComeToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawNodes(t)
		asks := []*slice.Ask{share(500), temporal(100, 10, 0), wholeGPUs(1), wholeGPUs(2), wholeGPUs(4)}
		for range rapid.IntRange(2, 12).Draw(t, "deploys") {
			kind := rapid.SampledFrom([]string{"pinned", "stops", "parks"}).Draw(t, "kind")
			name, ask := kind+rapid.SampledFrom([]string{"A", "B"}).Draw(t, "name"), new(*rapid.SampledFrom(asks).Draw(t, "ask"))
			if kind == "parks" {
				parksByPath(ask)
			}
			w.deploy(name, ask, rapid.IntRange(1, 2).Draw(t, "replicas"))
			w.edit(name, func(f *fleet.Function) {
				f.GivesWay, f.Extra, f.Backoff = kind != "pinned", rapid.IntRange(0, f.Replicas-1).Draw(t, "extra"), fleet.StartBackoff{}
				if f.Previous != nil && rapid.Bool().Draw(t, "fetches") {
					fetching(f)
				}
			})
			w.run(t, rapid.SampledFrom([]int{1, 8}).Draw(t, "steps"))
		}
		w.run(t, 120)
		w.runUndisturbed(t, 25)
	})
}
