package kubeobject_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Calls are soon refused for a replica with a problem, and its version may be given up.
func TestOnlyAWarningThatKeepsComingIsAProblem(t *testing.T) {
	const mount, sandbox, slow = "FailedMount", "FailedCreatePodSandBox", "failed to sync configmap cache"
	warning := func(reason, message string, count int32) corev1.Event {
		return corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message, Count: count}
	}
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "f"}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: "f", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}},
		}},
	}
	for name, c := range map[string]struct {
		events         []corev1.Event
		problem, doing string
	}{
		"no events":            {},
		"a mount fails twice":  {events: []corev1.Event{warning(mount, slow, 2)}, doing: "trying again after FailedMount: " + slow},
		"three fail once each": {events: []corev1.Event{warning(mount, "a", 1), warning(mount, "b", 1), warning(mount, "c", 1)}, doing: "FailedMount: a"},
		"one keeps failing":    {events: []corev1.Event{warning(mount, "not found", 3)}, problem: "FailedMount: not found"},
		"a mount, a sandbox":   {events: []corev1.Event{warning(sandbox, "a", 1), warning(mount, slow, 5)}, doing: sandbox + ": a"},
		"three sandboxes":      {events: []corev1.Event{warning(sandbox, "c", 1), warning(sandbox, "b", 1), warning(sandbox, "a", 0)}, problem: sandbox + ": c"},
		"it got on to a pull":  {events: []corev1.Event{{Reason: "Pulling"}, warning(mount, slow, 5)}, doing: "being pulled"},
		"it got further":       {events: []corev1.Event{{Reason: "Created"}, warning(mount, slow, 5)}},
	} {
		var found kubeobject.Findings
		found.Stall, found.StartProgress = kubeobject.WhyNotCreated(c.events)
		r := kubeobject.ReplicaOf(pod, nil, v1.PodReport{}, found)
		if r.Problem != c.problem || !strings.HasSuffix(r.StartProgress, c.doing) || c.doing == "" && r.StartProgress != "" {
			t.Errorf("%s: its problem is %q, and it is doing %q", name, r.Problem, r.StartProgress)
		}
	}
}
