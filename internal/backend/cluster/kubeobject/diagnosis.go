package kubeobject

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// diagnosis is all that is known about a pod that is not ready or has been restarted.
type diagnosis struct {
	pod      *corev1.Pod
	function *function.Function
	// report is what the agent on the pod's node says about the pod.
	report v1.PodReport
	Findings
}

// crashLoop is the kubelet's reason for a container that waits to be restarted.
const crashLoop = "CrashLoopBackOff"

// pullSecretHint tells the user how to give a function the credentials for its registry.
const pullSecretHint = "list a docker-registry secret under the function's secrets or in its service account"

// describeProblems fills in why the replica is failing or slow to start, its restarts and its last failure.
func (d diagnosis) describeProblems(r *model.Replica) {
	pod := d.pod
	fail := func(f failure.Failure) { r.Problem, r.ProblemReason = f.Text, f.Reason }
	if CreatingContainers(pod) {
		r.Problem = cmp.Or(r.Problem, d.Stall)
		r.StartProgress = d.StartProgress
	} else if r.Phase == model.Starting {
		r.StartProgress = d.sockets().Hint(d.function)
	}
	if d.Overdue {
		fail(failure.NeverReady(d.function, d.sockets()))
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if last := container.LastTerminationState.Terminated; last != nil {
			r.Restarts += int(container.RestartCount)
			r.LastFailure = d.whyEnded(container.Name, last)
		}
		switch waiting, ended := container.State.Waiting, container.State.Terminated; {
		case ended != nil && (ended.ExitCode != 0 || container.Name == pod.Spec.Containers[0].Name):
			fail(d.whyEnded(container.Name, ended))
		case waiting == nil || creating(waiting):
		case waiting.Reason == crashLoop:
			fail(r.LastFailure)
		case pullFailed(waiting):
			fail(failure.PullFailed(pullError(waiting), pullSecretHint))
		default:
			fail(failure.NotStarted(waiting.Reason + ": " + waiting.Message))
		}
	}
	if Terminal(pod) && (r.Problem == "" || pod.Status.Reason != "") {
		r.Problem = fmt.Sprintf("pod %s ended (%s %s)", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
}

// warningsUntilStalled is how many times a warning event must occur before it counts as a failure. A busy kubelet often
// fails a mount or a sandbox at its first try, and reports nothing when the next try works.
const warningsUntilStalled = 3

// WhyNotCreated explains why a pod's containers are not created yet, from the pod's events with the newest first. It
// returns a lasting problem as stall, or a step that is in progress or being retried as doing.
func WhyNotCreated(events []corev1.Event) (stall, doing string) {
	switch {
	case len(events) == 0:
		return "", ""
	case events[0].Reason == "Pulling":
		return "", failure.Pulling
	case events[0].Type != corev1.EventTypeWarning:
		return "", ""
	}
	last, times := events[0], int32(0)
	for _, e := range events {
		// Each failed sandbox has a message of its own, while each volume counts its own tries.
		if e.Reason == last.Reason && (e.Reason != "FailedMount" || e.Message == last.Message) {
			times += max(e.Count, 1)
		}
	}
	warning := last.Reason + ": " + last.Message
	if times < warningsUntilStalled {
		return "", "Kubernetes is trying again after " + warning
	}
	return warning, ""
}

// FormatListening formats the addresses that a pod listens on for PodReport.Listening.
func FormatListening(open []netip.AddrPort) string {
	const most = 32
	var words []string
	for _, at := range open[:min(len(open), most)] {
		words = append(words, at.String())
	}
	return strings.Join(words, " ")
}

// sockets returns what is known of the pod's open ports. The agent's report takes precedence over the controller's
// probes.
func (d diagnosis) sockets() failure.Sockets {
	s := failure.Sockets{Port: PortOf(d.pod), Listening: d.Listening, ReadyStatus: d.Answer}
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

// whyEnded works out the cause of one container's exit.
func (d diagnosis) whyEnded(container string, ended *corev1.ContainerStateTerminated) failure.Failure {
	end := failure.ExitInfo{Code: int(ended.ExitCode), OutOfMemory: ended.Reason == "OOMKilled"}
	// The message may be a piece of the log, with no secret redacted, so a pod with secrets in its variables omits it.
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
		return failure.Failure{Text: failure.Ended(d.function, end).Text} // The findings do not cover this exit yet.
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
