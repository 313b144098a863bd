package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// These end a stack's line for a function of 10Gi, of which a GPU of 16Gi holds one.
const (
	pinned = ": {image: f, annotations: {kubeshare/gpu_mem: 10Gi}}\n"
	stops  = ": {image: f, labels: {com.openfaas.scale.zero: true}, annotations: {kubeshare/gpu_mem: 10Gi}}\n"
	parks  = ": {image: f, annotations: {kubeshare/gpu_mem: 10Gi, faas-slice/park-after: 1m}}\n"
)

func oneGPU() plan.Target {
	return plan.OnGPUs([]model.GPU{{UUID: "GPU-0", Memory: 16 * slice.GiB}})
}

// planOn returns the report, and all that it prints with single spaces between the words.
func planOn(t *testing.T, target plan.Target, functions string) (plan.Report, string) {
	t.Helper()
	var (
		input plan.Input
		out   strings.Builder
	)
	input.Read("f.yml", strings.NewReader(head+functions))
	r := plan.Make(input, target)
	if err := r.Write(&out); err != nil {
		t.Fatal(err)
	}
	r.WriteProblems(&out)
	t.Logf("\n%.3000s", &out)
	return r, strings.Join(strings.Fields(out.String()), " ")
}

func requireAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("the plan lacks %q", want)
		}
	}
}

func many(count int, kind string) (functions string) {
	for i := range count {
		functions += fmt.Sprint("  m", i, kind)
	}
	return functions
}

func countPlaces(r plan.Report) string {
	count := map[function.Place]int{}
	for _, f := range r.Functions {
		count[f.Place]++
	}
	return fmt.Sprint(count)
}

func TestModelsThatScaleToZeroTakeTurns(t *testing.T) {
	r, text := planOn(t, oneGPU(), many(3, stops))
	if !r.OK || countPlaces(r) != "map[gpu:1 stopped:2]" || r.Parking != nil || len(r.Needed.More) > 0 {
		t.Errorf("%s: %+v", countPlaces(r), r)
	}
	requireAll(t, text, "stopped until called load", "Everything fits by taking turns, on 1 of 1 GPU.")
}

func TestShortHostMemoryStopsModelsAndAsksForNoGPU(t *testing.T) {
	for _, c := range []struct {
		models int
		budget slice.Bytes
		want   string
	}{
		{20, 0, "map[gpu:1 stopped:19]"},
		{500, 105 * slice.GiB, "map[gpu:1 parked:10 stopped:489]"},
	} {
		target := oneGPU()
		target.SetParkMemory(c.budget)
		r, text := planOn(t, target, many(c.models, parks))
		if !r.OK || countPlaces(r) != c.want || len(r.Needed.More) > 0 || !r.Parking.Short {
			t.Errorf("with %s: %s, %+v, %+v", c.budget, countPlaces(r), r.Needed, r.Parking)
		}
		requireAll(t, text, " of "+c.budget.String(),
			fmt.Sprintf("more would be stopped in place of parking; --park-memory %dGi would park them all", 10*c.models))
	}
}

func TestAdvisedHostMemoryParksThemAll(t *testing.T) {
	target := oneGPU()
	target.SetParkMemory(15 * slice.GiB)
	short, _ := planOn(t, target, many(4, parks))
	target.SetParkMemory(short.Parking.All)
	r, text := planOn(t, target, many(4, parks))
	if len(short.Parking.StoppedInstead) != 2 || r.Parking.Short || countPlaces(r) != "map[gpu:1 parked:3]" {
		t.Errorf("%+v, and then %s", short.Parking, countPlaces(r))
	}
	requireAll(t, text, "GPU 0, parked wake", "30Gi of 40Gi")
}

func TestModelThatPinnedOnesKeepOutIsAnError(t *testing.T) {
	for _, functions := range []string{"  rock" + pinned + "  guest" + stops, "  guest" + stops + "  rock" + pinned} {
		r, _ := planOn(t, oneGPU(), functions)
		if r.OK || len(r.Errors) != 1 || r.Errors[0].Function != "guest" || r.Needed.GPUs != 2 {
			t.Fatalf("%+v", r)
		}
		requireAll(t, r.Errors[0].Message, "could never be loaded", "rock is pinned", function.LabelZero)
	}
}

// deployedTarget has a function that was stopped to give way, and a parked one whose server still holds 2Gi.
func deployedTarget() plan.Target {
	target := oneGPU()
	deployed := func(name string, labels, annotations map[string]string, residency function.Residency) {
		annotations[slice.KeyMemory] = "10Gi"
		residency.Revision = "1"
		target.Functions = append(target.Functions, overview.Function{
			Deployment: types.FunctionDeployment{
				Service: name, Namespace: function.DefaultNamespace, Image: "f", Labels: &labels, Annotations: &annotations,
			},
			Count: function.Count{Replicas: 1}, Revision: "1", Residency: residency,
		})
	}
	deployed("stopped", map[string]string{function.LabelZero: "true"}, map[string]string{slice.KeySharing: "spatial"},
		function.Residency{Unloaded: true, Why: "stopped to make room", LoadTook: 7 * time.Second})
	target.Functions[0].State = function.Stopped
	deployed("asleep", nil, map[string]string{slice.KeyParkAfter: "1m", slice.KeyParkPath: "/sleep", slice.KeyWakePath: "/wake", slice.KeySharing: "spatial"},
		function.Residency{})
	target.Replicas = []overview.Replica{{
		Function: "asleep", Namespace: function.DefaultNamespace, Name: "asleep-0", Revision: "1", State: overview.Parked, Residual: 2 * slice.GiB,
		Booking: &model.Booking{
			GPUs: model.GPUList{"GPU-0"}, Size: slice.Size{Compute: 625, Memory: 10 * slice.GiB}, Mode: slice.Spatial, Parkable: true, ParksByPath: true,
		},
	}}
	return target
}

func TestDeployedModelsStayWhereTheyAre(t *testing.T) {
	r, _ := planOn(t, deployedTarget(), "  small: {image: f, annotations: {kubeshare/gpu_mem: 1Gi, faas-slice/sharing: spatial}}\n")
	if gpu := r.GPUs[0]; !r.OK || gpu.Booked.Memory != 3*slice.GiB || gpu.ParkedMemory != 10*slice.GiB || len(r.Preempted) > 0 {
		t.Errorf("%+v", r)
	}
}

func TestDeployedModelGivesWayToANewOneUnlessItIsInUse(t *testing.T) {
	for inUse, want := range map[bool]string{false: "awake.openfaas-fn would be stopped until its next call", true: "stopped until called"} {
		target := deployedTarget()
		target.Functions = target.Functions[:1]
		awake, replica := &target.Functions[0], &target.Replicas[0]
		awake.Deployment.Service, awake.State, awake.Place = "awake", function.Ready, function.PlaceGPU
		awake.Residency = function.Residency{Revision: "1", InUse: inUse}
		replica.Function, replica.State, replica.Residual = "awake", overview.Ready, 0
		replica.Booking.Parkable, replica.Booking.ParksByPath = false, false
		r, text := planOn(t, target, "  new"+stops)
		if !r.OK || len(r.Preempted) > 0 || (len(r.Unloaded) == 0) != inUse {
			t.Errorf("%+v", r)
		}
		requireAll(t, text, want)
		_, text = planOn(t, target, "  rock"+pinned)
		requireAll(t, text, "rock 0 10Gi, temporal GPU 0", "error: awake, which is deployed, could never be loaded")
	}
}

func TestPinnedFunctionMayNotKeepOutAModelThatHasNoReplica(t *testing.T) {
	for _, state := range []function.State{function.Stopped, function.Failing, function.ScaledToZero} {
		target := deployedTarget()
		target.Functions, target.Replicas = target.Functions[:1], nil
		f := &target.Functions[0]
		f.State, f.Place, f.Residency.Crashed = state, function.PlaceStopped, state == function.Failing
		if state == function.ScaledToZero {
			f.Replicas = 0
		}
		if r, text := planOn(t, target, "  new"+stops); !r.OK || r.Functions[0].Place != function.PlaceGPU || len(r.Unloaded) > 0 {
			t.Errorf("beside a model that is %s: %s", state, text)
		}
		_, text := planOn(t, target, "  rock"+pinned)
		requireAll(t, text, "error: stopped, which is deployed, could never be loaded")
	}
}

func TestModelAtZeroThatIsKeptOutAlreadyFailsNoPlan(t *testing.T) {
	target := deployedTarget()
	atZero, rock, replica := &target.Functions[0], &target.Functions[1], &target.Replicas[0]
	atZero.State, atZero.Place, atZero.Replicas = function.ScaledToZero, function.PlaceStopped, 0
	rock.Deployment.Annotations = &map[string]string{slice.KeyMemory: "10Gi", slice.KeySharing: "spatial"}
	replica.State, replica.Residual, replica.Booking.Parkable, replica.Booking.ParksByPath = overview.Ready, 0, false, false
	if r, text := planOn(t, target, "  cpu: {image: f}\n"); !r.OK {
		t.Error(text)
	}
}

func TestAwakeServerKeepsTheHostMemoryOfItsLastParking(t *testing.T) {
	for keeps, want := range map[bool]slice.Bytes{false: 0, true: 10 * slice.GiB} {
		target := deployedTarget()
		replica := &target.Replicas[0]
		replica.State, replica.Residual, replica.KeepsHostMemory = overview.Ready, 0, keeps
		if r, _ := planOn(t, target, "  cpu: {image: f}\n"); r.GPUs[0].ParkedMemory != want {
			t.Errorf("where keepsHostMemory is %t: %+v", keeps, r.GPUs[0])
		}
	}
}

func TestNextCallHasTheTimeThatTheProviderMeasured(t *testing.T) {
	r, text := planOn(t, deployedTarget(), "  stopped"+stops+"  new"+stops+"  newer"+stops)
	if !r.OK || r.Functions[0].NextCallSeconds != 7 || r.Functions[1].NextCallSeconds != 0 {
		t.Errorf("%+v", r)
	}
	requireAll(t, text, "stopped until called load 7.0s")
}

func TestPinnedFunctionThatKeepsADeployedModelOutIsAnError(t *testing.T) {
	target := deployedTarget()
	target.Functions, target.Replicas = target.Functions[:1], nil
	r, text := planOn(t, target, "  rock"+pinned)
	if r.OK {
		t.Error("it is OK")
	}
	requireAll(t, text, "error: stopped, which is deployed, could never be loaded", "rock is pinned")
}
