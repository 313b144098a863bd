//go:build cluster

package cluster_test

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

// replicasTakeSeveralGPUs gives each node four GPUs for a while.
func replicasTakeSeveralGPUs(t *testing.T, _ *harness.Provider) {
	installWith := func(values ...string) *harness.Provider {
		p := install(t, values...)
		for _, name := range []string{"agent", "mps"} {
			kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-"+name+" --timeout 90s")
		}
		return p
	}
	t.Cleanup(func() {
		p := installWith()
		// The agents report the GPUs that are gone as faulty, until their GPUNodes are deleted.
		kubectl(t, "delete gpunodes --all")
		p.AwaitSum(t, 2*16<<30, "faas_slice_gpu_bookable_memory_bytes")
		p.AwaitSum(t, 2, "faas_slice_gpu_available")
	})
	p := installWith("gpus.simulate=4x16Gi")
	suite.SeveralGPUs(t, p)

	apply(t, sharePod("by-resource", "", `podSpec: {containers: [{name: f, image: IMAGE, resources: {limits: {nvidia.com/gpu: 4}}}]}`))
	awaitOutput(t, "get sharepod by-resource", "4 whole GPUs Ready")
	awaitOutput(t, "get gpunodes", "4.00 of 4 GPUs, 64Gi of 64Gi")
}
