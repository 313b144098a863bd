package suite

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	temporal = "faas-slice/sharing=temporal"
	parkSoon = "faas-slice/park-after=1s"
)

// AwaitHeld waits until a function that works meets the gate.
func AwaitHeld(t *testing.T, p *harness.Provider, name string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !p.Call(t, name+"?gpu=300").Held {
			return errors.New("it is not held")
		}
		return nil
	})
}

func gateHoldsAReplicaToItsLimitAndIsResizedLive(t *testing.T, p *harness.Provider) {
	const ours = "function_name=gated.openfaas-fn"
	p.MustDeploy(t, p.Function("gated", quarter, temporal, twoGi, "FAAS_SLICE_SIMULATED_MEMORY=1Gi"))
	before := p.Call(t, "gated")
	AwaitHeld(t, p, "gated")
	nodes := p.Nodes()
	nodes.AwaitSum(t, 1<<30, "faas_slice_replica_gpu_memory_bytes", ours)
	nodes.AwaitSum(t, 2<<30, "faas_slice_replica_gpu_memory_cap_bytes", ours)
	harness.Eventually(t, func() error {
		if harness.Sum(nodes.Metric(t, "faas_slice_replica_gate_seconds_total", ours)) == 0 {
			return errors.New("it has been given no time")
		}
		return nil
	})

	// The last asks for memory alone, which is an eighth of the card.
	for i, shares := range []string{"kubeshare/gpu_request=0.5 kubeshare/gpu_limit=1", quarter + " kubeshare/gpu_limit=1", ""} {
		request := []float64{0.5, 0.25, 0.125}[i]
		p.MustUpdate(t, p.Function("gated", append(strings.Fields(shares), twoGi, "FAAS_SLICE_SIMULATED_MEMORY=1Gi")...))
		nodes.AwaitSum(t, request, "faas_slice_replica_gpu_request_ratio", ours)
		nodes.AwaitSum(t, 1, "faas_slice_replica_gpu_limit_ratio", ours)
		p.AwaitSum(t, request, "faas_slice_gpu_booked_compute_ratio")
	}
	if after := p.Call(t, "gated?gpu=1000"); after.Held || after.Instance != before.Instance || after.Uptime < before.Uptime {
		t.Errorf("with a limit of 1, %s became %+v", before.Instance, after)
	}
}

func replicaThatOutgrowsItsGPUMovesAndLosesNoCall(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("settled", "kubeshare/gpu_request=0.5", temporal, twoGi))
	p.AwaitReady(t, "settled", 1)
	p.MustDeploy(t, p.Function("growing", quarter, temporal, twoGi))
	before := p.Call(t, "growing").Env["CUDA_VISIBLE_DEVICES"]
	defer p.Load(t, "growing?sleep=20ms", 2)()
	p.MustUpdate(t, p.Function("growing", "kubeshare/gpu_request=0.75", temporal, twoGi))
	p.AwaitSum(t, 0.5, "faas_slice_gpu_booked_compute_ratio", "gpu="+before)
	p.AwaitSum(t, 1.25, "faas_slice_gpu_booked_compute_ratio")
}

func replicaOverItsMemoryIsRestarted(t *testing.T, p *harness.Provider) {
	for _, mode := range []string{"spatial", "temporal"} {
		// It has two processes on the GPU, and neither is over the cap alone.
		p.MustDeploy(t, p.Function(mode, quarter, twoGi, "faas-slice/sharing="+mode, "-children", "FAAS_SLICE_SIMULATED_MEMORY=1.5Gi"))
	}
	for _, mode := range []string{"spatial", "temporal"} {
		p.AwaitStatus(t, mode, "went over its GPU memory: its peak was 3Gi, and its cap is 2Gi")
	}
}

func parkingThatFailsLosesNoCall(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("unwakeable", twoGi, parkSoon, "FAAS_SLICE_SIMULATED_FAIL=restore"))
	p.MustDeploy(t, p.Function("unparkable", twoGi, parkSoon, "FAAS_SLICE_SIMULATED_FAIL=checkpoint"))
	p.AwaitStatus(t, "unwakeable", "1 of 1 replicas ready, 1 parked")
	p.AwaitSum(t, 2<<30, "faas_slice_gpu_booked_memory_bytes")
	p.Call(t, "unwakeable?gpu=1")
	p.AwaitStatus(t, "unwakeable", "restart 1 of", "it could not be woken")
	p.AwaitStatus(t, "unparkable", "restart 1 of", "as it cannot be parked: checkpoint failed", "unsound")
	p.Call(t, "unparkable?gpu=1")
}

func conflictingSharingIsRefused(t *testing.T, p *harness.Provider) {
	for settings, words := range map[string]string{
		parkSoon + " faas-slice/sharing=spatial": "cannot park a client of MPS", parkSoon + " kubeshare/gpu_partition=50": "cannot park a client of MPS",
		temporal + " kubeshare/gpu_partition=50": "needs MPS", "faas-slice/park-after=soon": "is not a time", "faas-slice/park-after=0": "never park",
	} {
		d := p.Function("conflicting", append(strings.Fields(settings), twoGi)...)
		if status, err := p.Deploy(t.Context(), d); status != http.StatusBadRequest || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s gave %d, %v", settings, status, err)
		}
	}
}

// FiveModelsShareOneGPU needs an empty GPU of 4Gi. Meanwhile, where set, runs while at least four of them are parked.
func FiveModelsShareOneGPU(t *testing.T, p *harness.Provider, meanwhile func()) {
	names, uuid := []string{"m0", "m1", "m2", "m3", "m4"}, p.Metric(t, "faas_slice_gpu_replicas")[0].Labels["gpu"]
	for _, name := range names {
		p.MustDeploy(t, p.Function(name, "kubeshare/gpu_mem=3Gi", "faas-slice/park-after=30s", "kubeshare/GPUID="+uuid, "FAAS_SLICE_SIMULATED_MEMORY=3Gi"))
	}
	began := map[string]time.Time{}
	for _, name := range names {
		p.AwaitReady(t, name, 1)
		began[name] = p.Call(t, name).Began
	}
	call := func(name string) {
		reply, err := p.TryCall(t.Context(), name+"?sleep=20ms")
		booked := harness.Sum(p.Metric(t, "faas_slice_gpu_booked_memory_bytes"))
		if err != nil || reply.Parked || !reply.Began.Equal(began[name]) || booked > 4<<30 {
			t.Errorf("%s gave %v from a process of %s, parked %t, with %.0f bytes booked", name, err, reply.Began, reply.Parked, booked)
		}
	}
	random := rand.New(rand.NewPCG(6, 6))
	for range 12 {
		call(names[random.IntN(len(names))])
	}
	if meanwhile != nil {
		meanwhile()
	}
	var callers sync.WaitGroup
	for _, name := range names {
		for range 3 {
			callers.Go(func() {
				for range 15 {
					call(name)
				}
			})
		}
	}
	callers.Wait()
	p.AwaitSum(t, 4, "faas_slice_replica_parked")
	p.Nodes().AwaitSum(t, 3<<30, "faas_slice_replica_gpu_memory_bytes")
}
