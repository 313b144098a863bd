package local_test

import (
	"syscall"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

func TestMoreModelsThanHostMemoryHoldsAreServedAndUpdated(t *testing.T) {
	t.Parallel()
	p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "1x24Gi", "--park-memory", "32Gi")
	settings := []string{"kubeshare/gpu_mem=14Gi", "faas-slice/park-after=1h"}
	for _, name := range []string{"a", "b", "c"} {
		p.MustDeploy(t, p.Function(name, settings...))
	}
	for _, name := range []string{"a", "b", "c", "a", "c", "b", "c"} {
		p.Call(t, name)
	}
	p.MustUpdate(t, p.Function("a", append(settings, "version=2")...))
	p.AwaitStatus(t, "a", "1 of 1 replicas ready; on simulated GPUs")
	if version := p.Call(t, "a").Env["version"]; version != "2" {
		t.Errorf("version %q answers", version)
	}
}

func TestModelInUseComesBackFirstAfterARestart(t *testing.T) {
	t.Parallel()
	dir, flags := t.TempDir(), []string{"--simulate-gpus", "1x16Gi"}
	p := harness.StartLocal(t, binaries, dir, flags...)
	for _, name := range []string{"old", "used", "young"} {
		p.MustDeploy(t, p.Function(name, "kubeshare/gpu_mem=10Gi", "faas-slice/park-after=1h"))
		p.AwaitReady(t, name, 1)
	}
	p.Call(t, "used")
	p.Signal(syscall.SIGTERM)

	p = harness.StartLocal(t, binaries, dir, flags...)
	p.AwaitStatus(t, "used", "1 of 1 replicas ready; on simulated GPUs")
	for _, name := range []string{"old", "young"} {
		p.AwaitStatus(t, name, "not loaded yet")
	}
	p.Call(t, "old")
}

func TestWithNoHostMemoryForParkingModelsAreStopped(t *testing.T) {
	t.Parallel()
	p := harness.StartLocal(t, binaries, t.TempDir(), "--simulate-gpus", "1x16Gi", "--park-memory", "0")
	for _, name := range []string{"a", "b"} {
		p.MustDeploy(t, p.Function(name, "kubeshare/gpu_mem=10Gi", "faas-slice/park-after=1s"))
		p.Call(t, name)
	}
	p.AwaitStatus(t, "a", "stopped to make room for b", "--park-memory")
	p.AwaitStatus(t, "b", "an idle replica stays on its GPU")
}
