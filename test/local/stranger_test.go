package local_test

import (
	"os/exec"
	"sync"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestMemoryThatAStrangerHoldsIsNotBooked(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir())
	const held = "faas_slice_gpu_held_by_others_memory_bytes"
	uuid := p.Metric(t, "faas_slice_gpu_replicas")[0].Labels["gpu"]
	stranger := exec.Command("sleep", "600")
	stranger.Env = []string{"CUDA_VISIBLE_DEVICES=" + uuid, "FAAS_SLICE_SIMULATED_MEMORY=10Gi"}
	harness.Must(t, stranger.Start())
	end := sync.OnceFunc(func() {
		harness.Must(t, stranger.Process.Kill())
		_ = stranger.Wait() // Its error is the signal.
	})
	defer end()
	p.AwaitSum(t, 10<<30, held, "gpu="+uuid)

	p.MustDeploy(t, p.Function("large", "kubeshare/gpu_request=0.25", "kubeshare/gpu_mem=8Gi", "kubeshare/GPUID="+uuid))
	p.AwaitStatus(t, "large", "is waiting", "other programs hold 10Gi", "set kubeshare/gpu_mem to 6Gi or less")
	end()
	p.AwaitReady(t, "large", 1)
	p.AwaitSum(t, 0, held)
}
