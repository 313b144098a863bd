package kubeobject_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

func TestCPUPodCannotAskTheNRIPluginForAGPU(t *testing.T) {
	const request = "nvidia.cdi.k8s.io/pod"
	object := &v1.SharePod{ObjectMeta: metav1.ObjectMeta{
		Name: "f", Namespace: "ns", Annotations: map[string]string{request: "faas-slice/gpu=GPU-a", "team": "shop"},
	}}
	object.Spec.PodSpec.Raw = []byte(`{"containers": [{"name": "f", "image": "f"}]}`)
	f, err := kubeobject.Parse(object, function.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	pod := f.NewPod(fleet.Start{Name: "f-0"}, kubeobject.PodOptions{}, kubeobject.PodDependencies{})
	if pod.Annotations[request] != "" || pod.Annotations["team"] != "shop" || pod.Labels["faas-slice/on-gpu"] != "" {
		t.Errorf("the pod has %v and %v", pod.Annotations, pod.Labels)
	}
}

func TestReplicasLeaveOnlyWhileTheDriverIsReplaced(t *testing.T) {
	const state, client = "nvidia.com/gpu-driver-upgrade-state", "nvidia.com/gpu.deploy.client"
	for label, want := range map[[2]string]bool{
		{state, "upgrade-required"}:           false, // The node may wait for its turn for hours.
		{state, "wait-for-jobs-required"}:     true,
		{state, "pod-restart-required"}:       true,
		{state, "validation-required"}:        false,
		{state, "upgrade-done"}:               false,
		{client, "true"}:                      false,
		{client, "paused-for-driver-upgrade"}: true,
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label[0]: label[1]}}}
		if got := kubeobject.DriverUpgrading(node); got != want {
			t.Errorf("%s gives %t", label, got)
		}
	}
}
