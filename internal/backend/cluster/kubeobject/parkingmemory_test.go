package kubeobject_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

func TestParkingRaisesAPodsLimitAndNotItsRequest(t *testing.T) {
	start := fleet.Start{
		Name: "f-0", GPU: model.GPU{UUID: "a", Memory: 16 * slice.GiB, TotalMemory: 17 * slice.GiB},
		Booking: &model.Booking{GPUs: model.GPUList{"a"}, Size: slice.Size{Memory: 2 * slice.GiB}, Parkable: true},
	}
	for _, c := range []struct{ resources, reserved, ownRequest string }{
		{"{}", "0 0", "2Gi 0"},
		{"{requests: {memory: 1Gi}}", "1Gi 0", "3Gi 0"},
		{"{limits: {memory: 1Gi}}", "1Gi 3Gi", "3Gi 3Gi"},
		{"{requests: {memory: 512Mi}, limits: {memory: 1Gi}}", "512Mi 3Gi", "2560Mi 3Gi"},
	} {
		f, err := parse(t, "{containers: [{name: a, image: a, resources: "+c.resources+"}]}")
		if err != nil {
			t.Fatal(err)
		}
		for own, want := range map[bool]string{false: c.reserved, true: c.ownRequest} {
			pod := f.NewPod(start, kubeobject.PodOptions{RequestParkingMemory: own}, kubeobject.PodDependencies{})
			resources := pod.Spec.Containers[0].Resources
			if got := fmt.Sprint(resources.Requests.Memory(), resources.Limits.Memory()); got != want || kubeobject.ParksInReservation(pod) == own {
				t.Errorf("%s gives %s, and not %s; the annotations are %v", c.resources, got, want, pod.Annotations)
			}
		}
	}
}

func TestParkingLimitOnANodeOf64Gi(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Gi")}}}
	on := func(text string, simulated bool) string {
		parsed, err := kubeobject.ParseParkingLimit(text)
		if err != nil {
			return err.Error()
		}
		var gpuNode v1.GPUNode
		gpuNode.Status.GPUs = []v1.GPU{{Simulated: simulated}}
		if limit, limited := parsed.On(&gpuNode, node); limited {
			return limit.String()
		}
		return "no limit"
	}
	for text, want := range map[string]string{
		"": "32Gi", "8Gi": "8Gi", " 8 GiB ": "8Gi", "12.5 %": "8Gi", "100%": "64Gi", "1Ti": "64Gi", "0": "0Mi", "0%": "0Mi", "0Gi": "0Mi",
		"64": `"64" is less than`, "0.5": `"0.5" is less than`, "150%": `"150%" is not a share`, "NaN%": `"NaN%" is not a share`,
		"-1Gi": `"-1Gi" is not an amount`, "half": `"half" is not an amount`,
	} {
		if got := on(text, false); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %s, and not %s", text, got, want)
		}
	}
	if got := on("", true) + ", " + on("50%", true); got != "no limit, 32Gi" {
		t.Error("with simulated GPUs:", got)
	}
}

func TestReservationSuitsItsNode(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "team"}, {Key: corev1.TaintNodeMemoryPressure}}}}
	node.Name = strings.Repeat("ip-10.", 40) + "a"
	name := kubeobject.ReservationName(node.Name, slice.GiB, 7)
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 || name == kubeobject.ReservationName(node.Name+"b", slice.GiB, 7) {
		t.Error(name, problems)
	}
	pod := new(kubeobject.ReservationTemplate).NewPod(name, node, slice.GiB)
	var tolerated []string
	for _, toleration := range pod.Spec.Tolerations {
		tolerated = append(tolerated, toleration.Key)
	}
	if on, size := kubeobject.ReservedBy(pod); on != node.Name || size != slice.GiB || fmt.Sprint(tolerated) != "[nvidia.com/gpu team]" {
		t.Errorf("it reserves %s on %s, and tolerates %v", size, on, tolerated)
	}
}
