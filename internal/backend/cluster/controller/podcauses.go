package controller

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/failure"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// events lists a pod's events, the newest first.
func (c *controller) events(ctx context.Context, pod *corev1.Pod) ([]corev1.Event, error) {
	var events corev1.EventList
	err := c.Live.List(ctx, &events, client.InNamespace(pod.Namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	// The list is sorted by name, which ends in the event's first time. That breaks ties, as it is finer than LastTimestamp.
	slices.Reverse(events.Items)
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return events.Items, err
}

// inspectStart finds out why a pod's container is not created, or what the container answers while it is not ready.
func (c *controller) inspectStart(
	ctx context.Context, pod *corev1.Pod, f *kubeobject.Function, found *kubeobject.Findings,
) (err error) {
	if kubeobject.CreatingContainers(pod) {
		return c.findStallCause(ctx, pod, found)
	}
	// On a GPU node the agent reports all of a pod's ports, so the controller probes them only on other nodes.
	if kubeclient.Find[v1.GPUNode](ctx, c.Client, "", pod.Spec.NodeName) == nil {
		err = findOpenPorts(ctx, pod, found)
	}
	if f.Ready.Path != "" {
		err = errors.Join(err, c.findProbeStatus(ctx, pod, found))
	}
	return err
}

func (c *controller) findStallCause(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	events, err := c.events(ctx, pod)
	found.Stall, found.StartProgress = kubeobject.WhyNotCreated(events)
	return err
}

// findProbeStatus reads from a pod's events the HTTP status of its last failed probe.
func (c *controller) findProbeStatus(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	events, err := c.events(ctx, pod)
	if i := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Reason == "Unhealthy" }); i >= 0 {
		_, status, _ := strings.Cut(events[i].Message, "statuscode: ")
		found.Answer, _ = strconv.Atoi(strings.TrimSpace(status)) // A probe that got no answer has no status, which gives 0.
	}
	return err
}

func findOpenPorts(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	address, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil {
		return err
	}
	if open := listening.ByDialing(ctx, address, uint16(kubeobject.PortOf(pod))); len(open) > 0 {
		found.Listening = open
	}
	return nil
}

// findExitCause reads the log and the events of a pod's last exited container. It sets found.Ended only once it has
// read all that it needs, so that a failed read is tried again.
func (c *controller) findExitCause(
	ctx context.Context, pod *corev1.Pod, f *kubeobject.Function, found *kubeobject.Findings,
) error {
	ended, output := kubeobject.LastExit(pod), &v1.LastWords{Replica: pod.Name}
	var printed []string
	read := func(previous bool) error {
		options := corev1.PodLogOptions{TailLines: new(int64(failure.LastLines)), Previous: previous}
		return c.Logs.Read(ctx, pod, options, func(at time.Time, line string) {
			// The kubelet may return another container's lines. The start and finish times are in whole seconds.
			if !at.Before(ended.StartedAt.Time) && at.Before(ended.FinishedAt.Add(time.Second)) {
				printed = append(printed, line)
				kubeobject.AppendLogLine(output, at, line)
			}
		})
	}
	restarted := kubeobject.MainContainer(pod).State.Running != nil
	err := read(restarted)
	// The container may have been restarted, or have exited again, since the kubelet's last report.
	if len(printed) == 0 {
		if otherErr := read(!restarted); otherErr == nil && len(printed) > 0 {
			err = nil
		}
	}
	found.Lines = failure.RelevantLines(printed)
	found.Unhealthy = false
	if len(printed) > 0 {
		c.diagnostics.keepOutput(kubeobject.OwnerOf(pod), output)
	}
	if err == nil && (f.Health != nil || f.PodSpec.Containers[0].LivenessProbe != nil) {
		var events []corev1.Event
		events, err = c.events(ctx, pod)
		found.Unhealthy = slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == "Killing" && strings.Contains(e.Message, "liveness probe") &&
				!e.LastTimestamp.Before(&ended.StartedAt)
		})
	}
	if err == nil {
		found.Ended = ended.ContainerID
		if failure.RefusedByMPS(printed) {
			found.Refusals++
		}
	}
	return err
}
