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

// Findings are facts about a pod that its status does not show. The controller gets them from events, logs and ports.
type Findings struct {
	// Stall is a lasting reason why the pod's containers are not created, such as a volume that cannot be mounted.
	Stall string
	// StartProgress is a reason for the same delay that may go away by itself, such as an image pull.
	StartProgress string
	// Listening has the ports that last accepted a connection while the pod was starting.
	Listening []netip.AddrPort
	// Answer is the HTTP status with which the pod last failed the probe of its ready path, or 0.
	Answer int
	// Overdue says that the pod's start timeout has passed, though the kubelet has not killed the container yet.
	Overdue bool
	// Ended is the ID of the exited container that Lines, Unhealthy and NeverReady describe.
	Ended string
	// Lines has those of the container's last log lines that help to explain its exit.
	Lines []string
	// Unhealthy says that the container was killed for failing its liveness probe.
	Unhealthy bool
	// NeverReady says that the container ran for its whole start timeout without becoming ready.
	NeverReady bool
	// Refusals counts the times that the function's container exited because MPS refused it as a client.
	Refusals int
}

// BasicReplicaOf shows a pod as a replica, with all that routing needs and nothing about the pod's failures.
func BasicReplicaOf(pod *corev1.Pod) model.Replica {
	r := model.Replica{
		ID: string(pod.UID), Name: pod.Name, Revision: pod.Labels[LabelRevision], Phase: phaseOf(pod),
		Created: pod.CreationTimestamp.Time, StartingSince: pod.CreationTimestamp.Time,
		Node: pod.Spec.NodeName, Address: addressOf(pod),
		Booking: BookingOf(pod), Parking: ParkingOf(pod),
	}
	r.LastSeenReady = r.Phase == model.Starting && lastSeenReady(pod)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			r.ReadySince = c.LastTransitionTime.Time
		}
	}
	return r
}

// addressOf gives the host:port at which a pod takes calls.
func addressOf(pod *corev1.Pod) string {
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(PortOf(pod)))
}

// ReplicaOf converts a pod to a replica, including why it is failing or slow to start. The argument f is the pod's
// version and may be nil, and report is what the node's agent says about the pod.
func ReplicaOf(pod *corev1.Pod, f *Function, report v1.PodReport, found Findings) model.Replica {
	r := BasicReplicaOf(pod)
	r.SingleNodeVolumes = singleNodeClaimsOf(pod)
	r.Applied = appliedOf(report)
	if Simulated(pod) {
		r.Applied.Acknowledged = r.Parking.Token() // A simulated pod has no agent, so each parking step counts as done.
		r.Address = ""                             // Its IP address is made up, and may be some other host's.
	}
	main := MainContainer(pod)
	if main.RestartCount > 0 && main.State.Running != nil {
		r.StartingSince = main.State.Running.StartedAt.Time
	}
	if cause := pod.Annotations[keyPullError]; cause != "" && main.ContainerID != "" {
		r.Note = failure.StaleImageNote(cause)
	}
	for _, c := range pod.Status.Conditions {
		// A pod with a nominated node only waits for the pods that it has preempted, such as reservations.
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && pod.Status.NominatedNodeName == "" {
			r.Problem = "the scheduler cannot bind it: " + c.Message
		}
	}
	if !r.ReadySince.IsZero() {
		r.StartTook = max(r.ReadySince.Sub(r.StartingSince), time.Second)
	}
	if r.Phase != model.Ready || hasFailed(pod) {
		diagnose(pod, f, report, found, &r)
	}
	countReplacementAsRestart(pod, &r)
	return r
}

// diagnose fills in why a pod is failing or slow to start, and its restarts.
func diagnose(pod *corev1.Pod, f *Function, report v1.PodReport, found Findings, r *model.Replica) {
	d := diagnosis{pod: pod, function: &function.Function{}, report: report, Findings: found}
	if f != nil {
		d.function = f.Function
	}
	d.describeProblems(r)
	// The controller does not diagnose the exits of a simulated pod, or of a pod whose version is unknown.
	if f != nil && Spatial(pod) && !Simulated(pod) {
		d.discountMPSRefusals(r)
	}
}

// hasFailed tells whether any of a pod's containers has ended, other than an init container that is done.
func hasFailed(pod *corev1.Pod) bool {
	exitedBefore := func(c corev1.ContainerStatus) bool { return c.LastTerminationState.Terminated != nil }
	return LastExit(pod) != nil || slices.ContainsFunc(pod.Status.ContainerStatuses, exitedBefore) ||
		slices.ContainsFunc(pod.Status.InitContainerStatuses, exitedBefore)
}

// LastExit returns the latest exit of the function's own container, or nil if the container has never exited.
func LastExit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	main := MainContainer(pod)
	return cmp.Or(main.State.Terminated, main.LastTerminationState.Terminated)
}

// NeverReady tells whether the function's last exited container ran for the whole timeout without becoming ready. The
// pod must have a LastExit. The evidence is lost once the next container becomes ready.
func NeverReady(pod *corev1.Pod, timeout time.Duration) bool {
	ended := LastExit(pod)
	if ended.StartedAt.IsZero() || ended.FinishedAt.Sub(ended.StartedAt.Time) < timeout {
		return false
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// The two times are recorded separately and in whole seconds, so they may differ by a second.
		return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionFalse &&
			c.LastTransitionTime.Sub(ended.StartedAt.Time) <= time.Second
	})
}

// Overdue tells whether a pod that is Loading has exceeded its start timeout. The kubelet counts failed probes and not
// time, so it notices late when each probe hangs.
func (f *Function) Overdue(pod *corev1.Pod, now time.Time) bool {
	main := MainContainer(pod)
	started := main.Started != nil && *main.Started
	return !started && f.PodSpec.Containers[0].StartupProbe == nil &&
		now.Sub(main.State.Running.StartedAt.Time) > f.StartTimeout+f.Ready.InitialDelay+time.Second
}
