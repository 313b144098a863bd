package kubeobject

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// A pod leaves in four steps, each of which shows in the cluster, so that any process may be killed between two:
//
//  1. The controller sets KeyDraining, or someone deletes the pod. The router gives it no more calls.
//  2. Its calls end, and the controller sets KeyDrained.
//  3. The agent takes a spatial pod off MPS, and says so in its GPUNode.
//  4. The controller deletes the pod, or the preStop hook returns. Only now comes SIGTERM.
const (
	KeyDraining = "faas-slice/draining-since"
	KeyDrained  = "faas-slice/drained-at"
	// keyStopSeconds is the part of the grace period that lies between SIGTERM and SIGKILL.
	keyStopSeconds = "faas-slice/stop-seconds"

	// detachPatience is how long step 3 may take. A node that is lost never answers.
	detachPatience = 10 * time.Second
	// standInSleep is the preStop hook where the provider cannot be asked.
	standInSleep = 5 * time.Second
)

// Leaving tells whether a pod has taken the first step.
func Leaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Annotations[KeyDraining] != ""
}

// Drained tells whether a pod has taken the second.
func Drained(pod *corev1.Pod) bool { return pod.Annotations[KeyDrained] != "" }

func timeAt(pod *corev1.Pod, key string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, pod.Annotations[key]) // One that cannot be read is long ago.
	return at
}

// StopGrace is how long the pod has between SIGTERM and SIGKILL.
func StopGrace(pod *corev1.Pod) time.Duration {
	stop, _ := strconv.ParseInt(pod.Annotations[keyStopSeconds], 10, 32)
	return time.Duration(max(stop, 1)) * time.Second
}

// DrainDeadline is when a leaving pod counts as drained whatever calls it has.
func DrainDeadline(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp != nil {
		// A deletion with a short grace period leaves just the moment that the agent needs.
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		return pod.DeletionTimestamp.Add(-min(StopGrace(pod)+detachPatience, grace/2))
	}
	grace := time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second
	return timeAt(pod, KeyDraining).Add(grace - StopGrace(pod) - detachPatience)
}

// MayEnd tells whether a pod has taken the third step, or needs none.
func MayEnd(pod *corev1.Pod, report v1.PodReport, now time.Time) bool {
	if Terminal(pod) || pod.Spec.NodeName == "" || Simulated(pod) {
		return true
	}
	return Drained(pod) && (!Spatial(pod) || report.Detached || now.Sub(timeAt(pod, KeyDrained)) > detachPatience)
}

// Overstays tells whether a deleted pod has had SIGTERM for its whole StopGrace. The kubelet would wait out
// the part of the grace period that was meant for draining, while the pod holds its slice.
func Overstays(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && Drained(pod) && now.Sub(timeAt(pod, KeyDrained)) > detachPatience+StopGrace(pod)
}
