package top_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/openfaas/faas-provider/types"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/cli/top"
	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// fleetOf has so many of everything, and the text wherever a user or a node could put some.
func fleetOf(count int, text string) (fleet overview.Fleet) {
	for range count {
		fleet.GPUs = append(fleet.GPUs, model.Usage{GPU: model.GPU{Model: text, Node: text, Fault: text, Memory: slice.GiB}})
		fleet.Functions = append(fleet.Functions, overview.Function{Deployment: types.FunctionDeployment{Service: text}, Message: text, Place: function.PlaceParked})
		fleet.HostMemory = append(fleet.HostMemory, overview.HostMemory{Node: text, Parked: slice.GiB})
		fleet.Replicas = append(fleet.Replicas, overview.Replica{Function: text, Name: text, Booking: &model.Booking{Size: slice.Size{Compute: 400}}})
	}
	activity.Collected{Unreachable: []string{text}, Reports: []activity.Report{{Decisions: []overview.Decision{{Function: text, Reason: text}}}}}.AddTo(&fleet)
	return fleet
}

func TestAnyFleetFitsAnyScreenAndSteersNoTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fleet := fleetOf(rapid.IntRange(0, 60).Draw(t, "count"), rapid.String().Draw(t, "text")+"\x1b[2J\u009b\u202e\n\t\xff")
		screen := view.Screen{Width: rapid.IntRange(1, 200).Draw(t, "width"), Height: rapid.IntRange(1, 80).Draw(t, "height")}
		lines := screen.Draw(&fleet)
		for _, line := range lines {
			if len(lines) > screen.Height || utf8.RuneCountInString(line) > screen.Width || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Fatalf("one of %d lines is %q", len(lines), line)
			}
		}
	})
}

func TestSmallScreenShowsTheBusyFunctionWholeReasonsAndAllColumns(t *testing.T) {
	const why = "1 of 2 replicas ready; one is waiting: needs 0.50 of a GPU and 8Gi; of 4 GPUs, 3 have too little compute and 1 is unhealthy"
	var fleet overview.Fleet
	for _, name := range append(strings.Fields("a b c d e f g h i j k l"), "the-"+strings.Repeat("long-", 10)+"busy") {
		fleet.Functions = append(fleet.Functions, overview.Function{Deployment: types.FunctionDeployment{Service: name}, State: function.Ready})
		fleet.Replicas = append(fleet.Replicas, overview.Replica{Function: name, Name: name + "-0", State: overview.Parked})
	}
	fleet.Functions[0].State, fleet.Functions[0].Message = function.Waiting, why
	activity.Collected{}.AddTo(&fleet)
	fleet.Functions[12].Calls.PerSecond, fleet.Functions[12].Calls.Failed = 50, 777
	text := strings.Join(strings.Fields(strings.Join(view.Screen{Width: 80, Height: 22}.Draw(&fleet), " ")), " ")
	for _, want := range []string{why, "-busy Ready 1/0 50 0 - 777", "-busy-0 - CPU 0 0 - parked", "top --once"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q lacks %q", text, want)
		}
	}
}

func TestNoLoadIsPromisedForAModelThatHasNoRoom(t *testing.T) {
	fleet := overview.Fleet{Functions: []overview.Function{{
		Deployment: types.FunctionDeployment{Service: "guest"}, Count: function.Count{Replicas: 1},
		State: function.Waiting, Place: function.PlaceStopped,
	}}}
	activity.Collected{}.AddTo(&fleet)
	text := strings.Join(strings.Fields(strings.Join(view.Screen{Width: 80, Height: 24}.Draw(&fleet), " ")), " ")
	if !strings.Contains(text, "1 stopped, with no room to load guest") || !strings.Contains(text, "guest Waiting 0/1 no room") {
		t.Error(text)
	}
}

func TestReplicaOnSeveralGPUsFillsEachAndIsListedOnce(t *testing.T) {
	whole := slice.Size{Compute: slice.Whole, Memory: 16 * slice.GiB}
	fleet := overview.Fleet{
		Functions: []overview.Function{{Deployment: types.FunctionDeployment{Service: "big"}, Count: function.Count{Replicas: 1}, State: function.Ready}},
		Replicas: []overview.Replica{{
			Function: "big", Name: "big-0", State: overview.Ready, Booking: &model.Booking{GPUs: model.GPUList{"GPU-0", "GPU-1"}, Size: whole},
		}},
	}
	for _, uuid := range fleet.Replicas[0].Booking.GPUs {
		fleet.GPUs = append(fleet.GPUs, model.Usage{GPU: model.GPU{UUID: uuid, Node: "n", Memory: whole.Memory}, Booked: whole})
	}
	activity.Collected{}.AddTo(&fleet)
	text := strings.Join(strings.Fields(strings.Join(view.Screen{Width: 80, Height: 24}.Draw(&fleet), " ")), " ")
	for _, want := range []string{"n/0 [aaaaaaaaaa]", "n/1 [aaaaaaaaaa]", "big Ready 1/1", "big-0 n/0,1 2 x 16Gi"} {
		if strings.Count(text, want) != 1 {
			t.Errorf("%q is not once in %s", want, text)
		}
	}
}

func TestSmallScreenTellsWhereEachOfManyModelsIs(t *testing.T) {
	gpu := model.Usage{GPU: model.GPU{UUID: "GPU-0", Memory: 16 * slice.GiB, ParkMemory: 32 * slice.GiB}, ParkedMemory: 20 * slice.GiB}
	fleet := overview.Fleet{GPUs: []model.Usage{gpu}, HostMemory: overview.HostMemoryOf([]model.Usage{gpu})}
	for i := range 200 {
		f := overview.Function{
			Deployment: types.FunctionDeployment{Service: fmt.Sprintf("model-%03d", i)}, Count: function.Count{Replicas: 1},
			State: function.Stopped, Message: "stopped to make room", Place: function.PlaceStopped, NextCallSeconds: float64(2 + i%7),
		}
		replica := overview.Replica{Function: f.Deployment.Service, State: overview.Parked, Booking: &model.Booking{
			GPUs: model.GPUList{gpu.UUID}, Size: slice.Size{Memory: 8 * slice.GiB},
		}}
		switch {
		case i == 147, i == 199: // These two are 52 apart, so they would share a letter.
			f.State, f.Place, f.NextCallSeconds, replica.State = function.Ready, function.PlaceGPU, 0, overview.Ready
		case i < 10:
			f.State, f.Place, f.NextCallSeconds, f.HostMemory = function.Ready, function.PlaceParked, 0.6, 2*slice.GiB
		}
		fleet.Functions = append(fleet.Functions, f)
		if f.State == function.Ready {
			fleet.Replicas = append(fleet.Replicas, replica)
		}
	}
	activity.Collected{}.AddTo(&fleet)
	fleet.Functions[100].Calls.Waiting = 3
	lines := view.Screen{Width: 80, Height: 24}.Draw(&fleet)
	t.Log("\n" + strings.Join(lines, "\n"))
	text := strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
	for _, want := range []string{
		"[aaaaabbbbb]", "2 on a GPU model-147 model-199", "10 parked in 20Gi of 32Gi of host memory; a wake takes 600ms",
		"188 stopped; a load takes 2.0s to 8.0s", "model-020 and 176 more", "model-100 Stopped 0/0 load 4.0s 0 3 - 0", "b model-199 Ready 1/1 -",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	all := strings.Join(strings.Fields(strings.Join(view.Screen{}.Draw(&fleet), " ")), " ")
	if !strings.Contains(all, "model-009 Parked 1/1 __________ wake 600ms 2Gi") || strings.Contains(all, "WAITING OR WRONG") {
		t.Errorf("all of it is %s", all)
	}
}

// terminal keeps the last frame.
type terminal struct {
	mu    sync.Mutex
	frame string
}

func (s *terminal) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frame = string(p)
	return len(p), nil
}

func TestOldFiguresAreMarkedUntilTheProviderIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, out := time.Now(), &terminal{}
		go func() {
			_ = top.Top{Out: out, Screen: func() view.Screen { return view.Screen{Width: 80, Height: 24} }, Fetch: func(context.Context) (overview.Fleet, error) {
				switch at := time.Since(began) / (10 * time.Second); at {
				case 0, 2:
					return overview.Fleet{}, errors.New("it refuses the password\x1b]0;")
				case 4:
					time.Sleep(10 * time.Second)
				}
				return fleetOf(1, "resnet"), nil
			}}.Watch(t.Context())
		}()
		time.Sleep(8500 * time.Millisecond)
		for _, want := range []string{"refuses", "resnet", "OLD refuses resnet", "resnet", "OLD resnet", "resnet"} {
			out.mu.Lock()
			for _, word := range []string{"OLD", "refuses", "resnet", "\x1b]"} {
				if strings.Contains(out.frame, word) != strings.Contains(want, word) {
					t.Errorf("after %s it shows %q", time.Since(began), out.frame)
				}
			}
			out.mu.Unlock()
			time.Sleep(10 * time.Second)
		}
	})
}
