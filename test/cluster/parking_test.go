//go:build cluster

package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const reservations = "-n faas-slice get pods -l app.kubernetes.io/component=parking"

// watchParkedMemory checks, in every state that the API server's pods pass through, that the parked replicas take no more
// than the scheduler has reserved, and that no more than the limit is reserved. All must be on one node.
func watchParkedMemory(t *testing.T, limit slice.Bytes) (stop func()) {
	return watchPods(t, "--all-namespaces", func(pods map[apitypes.UID]*corev1.Pod) {
		var parked, reserved slice.Bytes
		for _, pod := range pods {
			if _, size := kubeobject.ReservedBy(pod); pod.Labels[kubeobject.LabelReservation] != "" && pod.Spec.NodeName != "" {
				reserved += size
			}
			state := kubeobject.ParkingOf(pod).State
			if booking := kubeobject.BookingOf(pod); booking != nil && state != model.Awake && state != model.Draining {
				parked += booking.HostMemory()
			}
		}
		if parked > reserved || reserved > limit {
			t.Errorf("%s is parked, and %s reserved", parked, reserved)
		}
	})
}

// memoryHog is a pod on node1 that requests all of the node's memory but 3Gi.
func memoryHog(t *testing.T, name, priorityClass string) string {
	allocatable := resource.MustParse(kubectl(t, "get node node1 -o jsonpath={.status.allocatable.memory}"))
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default}, spec: {
  priorityClassName: %q, nodeSelector: {kubernetes.io/hostname: node1}, terminationGracePeriodSeconds: 1,
  containers: [{name: f, image: %s, resources: {requests: {memory: "%d"}}}]}}`, name, priorityClass, image, allocatable.Value()-3<<30)
}

func parkingKeepsWithinItsReservation(t *testing.T, _ *harness.Provider) {
	p := install(t, "parking.memory=4Gi")
	stop := watchParkedMemory(t, 4*slice.GiB)
	t.Run("FiveModelsWithHostMemoryForTwo", func(t *testing.T) { fiveModelsWithHostMemoryForTwo(t, p) })
	p.AwaitEmpty(t)
	harness.Eventually(t, func() error {
		if left := kubectl(t, reservations+" -o name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
	stop()
	install(t)
}

func fiveModelsWithHostMemoryForTwo(t *testing.T, p *harness.Provider) {
	names := []string{"p0", "p1", "p2", "p3", "p4"}
	for _, name := range names {
		d := p.Function(name, "kubeshare/gpu_request=0.6", "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1s")
		d.Constraints = []string{"kubernetes.io/hostname=node1"}
		p.MustDeploy(t, d)
	}
	callAll := func(t *testing.T) {
		routers, took := p.Routers(), []time.Duration{}
		// The calls go to each provider in turn, so that half of them wait at the one that does not lead.
		for i, name := range names {
			began := time.Now()
			harness.Connect(routers[i%len(routers)], p.Password, image, "").Call(t, name)
			took = append(took, time.Since(began).Round(time.Millisecond))
		}
		t.Log("the calls took", took)
	}
	callAll(t)
	callAll(t)
	// Two are parked, and at most one is on the GPU.
	awaitOutput(t, "get gpunode node1", "4Gi of 4Gi")
	harness.Eventually(t, func() error {
		if states := kubectl(t, "get sharepods -o jsonpath={..reason}"); strings.Count(states, "Stopped") < 2 {
			return fmt.Errorf("the functions are %s", states)
		}
		return nil
	})
	awaitOutput(t, reservations, "1/1 Running")

	t.Run("SchedulerCountsIt", func(t *testing.T) {
		apply(t, memoryHog(t, "equal", "faas-slice-parking"))
		awaitOutput(t, "-n default get pod equal -o jsonpath={.status.conditions[0].message}", "Insufficient memory")
		harness.Must(t, harness.Contains(kubectl(t, "drain node1 --dry-run=server --pod-selector app.kubernetes.io/component=parking"),
			"evicting pod faas-slice/faas-slice-parking-node1"))
	})
	t.Run("NewLeaderMovesNoModel", func(t *testing.T) {
		places := func() string {
			// This remark appears once the last model has been idle for its park-after time, which may be at any point here.
			const remark = "an idle replica stays on its GPU, as the host memory for parking is short (--park-memory); "
			return strings.ReplaceAll(kubectl(t, "get sharepods,pods -o jsonpath={..uid}{..reason}{..message}"), remark, "")
		}
		before, holder := places(), leader(t)
		pod, _, _ := strings.Cut(holder, "_")
		kubectl(t, "-n faas-slice delete pod "+pod)
		awaitProvider(t)
		t.Run("Witness", func(t *testing.T) {
			// Once a new function is ready, the new leader has been over the others too.
			p.MustDeploy(t, p.Function("witness"))
			p.AwaitReady(t, "witness", 1)
		})
		awaitPods(t, "witness", 0)
		if after := places(); after != before || leader(t) == holder {
			t.Errorf("under %s:\n%s\nunder %s:\n%s", holder, before, leader(t), after)
		}
		callAll(t)
	})
	t.Run("PreemptionStopsParkedReplicasFirst", func(t *testing.T) {
		awaitOutput(t, "get gpunode node1", "4Gi of 4Gi")
		apply(t, memoryHog(t, "higher", ""))
		awaitOutput(t, "-n default get pod higher", "1/1 Running")
		callAll(t)
		p.MustDeploy(t, p.Function("awake", "kubeshare/gpu_request=0.1", "kubeshare/gpu_mem=4Gi", "faas-slice/park-after=1h",
			"kubeshare/GPUID="+kubectl(t, "get gpunode node1 -o jsonpath={.status.gpus[0].uuid}")))
		awaitOutput(t, "get gpunode node1 -o wide", "of 4Gi is reserved, as the scheduler cannot bind more: 1 Insufficient memory")
	})
}

func podsMemoryLimitCoversItsParkedSize(t *testing.T, p *harness.Provider) {
	expect := func(name string, limits *types.FunctionResources, requestAndLimit string) {
		d := p.Function(name, "kubeshare/gpu_mem=2Gi", "faas-slice/park-after=1s")
		d.Limits = limits
		p.MustDeploy(t, d)
		p.AwaitStatus(t, name, "1 parked")
		awaitOutput(t, "get pods -l faas_function="+name+" -o jsonpath={.items[0].spec..requests.memory},{.items[0].spec..limits.memory}", requestAndLimit)
	}
	const limitRange = `{apiVersion: v1, kind: LimitRange, metadata: {name: %s, namespace: openfaas-fn}, spec: {limits: [{type: Container, %s}]}}`
	expect("limited", &types.FunctionResources{Memory: "1Gi"}, "1Gi,3Gi")
	apply(t, fmt.Sprintf(limitRange, "defaults", "default: {memory: 512Mi}, defaultRequest: {memory: 256Mi}"))
	expect("defaulted", nil, "256Mi,2560Mi")
	apply(t, fmt.Sprintf(limitRange, "ratio", "maxLimitRequestRatio: {memory: 2}"))
	expect("bounded", nil, "2304Mi,2560Mi")
}

// providerMayOnlyReserveInItsOwnNamespace checks the chart's admission policy, by dry runs.
func providerMayOnlyReserveInItsOwnNamespace(t *testing.T) {
	const asProvider = "-n faas-slice --as system:serviceaccount:faas-slice:faas-slice --dry-run=server "
	pod := func(component, spec string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: probe, labels: {app.kubernetes.io/component: ` + component + `}}, spec: {` + spec +
			` containers: [{name: f, image: f, securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}}]}}`
	}
	const noToken = "automountServiceAccountToken: false,"
	for _, c := range []struct{ manifest, words, want string }{
		{pod("parking", noToken), "create -f -", "<nil>"},
		{pod("provider", noToken), "create -f -", "only reservations"},
		{pod("parking", ""), "create -f -", "a reservation has no volume"},
		{pod("parking", noToken+"hostPID: true,"), "create -f -", "a reservation has no volume"},
		{"", "delete pods -l app.kubernetes.io/component=provider", "only reservations"},
	} {
		if _, err := try(c.manifest, "kubectl", strings.Fields(asProvider+c.words)...); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s gave %v", c.words, c.manifest, err)
		}
	}
}
