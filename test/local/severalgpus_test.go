package local_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestSeveralGPUs(t *testing.T) {
	t.Parallel()
	suite.SeveralGPUs(t, start(t, t.TempDir(), "--simulate-gpus", "8x16Gi").Provider)
}

func TestUpgradeKeepsAParkedReplicaOnAllItsGPUs(t *testing.T) {
	t.Parallel()
	p := startUpgradable(t, "--simulate-gpus", "2x16Gi")
	p.MustDeploy(t, p.Function("pair", "faas-slice/gpu-count=2", "FAAS_SLICE_SIMULATED_MEMORY=3Gi", "-residual-mib=256",
		"faas-slice/park-after=1h", "faas-slice/park-path=/sleep", "faas-slice/wake-path=/wake_up"))
	before := p.Call(t, "pair")
	p.MustDeploy(t, p.Function("guest", "kubeshare/gpu_request=0.5", "faas-slice/sharing=temporal", "com.openfaas.scale.zero=true"))
	p.Call(t, "guest")
	p.AwaitStatus(t, "pair", "1 parked")
	p.Upgrade(t)
	if after := p.Call(t, "pair"); after.PID != before.PID || after.Parked {
		t.Errorf("process %d answered in place of %d, parked %t", after.PID, before.PID, after.Parked)
	}
	for uuid := range strings.SplitSeq(before.Env["CUDA_VISIBLE_DEVICES"], ",") {
		p.AwaitSum(t, 1, "faas_slice_gpu_booked_compute_ratio", "gpu="+uuid)
		p.AwaitSum(t, 3<<30, "faas_slice_replica_gpu_memory_bytes", "gpu="+uuid)
	}
	// The new provider's first reading of other programs' memory counts at once.
	if held := harness.Sum(p.Metric(t, "faas_slice_gpu_held_by_others_memory_bytes")); held > 0 {
		t.Errorf("%v bytes are taken for other programs'", held)
	}
}

func TestFaultOfOneGPUMovesTheWholeReplica(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), "--simulate-gpus", "4x16Gi")
	p.MustDeploy(t, p.Function("pair", "faas-slice/gpu-count=2"))
	before := p.Call(t, "pair")
	faulty := strings.Split(before.Env["CUDA_VISIBLE_DEVICES"], ",")[1]
	stranger := exec.Command("sleep", "600")
	stranger.Env = []string{"CUDA_VISIBLE_DEVICES=" + faulty, "FAAS_SLICE_SIMULATED_XID=79"}
	harness.Must(t, stranger.Start())
	defer func() {
		harness.Must(t, stranger.Process.Kill())
		_ = stranger.Wait() // Its error is the signal.
	}()
	p.AwaitSum(t, 3, "faas_slice_gpu_healthy")
	p.AwaitSum(t, 0, "faas_slice_gpu_replicas", "gpu="+faulty)
	if gpus := p.Call(t, "pair").Env["CUDA_VISIBLE_DEVICES"]; strings.Contains(gpus, faulty) || strings.Count(gpus, ",") != 1 {
		t.Errorf("it is now on %s", gpus)
	}
	p.AwaitSum(t, 2, "faas_slice_gpu_booked_compute_ratio")
}
