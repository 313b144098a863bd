package kubeobject

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const (
	// LabelRevision is on every pod that faas-slice makes.
	LabelRevision = "faas-slice/revision"
	// keyBooking is the pod annotation that stores the replica's model.Booking as JSON.
	keyBooking = "faas-slice/booking"
)

// FunctionOf names the function that a pod was made for.
func FunctionOf(pod *corev1.Pod) function.Ref {
	return function.Ref{Name: pod.Labels[function.LabelName], Namespace: pod.Namespace}
}

// OwnerOf gives the UID of the pod's SharePod, or "" for an orphan.
func OwnerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == sharePodKind {
		return owner.UID
	}
	return ""
}

// Terminal tells whether a pod's containers have stopped for good.
func Terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// BookingOf returns the part of a GPU that is booked for a pod. It returns nil for a pod with no slice, and for a
// terminal pod.
func BookingOf(pod *corev1.Pod) *model.Booking {
	var booking model.Booking
	if text := pod.Annotations[keyBooking]; text == "" || Terminal(pod) || json.Unmarshal([]byte(text), &booking) != nil {
		return nil
	}
	return &booking
}

// Spatial tells whether a pod should be a client of MPS.
func Spatial(pod *corev1.Pod) bool {
	booking := BookingOf(pod)
	return booking != nil && booking.Mode == slice.Spatial
}

func phaseOf(pod *corev1.Pod) model.Phase {
	switch {
	case Leaving(pod):
		return model.Stopping
	case Terminal(pod):
		return model.Ended
	case pod.Status.PodIP != "" && conditionIsTrue(pod, corev1.PodReady):
		return model.Ready
	}
	return model.Starting
}

func conditionIsTrue(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

// CreatingContainers tells whether the kubelet has yet to create a pod's first container, and reports no problem in the
// pod's status.
func CreatingContainers(pod *corev1.Pod) bool {
	first := pod.Status.InitContainerStatuses
	if len(first) == 0 {
		first = pod.Status.ContainerStatuses
	}
	return !Leaving(pod) && len(first) > 0 && first[0].State.Waiting != nil && creating(first[0].State.Waiting)
}

// MainContainer gives the status of the function's own container, or the zero value.
func MainContainer(pod *corev1.Pod) corev1.ContainerStatus {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == pod.Spec.Containers[0].Name {
			return *status
		}
	}
	return corev1.ContainerStatus{}
}

// Loading tells whether the function's own container is running but not ready yet, as while it loads a model.
func Loading(pod *corev1.Pod) bool {
	main := MainContainer(pod)
	return main.State.Running != nil && !main.Ready && pod.Status.PodIP != "" && !Leaving(pod)
}

func creating(waiting *corev1.ContainerStateWaiting) bool {
	return waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"
}

// lastSeenReady tells whether a pod was ready at its node's last report, and the control plane has since marked it
// unready.
func lastSeenReady(pod *corev1.Pod) bool {
	return conditionIsTrue(pod, corev1.ContainersReady) && !conditionIsTrue(pod, corev1.PodReady) &&
		len(pod.Spec.ReadinessGates) == 0
}

// aboutOtherNodes matches the parts of the scheduler's message that concern nodes other than the one a pod is pinned
// to.
var aboutOtherNodes = regexp.MustCompile(
	`^\d+/\d+ nodes are available: |(, )?\d+ node\(s\) didn't satisfy plugin\(s\) \[NodeAffinity\]`)

// Unschedulable returns the scheduler's reason for not binding a pod, and since when the pod has been unschedulable.
// The reason is empty for any other pod, and for a pod that the scheduler is making room for.
func Unschedulable(pod *corev1.Pod) (reason string, since time.Time) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable &&
			pod.Spec.NodeName+pod.Status.NominatedNodeName == "" {
			reason, _, _ = strings.Cut(c.Message, ". ")
			return cmp.Or(strings.Trim(aboutOtherNodes.ReplaceAllString(reason, ""), ",. "), c.Reason), c.LastTransitionTime.Time
		}
	}
	return "", time.Time{}
}

// TrimPod drops the fields of a pod that no part of faas-slice reads, because a provider keeps every function's pods in
// memory.
func TrimPod(pod *corev1.Pod) {
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "faas-slice/") })
	pod.ManagedFields = nil
	pod.Spec = corev1.PodSpec{
		NodeName: pod.Spec.NodeName, TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
		ReadinessGates: pod.Spec.ReadinessGates, Containers: []corev1.Container{{Name: pod.Spec.Containers[0].Name}},
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.VolumeMounts, status.Resources, status.AllocatedResources, status.User = nil, nil, nil, nil
	}
}
