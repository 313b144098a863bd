//go:build cluster

package cluster_test

import (
	"strings"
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

func allLeaveANodeForADriverUpgradeAndReturn(t *testing.T, p *harness.Provider) {
	const (
		state   = "label node node2 --overwrite nvidia.com/gpu-driver-upgrade-state"
		client  = "label node node2 --overwrite nvidia.com/gpu.deploy.client"
		quarter = `kubeshare/gpu_request: "0.25"`
		onNode2 = "podSpec: {nodeSelector: {kubernetes.io/hostname: node2}, containers: [{name: f, image: IMAGE}]}"
		// The Operator is told to wait until this list is empty.
		onGPU   = "get pods -l faas-slice/on-gpu --field-selector spec.nodeName=node2 -o jsonpath={..labels.faas_function}"
		daemons = "-n faas-slice get pods -l app.kubernetes.io/component!=provider --field-selector spec.nodeName=node2 -o jsonpath={..containers[0].name}"
	)
	t.Cleanup(func() { kubectl(t, state+"- nvidia.com/gpu.deploy.client-") })
	kubectl(t, "cordon node1")
	apply(t, sharePod("mover", quarter, "podSpec: {containers: [{name: f, image: IMAGE}]}")+
		sharePod("pinned", quarter, onNode2)+sharePod("bystander", "", onNode2))
	for _, name := range []string{"mover", "pinned", "bystander"} {
		p.AwaitReady(t, name, 1)
	}
	kubectl(t, "uncordon node1")
	awaitExactly(t, onGPU, "mover pinned")
	bystander := containers(t, "bystander")

	answered := make(chan error, 1)
	go func() {
		_, err := p.TryCall(t.Context(), "mover?sleep=3s")
		answered <- err
	}()
	p.AwaitSum(t, 1, "faas_slice_replica_inflight", "function_name=mover.openfaas-fn")
	kubectl(t, state+"=wait-for-jobs-required")
	harness.Must(t, <-answered)
	awaitExactly(t, onGPU, "")
	p.AwaitReady(t, "mover", 1)
	p.AwaitStatus(t, "pinned", "on a node whose driver the GPU Operator is upgrading")
	if running := kubectl(t, daemons); len(strings.Fields(running)) != 2 {
		t.Errorf("before the driver's restart, the node's DaemonSet pods are %q", running)
	}

	kubectl(t, state+"=pod-restart-required")
	awaitExactly(t, daemons, "")
	kubectl(t, state+"=upgrade-done")
	p.AwaitReady(t, "pinned", 1)

	// Without the Operator's autoUpgrade, there is only this one step.
	kubectl(t, client+"=paused-for-driver-upgrade")
	awaitExactly(t, daemons, "")
	awaitExactly(t, onGPU, "")
	kubectl(t, client+"=true")
	p.AwaitReady(t, "pinned", 1)
	p.Call(t, "pinned")
	if containers(t, "bystander") != bystander {
		t.Error("a replica on the CPU was restarted")
	}
}

func missingRuntimeClassIsNamed(t *testing.T, _ *harness.Provider) {
	kubectl(t, "label nodes --all faas-slice/gpu-")
	awaitExactly(t, "-n faas-slice get pods "+agents+" -o name", "")
	kubectl(t, "delete gpunodes --all")
	// With real GPUs the chart asks for the RuntimeClass nvidia, which this cluster lacks.
	p := install(t, "gpus.simulate=")
	kubectl(t, "label nodes --all faas-slice/gpu=true")
	p.MustDeploy(t, p.Function("classless", "kubeshare/gpu_request=0.25"))
	p.AwaitStatus(t, "classless", "the cluster has no RuntimeClass nvidia", "gpus.runtimeClassName")

	p = install(t)
	p.AwaitReady(t, "classless", 1)
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
}
