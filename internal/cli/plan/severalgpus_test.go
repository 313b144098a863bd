package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/openfaas/faas-provider/types"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// onNodes gives a target whose nodes have those numbers of GPUs of 16Gi. A single node stands for one machine.
func onNodes(counts ...int) plan.Target {
	var gpus []model.GPU
	for node, count := range counts {
		for range count {
			gpu := model.GPU{UUID: fmt.Sprint("GPU-", len(gpus)), Model: "T4", Memory: 16 * slice.GiB}
			if len(counts) > 1 {
				gpu.Node = fmt.Sprint("n", node)
			}
			gpus = append(gpus, gpu)
		}
	}
	return plan.OnGPUs(gpus)
}

func takes(name string, gpus, replicas int) string {
	return fmt.Sprintf("  %s: {image: f, labels: {com.openfaas.scale.min: %d}, annotations: {faas-slice/gpu-count: %d}}\n", name, replicas, gpus)
}

func TestReplicasOnSeveralGPUsAreShownAndCounted(t *testing.T) {
	r, text := planOn(t, onNodes(4), "  small"+pinned+takes("pair", 2, 2))
	if r.OK || !slices.Equal(r.Functions[1].Replicas[0].GPUs, []int{1, 2}) || r.Functions[0].Replicas[0].GPUs != nil {
		t.Errorf("%+v", r.Functions)
	}
	requireAll(t, text, "pair 0 2 whole GPUs GPUs 1,2", "pair 1 2 whole GPUs waits", "finds at most 1",
		"Everything would fit on 5 GPUs: 1 more with 16Gi.")
}

func TestClusterGrowsByWholeSets(t *testing.T) {
	// A free GPU is left on each node, which no added GPU can be paired with.
	_, text := planOn(t, onNodes(3, 3), takes("pair", 2, 3))
	requireAll(t, text, "Everything would fit on 6 GPUs: 2 more with 16Gi, on one node.")
	_, text = planOn(t, onNodes(2, 4), takes("big", 4, 3))
	requireAll(t, text, "Everything would fit on 12 GPUs: 8 more with 16Gi, on nodes with 4 each.")
}

func TestCountThatNoNodeHasIsAnError(t *testing.T) {
	r, text := planOn(t, onNodes(2, 3), takes("big", 4, 1)+takes("pair", 2, 1))
	if len(r.Errors) != 1 || len(r.Functions) != 1 {
		t.Errorf("%+v", r)
	}
	requireAll(t, text, "big", "the most that a node has is 3 (T4)")
}

func TestHostMemoryIsCountedForEachGPUOfAReplica(t *testing.T) {
	const parksOnTwo = ": {image: f, annotations: {faas-slice/gpu-count: 2, kubeshare/gpu_mem: 10Gi, " +
		"faas-slice/park-after: 1m, faas-slice/park-path: /sleep, faas-slice/wake-path: /wake_up}}\n"
	target := onNodes(2)
	target.SetParkMemory(25 * slice.GiB)
	r, text := planOn(t, target, many(3, parksOnTwo))
	if !r.OK || countPlaces(r) != "map[gpu:1 parked:1 stopped:1]" {
		t.Errorf("%s: %+v", countPlaces(r), r)
	}
	requireAll(t, text, "2 whole GPUs, 10Gi on each GPUs 0,1, parked", "20Gi of 25Gi", "--park-memory 60Gi would park them all")
}

func TestDeployedReplicasThatWouldBeMovedAreListed(t *testing.T) {
	target := onNodes(3)
	for i, name := range []string{"a", "b", "c"} {
		annotations := map[string]string{slice.KeyRequest: "0.5"}
		target.Functions = append(target.Functions, overview.Function{
			Deployment: types.FunctionDeployment{Service: name, Namespace: function.DefaultNamespace, Image: "f", Annotations: &annotations},
			Count:      function.Count{Replicas: 1}, Revision: "1",
		})
		target.Replicas = append(target.Replicas, overview.Replica{
			Function: name, Namespace: function.DefaultNamespace, Name: name + "-1-0", Revision: "1",
			Booking: &model.Booking{
				GPUs: model.GPUList{target.GPUs[i].UUID}, Size: slice.Size{Compute: 500, Memory: 8 * slice.GiB}, Mode: slice.Spatial,
			},
		})
	}
	if r, _ := planOn(t, target, takes("pair", 2, 1)); r.OK || len(r.Moved) > 0 {
		t.Errorf("where they cannot all be packed: %+v", r)
	}
	target.GPUs = append(target.GPUs, onNodes(4).GPUs[3])
	r, text := planOn(t, target, takes("pair", 2, 1))
	if !r.OK || len(r.Moved) != 1 || len(r.Preempted) > 0 {
		t.Errorf("%+v", r)
	}
	requireAll(t, text, "a.openfaas-fn would have 1 replica moved to other GPUs")
}

func TestNeededGPUsHoldReplicasOnSeveralAndOneFewerDoesNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stack := head + takes("big", 4, 1)
		for i := range rapid.IntRange(1, 5).Draw(t, "functions") {
			if gpus := rapid.SampledFrom([]int{0, 1, 2, 4}).Draw(t, "gpus"); gpus > 0 {
				stack += takes(fmt.Sprint("f", i), gpus, rapid.IntRange(1, 3).Draw(t, "replicas"))
			} else {
				stack += fmt.Sprint("  f", i, ": {image: f, annotations: {kubeshare/gpu_request: 0.4}}\n")
			}
		}
		needed := planned(stack, rapid.IntRange(4, 12).Draw(t, "present")).Needed.GPUs
		if !planned(stack, needed).OK || planned(stack, needed-1).OK {
			t.Fatalf("%d is not just enough for\n%s", needed, stack)
		}
	})
}
