package kubeobject

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Anyone who may edit a pod can write its annotations.
func FuzzPodsBookingIsUsableAndIsWrittenBackTheSame(f *testing.F) {
	f.Add(`{"gpu": "GPU-0", "compute": 250, "memory": 1073741824, "mode": "temporal", "limit": 500, "parks": true}`,
		`{"state": "parked"}`, "30")
	f.Fuzz(func(t *testing.T, booking, parking, stopSeconds string) {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "f"}}}}
		pod.Annotations = map[string]string{keyBooking: booking, keyParking: parking, keyStopSeconds: stopSeconds}
		if grace := StopGrace(pod); grace < time.Second {
			t.Fatalf("it has %s to stop", grace)
		}
		replica := BasicReplicaOf(pod)
		booked := BookingOf(pod)
		if booked == nil {
			return
		}
		TenantOf(pod, v1.FunctionProfileSpec{}, 16*slice.GiB)
		pod.Annotations = BookingAnnotations(fleet.Change{Booking: *booked, Parking: replica.Parking})
		if again := BookingOf(pod); again == nil || !again.Equal(*booked) {
			t.Fatalf("%+v reads back as %+v", booked, again)
		}
	})
}

func FuzzNoStoredTextMakesASharePodUnreadable(f *testing.F) {
	f.Add(`{"text": "x", "replicas": 2, "metadata": {"name": "f"}, "spec": {"podSpec": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		object := &v1.SharePod{}
		object.Name, object.Namespace = "f", "ns"
		object.Spec.PodSpec.Raw = []byte(`{"containers": [{"name": "f", "image": "f"}]}`)
		object.Status = v1.SharePodStatus{Details: text, Residency: text, ReadyRevision: "old", ReadyVersion: object.Spec.PodSpec.DeepCopy()}
		object.Status.ReadyVersion.Raw = []byte(text)
		object.Annotations = map[string]string{keyDeploys: text, keyPushes: text}
		DesiredOf(object)
		StatusOf(object)
		parseLastGood(object, function.DefaultLimits())
		object.Annotations = nil
		if _, err := Parse(object, function.DefaultLimits()); err != nil || DeploymentOf(object).Image != "f" {
			t.Fatalf("it gives %v", err)
		}
	})
}

func FuzzAcceptedParkingLimitFitsTheNode(f *testing.F) {
	for _, seed := range []string{"25%", "64Gi", "0", "NaN%"} {
		f.Add(seed)
	}
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"memory": resource.MustParse("8Gi")}}}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseParkingLimit(text)
		if limit, _ := parsed.On(&v1.GPUNode{}, node); err == nil && (limit < 0 || limit > 8*slice.GiB) {
			t.Fatalf("the limit is %d", limit)
		}
	})
}
