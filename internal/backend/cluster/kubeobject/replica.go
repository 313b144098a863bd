package kubeobject

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Findings are what a pod's status does not show, and has been asked elsewhere.
type Findings struct {
	// Stall is why its containers are not created, such as a volume that cannot be mounted, and Doing a reason that may pass.
	Stall, Doing string
	// Listening are the ports that last took a connection while it was starting.
	Listening []netip.AddrPort
	// Answer is the HTTP status that last failed its ready path, or 0.
	Answer int
	// Overdue says that its start timeout has passed, though the kubelet has not ended it yet.
	Overdue bool
	// Ended is the ID of the container that the rest is about.
	Ended string
	// Lines are the telling ones of its last.
	Lines                 []string
	Unhealthy, NeverReady bool
	// Refusals counts the ends of its own container that were found to be MPS's refusal.
	Refusals int
}

// BasicReplicaOf shows a pod as a replica, with all that routing needs and nothing about the pod's failures.
func BasicReplicaOf(pod *corev1.Pod) model.Replica {
	r := model.Replica{
		ID: string(pod.UID), Name: pod.Name, Revision: pod.Labels[LabelRevision], Phase: phaseOf(pod),
		Created: pod.CreationTimestamp.Time, StartingSince: pod.CreationTimestamp.Time,
		Node: pod.Spec.NodeName, Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(PortOf(pod))),
		Booking: BookingOf(pod), Parking: ParkingOf(pod),
	}
	r.LastSeenReady = r.Phase == model.Starting && lastSeenReady(pod)
	return r
}

// ReplicaOf shows a pod as a replica, with why it is failing or slow to start. F is the pod's version and may be nil,
// and report is what the node's agent says about the pod.
func ReplicaOf(pod *corev1.Pod, f *Function, report v1.PodReport, found Findings) model.Replica {
	r := BasicReplicaOf(pod)
	r.Attaches, r.Applied = attaches(pod), appliedOf(report)
	if Simulated(pod) {
		r.Applied.Obeyed = r.Parking.Token() // It has no agent.
	}
	main := MainContainer(pod)
	if main.RestartCount > 0 && main.State.Running != nil {
		r.StartingSince = main.State.Running.StartedAt.Time
	}
	if said := pod.Annotations[keyUnpulled]; said != "" && main.ContainerID != "" {
		r.Note = failure.Stale(said)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			r.Problem = "the scheduler cannot bind it: " + c.Message
		}
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			r.StartTook, r.ReadySince = max(c.LastTransitionTime.Sub(r.StartingSince), time.Second), c.LastTransitionTime.Time
		}
	}
	if r.Phase == model.Ready && !hasFailed(pod) {
		return r
	}
	d := diagnosis{pod: pod, function: &function.Function{}, report: report, Findings: found}
	if f != nil {
		d.function = f.Function
	}
	d.fillIn(&r)
	// Nobody asks why a simulated pod has ended, or one whose version is unknown.
	if f != nil && Spatial(pod) && !Simulated(pod) {
		d.excuseRefusals(&r)
	}
	return r
}

// hasFailed tells whether any of a pod's containers has ended, other than an init container that is done.
func hasFailed(pod *corev1.Pod) bool {
	again := func(c corev1.ContainerStatus) bool { return c.LastTerminationState.Terminated != nil }
	return LastEnd(pod) != nil || slices.ContainsFunc(pod.Status.ContainerStatuses, again) || slices.ContainsFunc(pod.Status.InitContainerStatuses, again)
}

// LastEnd tells how the function's own container last ended, or gives nil.
func LastEnd(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	main := MainContainer(pod)
	return cmp.Or(main.State.Terminated, main.LastTerminationState.Terminated)
}

// NeverReady tells whether that container ran for the whole timeout without becoming ready. The next one's readiness wipes out the proof.
func NeverReady(pod *corev1.Pod, timeout time.Duration) bool {
	ended := LastEnd(pod)
	return !ended.StartedAt.IsZero() && ended.FinishedAt.Sub(ended.StartedAt.Time) >= timeout && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// The two times are taken apart, and are whole seconds.
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionFalse && c.LastTransitionTime.Sub(ended.StartedAt.Time) <= time.Second
	})
}

// Overdue tells whether a pod that is Loading has had its time. A kubelet counts probes, so it is late where each of them hangs.
func (f *Function) Overdue(pod *corev1.Pod, now time.Time) bool {
	main := MainContainer(pod)
	started := main.Started != nil && *main.Started
	return !started && f.PodSpec.Containers[0].StartupProbe == nil && now.Sub(main.State.Running.StartedAt.Time) > f.StartTimeout+f.Ready.InitialDelay+time.Second
}
