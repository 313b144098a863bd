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

// events gives a pod's, the newest first.
func (c *controller) events(ctx context.Context, pod *corev1.Pod) ([]corev1.Event, error) {
	var events corev1.EventList
	err := c.Live.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	slices.Reverse(events.Items) // Their names end in their first time, which is finer than LastTimestamp.
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return events.Items, err
}

// askAboutStart finds out why a pod's container is not created, or what the container answers while it is not ready.
func (c *controller) askAboutStart(ctx context.Context, pod *corev1.Pod, f *kubeobject.Function, found *kubeobject.Findings) (err error) {
	if kubeobject.BeingCreated(pod) {
		return c.askWhyStalled(ctx, pod, found)
	}
	// A node's agent reports all of a pod's ports.
	if kubeclient.Find[v1.GPUNode](ctx, c.Client, "", pod.Spec.NodeName) == nil {
		err = tryPorts(ctx, pod, found)
	}
	if f.Ready.Path != "" {
		err = errors.Join(err, c.askWhatItAnswers(ctx, pod, found))
	}
	return err
}

func (c *controller) askWhyStalled(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	events, err := c.events(ctx, pod)
	found.Stall, found.Doing = kubeobject.WhyNotCreated(events)
	return err
}

func (c *controller) askWhatItAnswers(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	events, err := c.events(ctx, pod)
	if i := slices.IndexFunc(events, func(e corev1.Event) bool { return e.Reason == "Unhealthy" }); i >= 0 {
		_, status, _ := strings.Cut(events[i].Message, "statuscode: ")
		found.Answer, _ = strconv.Atoi(strings.TrimSpace(status)) // A probe that got no answer has none.
	}
	return err
}

func tryPorts(ctx context.Context, pod *corev1.Pod, found *kubeobject.Findings) error {
	address, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil {
		return err
	}
	if open := listening.From(ctx, address, uint16(kubeobject.PortOf(pod))); len(open) > 0 {
		found.Listening = open
	}
	return nil
}

// askWhyExited sets Ended once it has all the answers.
func (c *controller) askWhyExited(ctx context.Context, pod *corev1.Pod, f *kubeobject.Function, found *kubeobject.Findings) error {
	ended, words := kubeobject.LastEnd(pod), &v1.LastWords{Replica: pod.Name}
	var printed []string
	read := func(previous bool) error {
		return c.Logs.Read(ctx, pod, corev1.PodLogOptions{TailLines: new(int64(failure.LastLines)), Previous: previous}, func(at time.Time, line string) {
			// The kubelet may give another container's lines. Its times of this one are whole seconds.
			if !at.Before(ended.StartedAt.Time) && at.Before(ended.FinishedAt.Add(time.Second)) {
				printed = append(printed, line)
				kubeobject.AddLastWord(words, at, line)
			}
		})
	}
	restarted := kubeobject.MainContainer(pod).State.Running != nil
	err := read(restarted)
	// It may have been restarted, or have ended again, since the kubelet's last report.
	if len(printed) == 0 && read(!restarted) == nil && len(printed) > 0 {
		err = nil
	}
	if found.Lines, found.Unhealthy = failure.Telling(printed), false; len(printed) > 0 {
		c.diagnostics.keepOutput(kubeobject.OwnerOf(pod), words)
	}
	if err == nil && (f.Health != nil || f.PodSpec.Containers[0].LivenessProbe != nil) {
		var events []corev1.Event
		events, err = c.events(ctx, pod)
		found.Unhealthy = slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == "Killing" && strings.Contains(e.Message, "liveness probe") && !e.LastTimestamp.Before(&ended.StartedAt)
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
