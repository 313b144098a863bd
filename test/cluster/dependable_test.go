//go:build cluster

package cluster_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/harness"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

const quarter = "kubeshare/gpu_request=0.25"

// containers identifies the running containers of a function.
func containers(t *testing.T, name string) string {
	t.Helper()
	return kubectl(t, "get pods -l faas_function="+name+" -o jsonpath={.items[*].status.containerStatuses[*].containerID}")
}

func awaitPods(t *testing.T, name string, count int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if pods := strings.Fields(kubectl(t, "get pods -o name -l faas_function="+name)); len(pods) != count {
			return fmt.Errorf("the pods are %v", pods)
		}
		return nil
	})
}

// awaitNodesBack waits until each kubelet has been heard from again, and the control plane has lifted its taints.
func awaitNodesBack(t *testing.T, p *harness.Provider) {
	t.Helper()
	for _, node := range nodes {
		renewed := "-n kube-node-lease get lease " + node + " -o jsonpath={.spec.renewTime}"
		before := kubectl(t, renewed)
		harness.Eventually(t, func() error {
			if kubectl(t, renewed) == before {
				return fmt.Errorf("%s last renewed its lease at %s", node, before)
			}
			return nil
		})
	}
	awaitExactly(t, "get nodes -o jsonpath={..spec.taints}", "")
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
	awaitProvider(t)
}

// awaitServicesBack waits until a new Service reaches a function that was deployed after the API server's outage.
// kube-proxy and the EndpointSlice controller back off for up to a minute, and meanwhile send calls to pods that have gone.
func awaitServicesBack(t *testing.T, name string) {
	t.Helper()
	apply(t, "apiVersion: v1\nkind: Service\nmetadata: {name: probe, namespace: openfaas-fn}\n"+
		"spec: {selector: {faas_function: "+name+"}, ports: [{port: 8080}]}\n")
	harness.AwaitPort(t, kubectl(t, "get service probe -o jsonpath={.spec.clusterIP}")+":8080")
}

// Each step happens under load, and the first ones during a call of 90 s on a pod that has been deleted.
func noCallIsLost(t *testing.T, p *harness.Provider) {
	// Six large slices fill both GPUs. The deleted pod has a small slice, whose end frees too little for a seventh large slice.
	// Otherwise the update would wait for the 90 s call to end.
	const small, large = "kubeshare/gpu_request=0.05", "kubeshare/gpu_request=0.3"
	p.MustDeploy(t, p.Function("long", small))
	pod, _, _ := strings.Cut(p.Call(t, "long").Instance, "/")
	answered := make(chan error, 1)
	go func() {
		response, err := http.Post(p.URL+"/function/long?sleep=90s", "", nil)
		if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		answered <- err
	}()
	p.AwaitSum(t, 1, "faas_slice_replica_inflight", "function_name=long.openfaas-fn")
	kubectl(t, "delete pod --wait=false "+pod)
	awaitPods(t, "long", 2)

	busy := func(version string) []string {
		return []string{large, "com.openfaas.scale.min=6", "VERSION=" + version}
	}
	p.MustDeploy(t, p.Function("busy", busy("1")...))
	p.AwaitReady(t, "busy", 6)
	p.AwaitSum(t, 6*0.3+2*0.05, "faas_slice_gpu_booked_compute_ratio")
	stop := p.Load(t, "busy?sleep=300ms", 12)
	harness.Eventually(t, func() error {
		for _, url := range p.Routers() {
			one := harness.Connect(url, p.Password, "", "")
			if harness.Sum(one.Metric(t, "faas_slice_replica_inflight", "function_name=busy.openfaas-fn")) == 0 {
				return fmt.Errorf("%s carries no call", url)
			}
		}
		return nil
	})

	step := func(name string, do func(t *testing.T)) {
		if !t.Run(name, do) || t.Failed() {
			stop()
			t.Fatal("during or before ", name)
		}
	}
	step("UpdateOnFullGPUs", func(t *testing.T) {
		p.MustUpdate(t, p.Function("busy", busy("2")...))
		harness.Eventually(t, func() error { return harness.Contains(p.Call(t, "busy").Env["VERSION"], "2") })
		p.AwaitReady(t, "busy", 6)
	})
	step("ScaleDown", func(t *testing.T) {
		p.MustUpdate(t, p.Function("busy", large, "com.openfaas.scale.min=2", "VERSION=2"))
		awaitPods(t, "busy", 2)
	})
	before := containers(t, "busy")
	step("ProviderRestart", func(t *testing.T) {
		kubectl(t, "-n faas-slice rollout restart deployment/faas-slice")
		kubectl(t, "-n faas-slice rollout status deployment/faas-slice --timeout 90s")
	})
	step("CallOf90sOnADeletedPod", func(t *testing.T) { harness.Must(t, <-answered) })
	step("ChartUpgrade", func(t *testing.T) {
		install(t, "provider.terminationGracePeriodSeconds=901", "agent.resources.requests.cpu=11m")
		kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-agent --timeout 90s")
	})
	if after := containers(t, "busy"); after != before {
		t.Errorf("the containers %s became %s", before, after)
	}
	// The control plane may take the nodes for lost when it returns, and stand-ins then come and go.
	step("NoAPIServerFor30s", func(t *testing.T) {
		rig(t, "kill_api; sleep 30; start_api; retry 90 kube get --raw /readyz")
		p.MustDeploy(t, p.Function("after"))
		p.AwaitReady(t, "after", 1)
		awaitNodesBack(t, p)
		awaitServicesBack(t, "after")
		awaitPods(t, "busy", 2)
	})
	step("NodeDrain", func(t *testing.T) {
		node := kubectl(t, "get pods -l faas_function=busy -o jsonpath={.items[0].spec.nodeName}")
		defer kubectl(t, "uncordon "+node)
		kubectl(t, "drain --ignore-daemonsets --delete-emptydir-data --pod-selector app!=metrics-server --timeout 120s "+node)
		p.AwaitReady(t, "busy", 2)
		awaitProvider(t)
	})
	stop()
}

func unbindablePodTriesAnotherNode(t *testing.T, p *harness.Provider) {
	// The scheduler alone knows of a host port. The neighbour's GPU is the one that the slice fills best.
	const spec = "podSpec: {containers: [{name: f, image: IMAGE, ports: [{containerPort: 8080, hostPort: 18080}]}]}"
	const ask = `kubeshare/gpu_request: "0.25"`
	apply(t, sharePod("first", ask, spec))
	p.AwaitReady(t, "first", 1)
	apply(t, sharePod("second", ask, spec))
	p.AwaitReady(t, "second", 1)
	apply(t, sharePod("third", ask, spec))
	p.AwaitStatus(t, "third", "2 are on a node where the scheduler could not bind it", "free ports")
	p.AwaitSum(t, 2, "faas_slice_gpu_replicas")
}

func volumeThatCannotBeMountedIsNamed(t *testing.T, p *harness.Provider) {
	apply(t, sharePod("unmounted", "", "podSpec: {volumes: [{name: v, secret: {secretName: nope}}], "+
		"containers: [{name: f, image: IMAGE, volumeMounts: [{name: v, mountPath: /v}]}]}"))
	p.AwaitStatus(t, "unmounted", "is failing: FailedMount", `"nope" not found`)
}

func spatialReplicasRestartWithTheirMPS(t *testing.T, p *harness.Provider) {
	p.MustDeploy(t, p.Function("joined", quarter))
	p.Call(t, "joined?sleep=2500ms")
	node := kubectl(t, "get pods -l faas_function=joined -o jsonpath={..nodeName}")
	kubectl(t, "-n faas-slice delete pod -l app.kubernetes.io/component=mps --field-selector spec.nodeName="+node)
	p.AwaitStatus(t, "joined", "1 of 1 replicas ready", "restart 1 of", "lost the MPS server")
	p.Call(t, "joined")
}

func replicasLeaveAnUnhealthyGPU(t *testing.T, p *harness.Provider) {
	t.Run("Fault", func(t *testing.T) {
		suite.UnhealthyGPU(t, p)
		awaitOutput(t, "get gpunodes", "it raised Xid 79")
	})
	p.AwaitEmpty(t)
	kubectl(t, "-n faas-slice delete pods -l app.kubernetes.io/component=agent")
	kubectl(t, "-n faas-slice rollout status daemonset/faas-slice-agent --timeout 90s")
	p.AwaitSum(t, 1, "faas_slice_gpu_available")
	awaitOutput(t, "get gpunodes", "it raised Xid 79")
	kubectl(t, "delete gpunodes --all")
	p.AwaitSum(t, 2, "faas_slice_gpu_available")
}

// Calls to the Service pass through node1, so node2 is the one that fails.
func replicasLeaveALostNodeAndItReturns(t *testing.T, p *harness.Provider) {
	const preferred = `podSpec: {containers: [{name: f, image: IMAGE}]}`
	kubectl(t, "cordon node1")
	apply(t, sharePod("mover", `kubeshare/gpu_request: "0.5"`, preferred)+
		sharePod("pinned", `kubeshare/gpu_request: "0.5"`, "podSpec: {nodeSelector: {kubernetes.io/hostname: node2}, containers: [{name: f, image: IMAGE}]}"))
	p.AwaitReady(t, "mover", 1)
	p.AwaitReady(t, "pinned", 1)
	kubectl(t, "uncordon node1")

	rig(t, "power_off node2")
	kubectl(t, "wait --for=condition=Ready=Unknown node/node2 --timeout 120s")
	awaitOutput(t, "get pods -l faas_function=mover --field-selector spec.nodeName=node1", "1/1 Running")
	awaitOutput(t, "get sharepod pinned -o wide", "Waiting", "1 on a node that is not ready")

	rig(t, "boot node2; start_kubelet node2")
	awaitOutput(t, "get sharepod pinned", "spatial Ready")
	awaitPods(t, "mover", 1)
	awaitPods(t, "pinned", 1)
	awaitProvider(t)
	harness.CloseConnections()
	p.AwaitSum(t, 1, "faas_slice_gpu_booked_compute_ratio")
	p.Call(t, "mover")
	p.Call(t, "pinned?sleep=3s")
}
