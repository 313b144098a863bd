//go:build cluster

package cluster_test

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

// These tests play the GPU Operator by setting the node labels that it would set.

func agentLeavesTheCardsToTheOperatorsPlugin(t *testing.T, p *harness.Provider) {
	const label = "nvidia.com/gpu.deploy.device-plugin"
	t.Cleanup(func() { kubectl(t, "label node node2 faas-slice/gpu=true "+label+"-") })
	// Without its agent and its GPUNode, node2 is as new.
	kubectl(t, "label node node2 faas-slice/gpu- "+label+"=true")
	awaitExactly(t, "-n faas-slice get pods "+agents+" -o jsonpath={..spec.nodeName}", "node1")
	kubectl(t, "delete gpunode node2")

	kubectl(t, "label node node2 faas-slice/gpu=true")
	awaitOutput(t, "get gpunode node2 -o wide", "label the node "+label+"=false")
	awaitExactly(t, "get gpunode node2 -o jsonpath={.status.gpus}", "")
	kubectl(t, "label node node2 --overwrite "+label+"=false")
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
}
