//go:build cluster

package cluster_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

const agents = "-l app.kubernetes.io/component=agent"

func awaitAgents(t *testing.T) {
	t.Helper()
	kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-agent --timeout 90s")
	harness.Eventually(t, func() error {
		if pods := kubectl(t, "-n faas-slice get pods --no-headers "+agents); len(readyPod.FindAllString(pods, -1)) != 2 || strings.Count(pods, "\n") != 1 {
			return fmt.Errorf("the agents are %q", pods)
		}
		return nil
	})
}

func fiveModelsShareOneGPUThroughAnAgentsRestart(t *testing.T, p *harness.Provider) {
	withGPUs := func(t *testing.T, gib float64) {
		install(t, fmt.Sprintf("gpus.simulate=1x%.0fGi", gib))
		awaitAgents(t)
		p.AwaitSum(t, 2*gib*(1<<30), "faas_slice_gpu_bookable_memory_bytes")
	}
	withGPUs(t, 4)
	t.Run("Models", func(t *testing.T) {
		suite.FiveModelsShareOneGPU(t, p, func() {
			kubectl(t, "-n faas-slice delete pods "+agents)
			awaitAgents(t)
		})
	})
	p.AwaitEmpty(t)
	withGPUs(t, 16)
}

func resizeReachesOnlyTheNodesThatRunTheFunction(t *testing.T, p *harness.Provider) {
	deployment := func(request string) types.FunctionDeployment {
		return p.Function("resized", "kubeshare/gpu_request="+request, "faas-slice/sharing=temporal", "kubeshare/gpu_mem=1Gi")
	}
	p.MustDeploy(t, deployment("0.5"))
	p.AwaitReady(t, "resized", 1)
	node := kubectl(t, "get pods -l faas_function=resized -o jsonpath={..nodeName}")
	other := nodes[1-slices.Index(nodes, node)]
	p.MustDeploy(t, p.Function("bystander", "kubeshare/gpu_request=1"))
	p.AwaitReady(t, "bystander", 1)
	awaitOutput(t, "get gpunode "+other+" -o jsonpath={.status.profiles[*].name}", "bystander")
	const version = " -o jsonpath={.metadata.resourceVersion}"
	before, untouched, agentsNow := containers(t, "resized"), kubectl(t, "get gpunode "+other+version), p.Nodes()

	began := time.Now()
	p.MustUpdate(t, deployment("0.25"))
	agentsNow.AwaitSum(t, 0.25, "faas_slice_replica_gpu_request_ratio")
	t.Log("the resize took", time.Since(began))
	const hash = "get functionprofile resized -o jsonpath={.spec.requestThousandths},{.spec.hash}"
	awaitOutput(t, hash, "250,")
	_, newest, _ := strings.Cut(kubectl(t, hash), ",")
	awaitOutput(t, "get gpunode "+node+" -o jsonpath={.status.profiles}", `[{"hash":"`+newest+`","name":"resized","namespace":"openfaas-fn"}]`)
	fetches := func(node string) int {
		pod := kubectl(t, "-n faas-slice get pods -o name --field-selector spec.nodeName="+node+" "+agents)
		return strings.Count(kubectl(t, "-n faas-slice logs "+pod), `"fetched a profile" function=resized.`)
	}
	harness.Eventually(t, func() error { return harness.Contains(fmt.Sprint(fetches(node), fetches(other)), "2 0") })
	if containers(t, "resized") != before || kubectl(t, "get gpunode "+other+version) != untouched {
		t.Error("the resize restarted its replica, or touched the other node")
	}

	p.MustUpdate(t, p.Function("resized"))
	kubectl(t, "wait --for=delete --timeout=60s functionprofile/resized")
	awaitOutput(t, "get gpunode "+node+" -o jsonpath=<{.status.profiles}>", "<>")
}

func doctorRunsInTheAgentsPod(t *testing.T, _ *harness.Provider) {
	report := kubectl(t, "-n faas-slice exec daemonset/faas-slice-agent -- faas-slice doctor --simulate-gpus 1x16Gi")
	harness.Must(t, harness.Contains(report, "[simulated]", "wake time"))
	if strings.Contains(report, "FAIL") || len(regexp.MustCompile(`(?m)^\S+ +ran `).FindAllString(report, -1)) != 4 {
		t.Error(report)
	}
}

func killedAgentsSuccessorReleasesWhatItHeld(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("held", "kubeshare/gpu_request=0.05", "faas-slice/sharing=temporal"))
	suite.AwaitHeld(t, p, "held")
	before, stop := containers(t, "held"), p.Load(t, "held?gpu=20", 1)
	for _, node := range nodes {
		id := kubectl(t, "-n faas-slice get pods -o jsonpath={.items[0].status.containerStatuses[0].containerID} --field-selector spec.nodeName="+node+" "+agents)
		rig(t, "on "+node+" ctr -n k8s.io task kill -s KILL "+strings.TrimPrefix(id, "containerd://"))
	}
	awaitOutput(t, "-n faas-slice get pods -o jsonpath={..lastState.terminated.exitCode} "+agents, "137 137")
	awaitAgents(t)
	stop()
	if p.Call(t, "held?gpu=20"); containers(t, "held") != before {
		t.Error("the replica was restarted")
	}
}
