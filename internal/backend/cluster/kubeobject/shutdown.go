package kubeobject

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// A pod shuts down in four steps. Each step is recorded in the cluster, so any process may be killed between two steps:
//
//  1. The controller sets KeyDraining, or someone deletes the pod. The router gives it no more calls.
//  2. The pod's calls end, and the controller sets KeyDrained.
//  3. The agent takes a spatial pod off MPS, and says so in its GPUNode.
//  4. The controller deletes the pod, or the preStop hook returns. Only now comes SIGTERM.
const (
	KeyDraining = "faas-slice/draining-since"
	KeyDrained  = "faas-slice/drained-at"
	// KeyScaledDown and KeyDrainAwaited store model.Replica's ScaledDown and DrainAwaitedSince.
	KeyScaledDown   = "faas-slice/scaled-down"
	KeyDrainAwaited = "faas-slice/drain-awaited-since"
	// keyStopSeconds is the annotation with the part of the grace period that lies between SIGTERM and SIGKILL.
	keyStopSeconds = "faas-slice/stop-seconds"

	// detachTimeout is how long step 3 may take. The agent on a lost node never answers.
	detachTimeout = 10 * time.Second
	// fallbackPreStopSleep is how long the preStop hook sleeps where the hook cannot call the provider.
	fallbackPreStopSleep = 5 * time.Second
)

// Leaving tells whether a pod has begun to shut down: it is marked as draining, or is being deleted.
func Leaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Annotations[KeyDraining] != ""
}

// Drained tells whether the controller has marked a leaving pod as having no calls left.
func Drained(pod *corev1.Pod) bool { return pod.Annotations[KeyDrained] != "" }

func annotationTime(pod *corev1.Pod, key string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, pod.Annotations[key]) // An unreadable time counts as long ago.
	return at
}

// StopGrace is how long the pod has between SIGTERM and SIGKILL.
func StopGrace(pod *corev1.Pod) time.Duration {
	stop, _ := strconv.ParseInt(pod.Annotations[keyStopSeconds], 10, 32) // An unreadable value counts as 1 s.
	return time.Duration(max(stop, 1)) * time.Second
}

// DescribeDrain fills in how far the drain of a leaving pod has come, and what limits it.
func DescribeDrain(pod *corev1.Pod, r *model.Replica) {
	r.AwaitsDrain, r.CallTimeout = !Drained(pod), drainLimit(pod)
	// The kubelet ends a deleted pod when its grace period is over, whyever the pod began to drain.
	if pod.Annotations[KeyScaledDown] != "" && pod.DeletionTimestamp == nil {
		r.ScaledDown, r.DrainAwaitedSince = true, annotationTime(pod, KeyDrainAwaited)
	} else {
		r.DrainDeadline = DrainDeadline(pod)
	}
}

// drainLimit is the part of a pod's grace period that is meant for its calls, which is its version's call timeout.
func drainLimit(pod *corev1.Pod) time.Duration {
	return time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second - StopGrace(pod) - detachTimeout
}

// DrainDeadline is when a leaving pod counts as drained, even if it still has calls. It does not apply to a pod with
// KeyScaledDown until that pod is deleted.
func DrainDeadline(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp != nil {
		// Where the deletion's grace period is short, half of it is kept for the agent to detach the pod and for the stop.
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		return pod.DeletionTimestamp.Add(-min(StopGrace(pod)+detachTimeout, grace/2))
	}
	return annotationTime(pod, KeyDraining).Add(drainLimit(pod))
}

// MayTerminate tells whether a pod may get SIGTERM: it is drained and off MPS, or nothing runs in it.
func MayTerminate(pod *corev1.Pod, report v1.PodReport, now time.Time) bool {
	if Terminal(pod) || pod.Spec.NodeName == "" || Simulated(pod) {
		return true
	}
	return Drained(pod) && (!Spatial(pod) || report.Detached || now.Sub(annotationTime(pod, KeyDrained)) > detachTimeout)
}

// StopGraceExpired tells whether a deleted pod has had SIGTERM for its whole StopGrace. The kubelet would also wait out the
// part of the grace period that was meant for draining, and the pod would occupy its slice for all that time.
func StopGraceExpired(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && Drained(pod) && now.Sub(annotationTime(pod, KeyDrained)) > detachTimeout+StopGrace(pod)
}
