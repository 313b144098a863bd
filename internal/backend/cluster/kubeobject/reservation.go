package kubeobject

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// A reservation is a pod that does nothing, and requests host memory on a GPU's node. The scheduler then keeps other pods
// out of that memory, and the node's parked replicas use it.
const (
	// LabelReservation is on every reservation.
	LabelReservation = "faas-slice/reservation"
	// keyReservedOn is the annotation that names a reservation's node, also before the scheduler has bound it.
	keyReservedOn = "faas-slice/reserved-on"

	// ReservationCommand is the command of faas-slice that a reservation runs.
	ReservationCommand = "reservation"
	// ReservationGrace is how long a preempted or evicted reservation may stay. The scheduler still counts its memory,
	// while the parked replicas that used it are stopped.
	ReservationGrace = 30 * time.Second
)

// ReservationTemplate is what all of an installation's reservations have in common.
type ReservationTemplate struct {
	// Owner is the providers' Service. The reservations are in its namespace, and are deleted with it.
	Owner metav1.ObjectMeta
	// Image is the providers' own. It is empty where the provider does not run in a pod.
	Image         string
	PullPolicy    corev1.PullPolicy
	PullSecrets   []corev1.LocalObjectReference
	PriorityClass string
}

// ReservationName names one of a node's reservations of the given size. No other leader or stale cache can make a twin
// of a reservation, as it would choose the same name.
func ReservationName(node string, size slice.Bytes, index int) string {
	const longestPrefix = 28 // The whole name then fits in a host name.
	readable := strings.ReplaceAll(node[:min(len(node), longestPrefix)], ".", "-")
	return fmt.Sprintf("faas-slice-parking-%s-%.4x-%d", readable, sha256.Sum256(fmt.Append(nil, node, " ", int64(size))), index)
}

// ReservedBy gives the node and the size of a reservation.
func ReservedBy(pod *corev1.Pod) (node string, size slice.Bytes) {
	return pod.Annotations[keyReservedOn], slice.Bytes(pod.Spec.Containers[0].Resources.Requests.Memory().Value())
}

// NewPod builds a reservation. It meets the Pod Security level restricted, and the chart's admission policy.
func (t *ReservationTemplate) NewPod(name string, node *corev1.Node, size slice.Bytes) *corev1.Pod {
	const nonRootUID = 65532
	container := corev1.Container{
		Name: "reservation", Image: t.Image, ImagePullPolicy: t.PullPolicy, Args: []string{ReservationCommand},
		// The CPU request and the memory limit are written out, so that a LimitRange's defaults do not apply.
		Resources:       corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.Quantity{}}},
		SecurityContext: restrictedContainer(nonRootUID),
	}
	setMemory(&container.Resources.Requests, int64(size))
	setMemory(&container.Resources.Limits, int64(size))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: t.Owner.Namespace,
			Labels: map[string]string{
				LabelReservation: "parking", "app.kubernetes.io/name": "faas-slice", "app.kubernetes.io/component": "parking",
				"sidecar.istio.io/inject": "false",
			},
			Annotations: map[string]string{keyReservedOn: node.Name, "linkerd.io/inject": "disabled"},
			// "kubectl drain" refuses to evict a pod that has no controller.
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Service", Name: t.Owner.Name, UID: t.Owner.UID, Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, ImagePullSecrets: t.PullSecrets,
			PriorityClassName: t.PriorityClass, Tolerations: tolerationsFor(node),
			TerminationGracePeriodSeconds: new(ceilSeconds(ReservationGrace)),
			AutomountServiceAccountToken:  new(false), EnableServiceLinks: new(false),
		},
	}
	pinToNode(&pod.Spec, node.Name)
	return pod
}

// restrictedContainer gives the settings that the Pod Security level restricted asks of a container.
func restrictedContainer(uid int64) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: &uid, AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// tolerationsFor lets a pod go where the node's replicas have gone. It leaves out the taints with which Kubernetes
// marks a node that is cordoned, lost or short of memory.
func tolerationsFor(node *corev1.Node) []corev1.Toleration {
	tolerations := []corev1.Toleration{gpuToleration}
	for _, taint := range node.Spec.Taints {
		if taint.Key != gpuToleration.Key && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
		}
	}
	return tolerations
}
