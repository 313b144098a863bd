package suite

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	gpuCount = "faas-slice/gpu-count="
	// allGPUs is how many GPUs the provider of SeveralGPUs has.
	allGPUs = 8
)

// SeveralGPUs runs the tests of replicas on several GPUs. The provider has no function, and eight simulated GPUs of 16Gi,
// on one node or on two.
func SeveralGPUs(t *testing.T, p *harness.Provider) {
	p.AwaitSum(t, allGPUs, "faas_slice_gpu_available")
	for name, test := range (tests{
		"ReplicaGetsALinkedPairAndIsUpdatedAndScaled": replicaGetsALinkedPairAndIsUpdatedAndScaled,
		"ReplicaIsStoppedOnDemand":                    replicaOnSeveralGPUsIsStoppedOnDemand,
		"ReplicaParksByItsOwnPaths":                   replicaOnSeveralGPUsParksByItsOwnPaths,
		"ReplicaOverItsMemoryIsRestarted":             replicaOverItsMemoryOnSeveralGPUsIsRestarted,
		"CountThatNoNodeHasIsRefused":                 countThatNoNodeHasIsRefused,
		"SeededDeploysAndDeletesBookAllOrNone":        seededDeploysAndDeletesBookAllOrNone,
		"LargeReplicaOutlastsAStreamOfSmallOnes":      largeReplicaOutlastsAStreamOfSmallOnes,
	}) {
		t.Run(name, func(t *testing.T) { test(t, p) })
		p.AwaitEmpty(t)
	}
}

func fleetOf(t *testing.T, p *harness.Provider, query string) *overview.Fleet {
	t.Helper()
	var fleet overview.Fleet
	harness.Must(t, json.Unmarshal([]byte(p.Do(t, http.MethodGet, "/system/fleet"+query, "").Body), &fleet))
	return &fleet
}

// leaveOnePair books all GPUs but two for a pinned function.
func leaveOnePair(t *testing.T, p *harness.Provider) {
	t.Helper()
	const replicas = allGPUs/2 - 1
	p.MustDeploy(t, p.Function("filler", gpuCount+"2", fmt.Sprint(minimum, replicas)))
	p.AwaitReady(t, "filler", replicas)
}

func replicaGetsALinkedPairAndIsUpdatedAndScaled(t *testing.T, p *harness.Provider) {
	const ours = "function_name=pair.openfaas-fn"
	// The first two free GPUs then have no NVLink between them.
	p.MustDeploy(t, p.Function("spoiler", quarter, "kubeshare/GPUID="+fleetOf(t, p, "").GPUs[0].UUID))
	p.AwaitReady(t, "spoiler", 1)
	p.MustDeploy(t, p.Function("pair", gpuCount+"2", "FAAS_SLICE_SIMULATED_MEMORY=3Gi"))
	env := p.Call(t, "pair").Env
	gpus := strings.Split(env["CUDA_VISIBLE_DEVICES"], ",")
	if len(gpus) != 2 || fleetOf(t, p, "").GPU(gpus[0]).Links.ByUUID()[gpus[1]] < model.NVLink {
		t.Fatalf("its GPUs %q are no linked pair", gpus)
	}
	for name, want := range map[string]string{
		"NVIDIA_VISIBLE_DEVICES": env["CUDA_VISIBLE_DEVICES"], "CUDA_MPS_PIPE_DIRECTORY": "",
		"FAAS_SLICE_GPU_MEM_BYTES": fmt.Sprint(16 << 30), "FAAS_SLICE_GPU_MEM_FRACTION": "0.909",
	} {
		if env[name] != want {
			t.Errorf("%s is %q, and not %q", name, env[name], want)
		}
	}
	for _, uuid := range gpus {
		p.AwaitSum(t, 1, "faas_slice_gpu_booked_compute_ratio", "gpu="+uuid)
		p.AwaitSum(t, 16<<30, "faas_slice_gpu_booked_memory_bytes", "gpu="+uuid)
		p.Nodes().AwaitSum(t, 3<<30, "faas_slice_replica_gpu_memory_bytes", ours, "gpu="+uuid)
	}
	p.AwaitSum(t, 1, "faas_slice_function_ready_replicas", ours)
	harness.Eventually(t, func() error {
		if replicas := fleetOf(t, p, "?live=1&function=pair").Replicas; len(replicas) != 1 || replicas[0].UsedMemory != 3<<30 {
			return fmt.Errorf("its replicas are %+v", replicas)
		}
		return nil
	})

	stop := p.Load(t, "pair?sleep=20ms", 2)
	next := p.Function("pair", "VERSION=2")
	next.Limits = &types.FunctionResources{NvidiaGPU: "2"}
	p.MustUpdate(t, next)
	harness.Eventually(t, func() error { return harness.Contains(p.Call(t, "pair").Env["VERSION"], "2") })
	harness.Must(t, p.ScaleFunction(t.Context(), "pair", "", 3))
	p.AwaitReady(t, "pair", 3)
	p.AwaitSum(t, 6.25, "faas_slice_gpu_booked_compute_ratio")
	harness.Must(t, p.ScaleFunction(t.Context(), "pair", "", 1))
	p.AwaitSum(t, 2.25, "faas_slice_gpu_booked_compute_ratio")
	stop()
}

func replicaOnSeveralGPUsIsStoppedOnDemand(t *testing.T, p *harness.Provider) {
	leaveOnePair(t, p)
	p.MustDeploy(t, p.Function("wide", gpuCount+"2", givesWay))
	before := p.Call(t, "wide")
	for _, name := range []string{"left", "right"} {
		p.MustDeploy(t, p.Function(name, whole, givesWay))
		p.Call(t, name)
	}
	p.AwaitStatus(t, "wide", "stopped to make room for left")
	after := p.Call(t, "wide")
	if !after.Began.After(before.Began) || after.Env["CUDA_VISIBLE_DEVICES"] != before.Env["CUDA_VISIBLE_DEVICES"] {
		t.Errorf("a process of %s answered, on %s", after.Began, after.Env["CUDA_VISIBLE_DEVICES"])
	}
	for _, name := range []string{"left", "right"} {
		p.AwaitStatus(t, name, "stopped to make room for wide")
	}
}

func replicaOnSeveralGPUsParksByItsOwnPaths(t *testing.T, p *harness.Provider) {
	leaveOnePair(t, p)
	settings := parksByPath(gpuCount+"2", twoGi, parksLate, "FAAS_SLICE_SIMULATED_MEMORY=1.5Gi", "-residual-mib=256")
	p.MustDeploy(t, p.Function("yin", settings...))
	first := p.Call(t, "yin")
	p.MustDeploy(t, p.Function("yang", settings...))
	p.Call(t, "yang")
	p.AwaitStatus(t, "yin", "1 parked")
	for uuid := range strings.SplitSeq(first.Env["CUDA_VISIBLE_DEVICES"], ",") {
		p.AwaitSum(t, 2<<30+256<<20, "faas_slice_gpu_booked_memory_bytes", "gpu="+uuid)
		p.Nodes().AwaitSum(t, 256<<20, "faas_slice_replica_gpu_memory_bytes", "function_name=yin.openfaas-fn", "gpu="+uuid)
	}
	p.AwaitSum(t, 2*2<<30, "faas_slice_node_parked_memory_bytes")

	for _, name := range []string{"yin", "yang", "yin"} {
		if reply := p.Call(t, name+"?gpu=1"); reply.Parked || reply.Held || name == "yin" && !reply.Began.Equal(first.Began) {
			t.Errorf("%s answered from a process of %s, parked %t, held %t", name, reply.Began, reply.Parked, reply.Held)
		}
	}
	// Each of the two enforcers would have made its calls before the last one was answered.
	harness.Eventually(t, func() error {
		calls := slices.DeleteFunc(texts(p.Logs(t, "name=yin")), func(line string) bool {
			return !strings.HasPrefix(line, "POST /sleep") && !strings.HasPrefix(line, "POST /wake_up")
		})
		if !slices.Equal(calls, slices.Repeat([]string{"POST /sleep?level=1", "POST /wake_up"}, 2)) {
			return fmt.Errorf("its server has had the calls %q", calls)
		}
		return nil
	})
	p.AwaitSum(t, 0, "faas_slice_function_restarts_total", "function_name=yin.openfaas-fn")
}

func replicaOverItsMemoryOnSeveralGPUsIsRestarted(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("modest", gpuCount+"2", twoGi, "FAAS_SLICE_SIMULATED_MEMORY=2Gi"))
	p.MustDeploy(t, p.Function("glutton", gpuCount+"2", twoGi, "FAAS_SLICE_SIMULATED_MEMORY=3Gi"))
	p.AwaitStatus(t, "glutton", "its peak was 3Gi, and its cap is 2Gi", "for each of the 2 GPUs")
	p.AwaitReady(t, "modest", 1)
	if status := statusOf(t, p, "modest"); strings.Contains(status, "restart") {
		t.Errorf("the status of a replica that keeps to its cap on each GPU is %q", status)
	}
}

func countThatNoNodeHasIsRefused(t *testing.T, p *harness.Provider) {
	onNode := map[string]int{}
	most := 0
	for _, gpu := range fleetOf(t, p, "").GPUs {
		onNode[gpu.Node]++
		most = max(most, onNode[gpu.Node])
	}
	status, err := p.Deploy(t.Context(), p.Function("huge", fmt.Sprint(gpuCount, most+1)))
	if status != http.StatusBadRequest || harness.Contains(fmt.Sprint(err), "no node", fmt.Sprint(most)) != nil {
		t.Errorf("the deploy gave %d, %v", status, err)
	}
	if _, err := p.GetFunction(t.Context(), "huge", ""); err == nil {
		t.Error("the function was stored")
	}
	p.MustDeploy(t, p.Function("largest", fmt.Sprint(gpuCount, most)))
	if gpus := strings.Split(p.Call(t, "largest").Env["CUDA_VISIBLE_DEVICES"], ","); len(gpus) != most {
		t.Errorf("a replica on all of a node's %d GPUs has %q", most, gpus)
	}
}
