package kubeobject_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func parse(t *testing.T, podSpec string) (*kubeobject.Function, error) {
	t.Helper()
	var object v1.SharePod
	if err := yaml.Unmarshal([]byte(`{metadata: {name: f, namespace: ns}, spec: {podSpec: `+podSpec+`}}`), &object); err != nil {
		t.Fatal(err)
	}
	return kubeobject.Parse(&object, function.DefaultLimits())
}

func TestDeploymentReadsBackAsWrittenUntilItIsEdited(t *testing.T) {
	f, err := function.Parse(types.FunctionDeployment{
		Service: "f", Namespace: "ns", Image: "f:1", EnvVars: map[string]string{"fprocess": "serve", "A": "$$(B)$"}, Secrets: []string{"b", "a"},
		Constraints: []string{"z == 1", "a=2"}, Limits: &types.FunctionResources{CPU: "0.5", NvidiaGPU: "1"}, ReadOnlyRootFilesystem: true,
	}, function.DefaultLimits())
	var object v1.SharePod
	if err != nil || kubeobject.Store(&object, f, f.InitialDesired()) != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(f.Deployment, kubeobject.DeploymentOf(&object)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	object.Spec.PodSpec.Raw = []byte(strings.Replace(string(object.Spec.PodSpec.Raw), "500m", "2", 1))
	if cpu := kubeobject.DeploymentOf(&object).Limits.CPU; cpu != "2" {
		t.Errorf("after an edit the limit reads %s", cpu)
	}
}

func TestPodSpecsThatWouldHarmOthersAreRefused(t *testing.T) {
	for podSpec, name := range map[string]string{
		`{containers: [{name: a, image: a, resources: {limits: {cpu: "1e-999999999"}}}]}`: "containers[0].resources.limits.cpu",
		`{}`: "containers",
		`{containers: [{name: a, image: a, env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {}}]}]}`:                      "NVIDIA_VISIBLE_DEVICES",
		`{containers: [{name: a, image: a}], initContainers: [{name: b, env: [{name: CUDA_VISIBLE_DEVICES}]}]}`:          "container b",
		`{containers: [{name: a, image: a}, {name: b, resources: {limits: {nvidia.com/gpu: 1}}}]}`:                       "nvidia.com/gpu",
		`{containers: [{name: a, image: a, resources: {limits: {faas-slice/gpu-0a1b2c3d000011112222333344445555: 1}}}]}`: "faas-slice/gpu-",
	} {
		if _, err := parse(t, podSpec); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gives %v", podSpec, err)
		}
	}
}

func TestPodIsPinnedAndOnlyItsFirstContainerSeesTheGPU(t *testing.T) {
	f, err := parse(t, `{containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}, {name: b}], initContainers: [{name: c}],
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: zone, operator: In, values: [east]}]}, {matchExpressions: [{key: spare, operator: Exists}]}]}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	card := model.GPU{UUID: "GPU-0a-1b", Node: "chosen", TotalMemory: 16 * slice.GiB}
	booking := model.Booking{GPUs: model.GPUList{card.UUID}, Size: f.Slice.On(8 * slice.GiB), Mode: slice.Spatial}
	pod := f.NewPod(fleet.Start{Name: "f-r-0", Booking: &booking, GPU: card}, kubeobject.PodOptions{RuntimeClass: "nvidia"}, kubeobject.PodDependencies{})

	var devices []string
	for _, container := range append(pod.Spec.Containers, pod.Spec.InitContainers...) {
		for _, variable := range container.Env {
			if variable.Name == "NVIDIA_VISIBLE_DEVICES" {
				devices = append(devices, variable.Value)
			}
		}
	}
	limits := pod.Spec.Containers[0].Resources.Limits
	if strings.Join(devices, " ") != "GPU-0a-1b void void" || len(limits) != 1 || limits.Name("faas-slice/gpu-0a1b", "").Value() != 1 ||
		*pod.Spec.RuntimeClassName != "nvidia" || !kubeobject.BookingOf(pod).Equal(booking) {
		t.Errorf("the pod is %+v", pod)
	}

	node := func(name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.NodeSpec{Taints: taints}}
	}
	spare := map[string]string{"spare": ""}
	pinned := func(node *corev1.Node) bool {
		matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		return matches
	}
	if !pinned(node("chosen", spare)) || pinned(node("other", spare)) || pinned(node("chosen", nil)) {
		t.Errorf("the pod's affinity is %+v", pod.Spec.Affinity)
	}
	taint := func(key string) corev1.Taint { return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule} }
	if runsOn := f.RunsOn; !runsOn(node("any", spare, taint("nvidia.com/gpu"))) || runsOn(node("any", spare, taint("reserved"))) {
		t.Error("the function tolerates the wrong taints")
	}
}

func FuzzAcceptedPodSpecMakesAPod(f *testing.F) {
	f.Add(`{"containers": [{"name": "f", "image": "f", "resources": {"limits": {"cpu": "1e3"}}, "lifecycle": {}}], "terminationGracePeriodSeconds": 0}`)
	f.Fuzz(func(t *testing.T, podSpec string) {
		object := &v1.SharePod{ObjectMeta: metav1.ObjectMeta{Name: "f", Namespace: "ns"}}
		object.Spec.PodSpec.Raw = []byte(podSpec)
		kubeobject.DeploymentOf(object)
		if f, err := kubeobject.Parse(object, function.DefaultLimits()); err == nil {
			if pod := f.NewPod(fleet.Start{Name: "f-0"}, kubeobject.PodOptions{}, kubeobject.PodDependencies{}); pod.Spec.Containers[0].StartupProbe == nil {
				t.Fatalf("%+v", pod)
			}
		}
	})
}
