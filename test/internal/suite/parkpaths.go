package suite

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// parksByPath gives the settings of a function that parks itself as vLLM does, with more settings added.
func parksByPath(settings ...string) []string {
	return append([]string{"faas-slice/park-path=/sleep?level=1", "faas-slice/wake-path=wake_up"}, settings...)
}

func serversThatParkThemselvesTakeTurnsAndKeepTheirResidualBooked(t *testing.T, p *harness.Provider) {
	for _, mode := range []string{"spatial", "temporal"} {
		t.Run(mode, func(t *testing.T) { takeTurnsByPath(t, p, mode) })
		p.AwaitEmpty(t)
	}
}

func takeTurnsByPath(t *testing.T, p *harness.Provider, mode string) {
	uuid := p.Metric(t, "faas_slice_gpu_replicas")[0].Labels["gpu"]
	settings := parksByPath(
		"kubeshare/gpu_request=0.6", twoGi, "kubeshare/GPUID="+uuid, "faas-slice/sharing="+mode, "faas-slice/park-after=1h")
	// The plain one tells the simulated GPU nothing of its memory, like any server that was not written for it.
	plain, measured := "plain-"+mode, "measured-"+mode
	p.MustDeploy(t, p.Function(plain, settings...))
	p.MustDeploy(t, p.Function(measured, append(settings,
		"FAAS_SLICE_SIMULATED_MEMORY=1.5Gi", "-residual-mib=256", "-sleep-takes=100ms", "-wake-takes=100ms")...))
	began := map[string]time.Time{plain: p.Call(t, plain).Began, measured: p.Call(t, measured).Began}
	for _, turn := range []struct {
		name, other string
		booked      float64
	}{{plain, measured, 2<<30 + 256<<20}, {measured, plain, 2 << 30}, {plain, measured, 2<<30 + 256<<20}} {
		reply := p.Call(t, turn.name+"?gpu=1")
		if joinedMPS := reply.Env["CUDA_MPS_PIPE_DIRECTORY"] != ""; reply.Parked || !reply.Began.Equal(began[turn.name]) || joinedMPS != (mode == "spatial") {
			t.Errorf("%s answered from a process of %s, parked %t, with MPS %t", turn.name, reply.Began, reply.Parked, joinedMPS)
		}
		p.AwaitStatus(t, turn.other, "1 parked")
		p.AwaitSum(t, turn.booked, "faas_slice_gpu_booked_memory_bytes")
	}
	p.Nodes().AwaitSum(t, 256<<20, "faas_slice_replica_gpu_memory_bytes")
	harness.Eventually(t, func() error {
		return harness.Contains(strings.Join(texts(p.Logs(t, "name="+plain)), "\n"), "POST /sleep?level=1", "POST /wake_up")
	})
}

func serverWhosePathFailsIsStoppedAndLosesNoCall(t *testing.T, p *harness.Provider) {
	parkFaults := map[string]string{
		"fail":     `POST /sleep?level=1 (faas-slice/park-path) answered 500 Internal Server Error, "the allocator is broken"`,
		"redirect": "redirects are not followed",
		"hang":     "did not answer within 10s",
		"nothing":  "freed next to nothing",
	}
	began := map[string]time.Time{}
	deploy := func(name, flag string) {
		p.MustDeploy(t, p.Function(name, parksByPath(
			"kubeshare/gpu_mem=512Mi", "FAAS_SLICE_SIMULATED_MEMORY=512Mi", parkSoon, "-residual-mib=64", flag)...))
		began[name] = p.Call(t, name).Began
	}
	for fault := range parkFaults {
		deploy("park-"+fault, "-sleep-fault="+fault)
	}
	wakeFaults := []string{"fail", "hang"}
	for _, fault := range wakeFaults {
		deploy("wake-"+fault, "-wake-fault="+fault)
	}
	var callers sync.WaitGroup
	defer callers.Wait()
	expectNewProcess := func(name string) {
		callers.Go(func() {
			if reply, err := p.TryCall(t.Context(), name); err != nil || !reply.Began.After(began[name]) || reply.Parked {
				t.Errorf("%s gave %v from a process of %s, parked %t", name, err, reply.Began, reply.Parked)
			}
		})
	}
	for _, fault := range wakeFaults {
		p.AwaitStatus(t, "wake-"+fault, "1 parked")
		expectNewProcess("wake-" + fault)
	}
	for fault, cause := range parkFaults {
		p.AwaitStatus(t, "park-"+fault, "stopped", cause)
	}
	callers.Wait()
	// The replicas that took the place of those that could not wake stay awake, and nothing else is left on the GPUs.
	p.AwaitSum(t, float64(len(wakeFaults)*512<<20), "faas_slice_gpu_booked_memory_bytes")
	p.Nodes().AwaitSum(t, float64(len(wakeFaults)*512<<20), "faas_slice_replica_gpu_memory_bytes")
	for fault := range parkFaults {
		expectNewProcess("park-" + fault)
	}
}

func parkedServerThatWakesItselfIsReplaced(t *testing.T, p *harness.Provider) {
	const ours = "function_name=restless.openfaas-fn"
	p.MustDeploy(t, p.Function("restless", parksByPath(twoGi, parkSoon, "FAAS_SLICE_SIMULATED_MEMORY=2Gi", "-residual-mib=64")...))
	before := p.Call(t, "restless")
	nodes := p.Nodes()
	nodes.AwaitSum(t, 2<<30, "faas_slice_replica_gpu_memory_cap_bytes", ours)
	first := nodes.Metric(t, "faas_slice_replica_gpu_memory_cap_bytes", ours)[0].Labels["replica"]
	p.Do(t, http.MethodPost, "/function/restless/wake-self", "")
	nodes.AwaitSum(t, 0, "faas_slice_replica_gpu_memory_cap_bytes", "replica="+first)
	if after := p.Call(t, "restless"); !after.Began.After(before.Began) {
		t.Errorf("its process is still that of %s", after.Began)
	}
}
