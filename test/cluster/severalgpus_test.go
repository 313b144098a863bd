//go:build cluster

package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// replicasTakeSeveralGPUs gives each node four GPUs for a while. The MPS pods stay, and start a daemon for each new GPU.
func replicasTakeSeveralGPUs(t *testing.T, _ *harness.Provider) {
	// This is no t.Cleanup, since installing needs the test's context.
	defer restoreOneGPUEach(t)
	p := installAndAwaitAgents(t, "gpus.simulate=4x16Gi")
	suite.SeveralGPUs(t, p)
	t.Run("SharePodAsksByNVIDIAsResource", func(t *testing.T) {
		apply(t, sharePod("by-resource", "", `podSpec: {containers: [{name: f, image: IMAGE, resources: {limits: {nvidia.com/gpu: 4}}}]}`))
		awaitOutput(t, "get sharepod by-resource", "4 whole GPUs Ready")
		awaitOutput(t, "get gpunodes", "4.00 of 4 GPUs, 64Gi of 64Gi")
	})
	p.AwaitEmpty(t)
}

func installAndAwaitAgents(t *testing.T, values ...string) *harness.Provider {
	t.Helper()
	p := install(t, values...)
	kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-agent --timeout 90s")
	return p
}

func restoreOneGPUEach(t *testing.T) {
	p := installAndAwaitAgents(t)
	harness.Eventually(t, func() error {
		healthy := kubectl(t, "get gpunodes -o jsonpath={..healthy}")
		// An agent reports the GPUs that are gone as faulty, until its GPUNode is deleted.
		if strings.Contains(healthy, "false") {
			kubectl(t, "delete gpunodes --all --wait=false")
		}
		if healthy != "true true" {
			return fmt.Errorf("the GPUs' health is %q", healthy)
		}
		return nil
	})
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
}
