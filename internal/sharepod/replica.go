package sharepod

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/failure"
	"github.com/faas-slice/faas-slice/internal/function"
	"github.com/faas-slice/faas-slice/internal/rollout"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Findings are what a pod's status does not show, and has been asked elsewhere.
type Findings struct {
	// Stall is why its containers are not created, such as a volume that cannot be mounted, and Pulling a harmless reason.
	Stall   string
	Pulling bool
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
}

// ReplicaOf shows a pod to the fleet. F, which may be nil, is its version, and report is what its node's agent says about it.
func ReplicaOf(pod *corev1.Pod, f *Function, report v1.PodReport, found Findings) rollout.Replica {
	r := rollout.Replica{
		Name: pod.Name, Revision: pod.Labels[LabelRevision], Phase: phaseOf(pod), Created: pod.CreationTimestamp.Time, Booking: BookingOf(pod),
		ID: string(pod.UID), Node: pod.Spec.NodeName, Attaches: attaches(pod), Parking: ParkingOf(pod), Applied: appliedOf(report),
		StartingSince: pod.CreationTimestamp.Time,
	}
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
	if r.Phase == rollout.Ready && !hasFailed(pod) {
		return r
	}
	d := diagnosis{pod: pod, function: &function.Function{}, report: report, Findings: found}
	if f != nil {
		d.function = f.Function
	}
	d.fillIn(&r)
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

// diagnosis is all that is known of a pod that is not ready, or has been restarted.
type diagnosis struct {
	pod      *corev1.Pod
	function *function.Function
	report   v1.PodReport
	Findings
}

const login = "list a docker-registry secret under the function's secrets or in its service account"

func (d diagnosis) fillIn(r *rollout.Replica) {
	pod := d.pod
	if BeingCreated(pod) {
		if r.Problem = cmp.Or(r.Problem, d.Stall); d.Pulling {
			r.Doing = failure.Pulling
		}
	} else if r.Phase == rollout.Starting {
		r.Doing = d.sockets().Hint(d.function)
	}
	if d.Overdue {
		r.Problem = failure.NeverReady(d.function, d.sockets()).Text
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if last := container.LastTerminationState.Terminated; last != nil {
			r.Restarts += int(container.RestartCount)
			r.LastFailure = d.whyEnded(container.Name, last)
		}
		switch waiting, ended := container.State.Waiting, container.State.Terminated; {
		case ended != nil && (ended.ExitCode != 0 || container.Name == pod.Spec.Containers[0].Name):
			r.Problem = d.whyEnded(container.Name, ended).Text
		case waiting == nil || creating(waiting):
		case waiting.Reason == "CrashLoopBackOff":
			r.Problem = r.LastFailure.Text
		case pullFailed(waiting):
			r.Problem = failure.NoPull(pullError(waiting), login).Text
		default:
			r.Problem = failure.NotStarted(waiting.Reason + ": " + waiting.Message).Text
		}
	}
	if Terminal(pod) && (r.Problem == "" || pod.Status.Reason != "") {
		r.Problem = fmt.Sprintf("pod %s ended (%s %s)", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
}

// ReportSockets gives a PodReport's Listening.
func ReportSockets(open []netip.AddrPort) string {
	const most = 32
	var words []string
	for _, at := range open[:min(len(open), most)] {
		words = append(words, at.String())
	}
	return strings.Join(words, " ")
}

func (d diagnosis) sockets() failure.Sockets {
	s := failure.Sockets{Port: PortOf(d.pod), Listening: d.Listening, Answer: d.Answer}
	if d.report.Listening != "" {
		s.Listening = nil
		for text := range strings.FieldsSeq(d.report.Listening) {
			if at, err := netip.ParseAddrPort(text); err == nil {
				s.Listening = append(s.Listening, at)
			}
		}
	}
	return s
}

func (d diagnosis) whyEnded(container string, ended *corev1.ContainerStateTerminated) failure.Failure {
	end := failure.End{Code: int(ended.ExitCode), OutOfMemory: ended.Reason == "OOMKilled"}
	// The message may be a piece of its log, with nothing hidden.
	if ended.Message != "" && len(SecretsInEnv(d.pod)) == 0 {
		end.Lines = []string{ended.Message}
	}
	switch {
	case ended.Reason == "StartError":
		return failure.NotStarted(ended.Message)
	case container != d.pod.Spec.Containers[0].Name:
		why := failure.Ended(&function.Function{}, end)
		why.Text = fmt.Sprintf("of its container %s, %s", container, why.Text)
		return why
	case end.OutOfMemory:
		return failure.Ended(d.function, end)
	case end.Killed() && strings.Contains(d.report.StoppedIn, path.Base(ended.ContainerID)):
		return failure.Failure{Reason: failure.Reason(d.report.StoppedFor), Text: d.report.Stopped}
	case d.Ended != ended.ContainerID:
		return failure.Failure{Text: failure.Ended(d.function, end).Text} // It has yet to be asked about.
	case d.NeverReady:
		return failure.NeverReady(d.function, d.sockets())
	case d.Unhealthy:
		return failure.Unhealthy(d.function, "")
	}
	if booking := BookingOf(d.pod); booking != nil {
		end.Cap, end.Peak = booking.Memory, slice.Bytes(d.report.PeakMemoryBytes)
	}
	end.Lines = slices.Concat(d.Lines, end.Lines)
	return failure.Ended(d.function, end)
}
