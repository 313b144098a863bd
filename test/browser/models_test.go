//go:build browser

package browser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// modelsOnOneGPU makes up 200 models: the last 4 are on the GPU, the 20 before them are parked, and the rest are stopped.
func modelsOnOneGPU() overview.Fleet {
	gpu := model.Usage{GPU: model.GPU{UUID: "GPU-0", Model: "Made up", Memory: 24 * slice.GiB, ParkMemory: 96 * slice.GiB}}
	fleet := overview.Fleet{DefaultNamespace: "ns"}
	size := slice.Size{Compute: 200, Memory: 4 * slice.GiB}
	for i := range 200 {
		name := fmt.Sprintf("model-%03d", i)
		f := overview.Function{
			Deployment: types.FunctionDeployment{Service: name, Namespace: "ns"}, Count: function.Count{Replicas: 1}, State: function.Ready,
		}
		replica := overview.Replica{Function: name, Namespace: "ns", Name: name + "-0", Booking: &model.Booking{GPUs: model.GPUList{gpu.UUID}, Size: size}}
		switch {
		case i >= 196:
			f.Place, replica.State = function.PlaceGPU, overview.Ready
			gpu.Booked.Compute += size.Compute
			gpu.Booked.Memory += size.Memory
		case i >= 176:
			f.Place, f.NextCallSeconds, f.HostMemory = function.PlaceParked, 0.6, size.Memory
			replica.State, replica.Residual = overview.Parked, 256*slice.MiB
			gpu.Booked.Memory += replica.Residual
			gpu.ParkedMemory += size.Memory
		default:
			f.State, f.Place, f.NextCallSeconds = function.Stopped, function.PlaceStopped, float64(2+i%9)
		}
		fleet.Functions = append(fleet.Functions, f)
		if f.State == function.Ready {
			fleet.Replicas = append(fleet.Replicas, replica)
		}
	}
	fleet.GPUs = []model.Usage{gpu}
	fleet.HostMemory = overview.HostMemoryOf(fleet.GPUs)
	return fleet
}

func TestPageTellsWhereEachOfManyModelsIs(t *testing.T) {
	b := openMadeUp(t, modelsOnOneGPU())
	b.Await("On a GPU: 4", "Parked: 20", "Stopped: 176", "Show all 176", "80Gi of 96Gi parked", "still holding 5Gi of the GPU",
		"A call wakes it in 600 ms; 4Gi of host memory", "A call loads it in 2.0 s")
	if text := b.Text(); strings.Contains(text, "Waiting or wrong") || strings.Contains(text, "0 of 1") {
		t.Errorf("a stopped model looks like trouble: %s", text)
	}
	if first := b.MustElement("#functions strong").MustText(); first != "model-196" {
		t.Errorf("the list of functions begins with %s, which is not on the GPU", first)
	}
	look(b, "models")
	harness.Must(t, b.Keyboard.Type(input.Slash))
	b.MustInsertText("model-170")
	b.Await("On a GPU: 0", "Stopped: 1")
	harness.Must(t, harness.Contains(b.MustElement(`[data-place="stopped"] .chip`).MustText(), "model-170", "10 s"))
}

func TestPagePromisesNoLoadWithoutRoomAndDrawsKeptHostMemory(t *testing.T) {
	fleet := modelsOnOneGPU()
	fleet.Functions[0].State, fleet.Functions[0].NextCallSeconds = function.Waiting, 0
	fleet.Replicas[len(fleet.Replicas)-1].KeepsHostMemory = true
	b := openMadeUp(t, fleet)
	b.Await("Stopped: 176")
	if blocks := b.MustElements(".machines .block"); len(blocks) != 21 {
		t.Errorf("the bar of host memory has %d blocks, for 20 parked replicas and one that keeps its memory", len(blocks))
	}
	harness.Must(t, b.Keyboard.Type(input.Slash))
	b.MustInsertText("model-000")
	b.Await("Stopped: 1", "There is no room to load it")
	harness.Must(t, harness.Contains(b.MustElement(`[data-place="stopped"] .chip`).MustText(), "model-000", "no room"))
}

func TestPageShowsAReplicaOnEachOfItsGPUsAndCountsItOnce(t *testing.T) {
	whole := slice.Size{Compute: slice.Whole, Memory: 16 * slice.GiB}
	fleet := overview.Fleet{
		DefaultNamespace: "ns",
		Functions: []overview.Function{{
			Deployment: types.FunctionDeployment{Service: "big", Namespace: "ns"}, Count: function.Count{Replicas: 1}, State: function.Ready,
		}},
		Replicas: []overview.Replica{{
			Function: "big", Namespace: "ns", Name: "big-0", State: overview.Ready,
			Booking: &model.Booking{GPUs: model.GPUList{"GPU-0", "GPU-1"}, Size: whole},
		}},
	}
	for _, uuid := range fleet.Replicas[0].Booking.GPUs {
		fleet.GPUs = append(fleet.GPUs, model.Usage{GPU: model.GPU{UUID: uuid, Model: "Made up", Node: "n", Memory: whole.Memory}, Booked: whole})
	}
	b := openMadeUp(t, fleet)
	b.Await("1 of 1")
	if blocks := b.MustElements(`.block[title^="big-0, ready, on n GPU 0, 1"]`); len(blocks) != 4 {
		t.Errorf("the bars of compute and memory of two GPUs have %d blocks", len(blocks))
	}
	b.MustElement(`[data-opens="big"]`).MustClick()
	b.Await("n GPU 0, 1", "2 GPUs, 16Gi each")
	look(b, "several-gpus")
}
