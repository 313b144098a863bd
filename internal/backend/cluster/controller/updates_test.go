package controller

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// play is the scheduler and the kubelet for that many seconds. It gives f's status, and how many of its pods came to be ready.
func (w *world) play(t rapid.TB, seconds int, unbindable func(*corev1.Pod) bool) (status function.Status, readied int) {
	for range seconds {
		for _, pod := range w.pods() {
			switch {
			case pod.Spec.NodeName != "":
			case unbindable != nil && unbindable(&pod):
				if len(pod.Status.Conditions) == 0 {
					pod.Status.Conditions = []corev1.PodCondition{{
						Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(w.now),
						Message: "0/9 nodes are available: 1 Insufficient cpu, 8 node(s) didn't satisfy plugin(s) [NodeAffinity]. preemption: no",
					}}
					must(t, w.server.Status().Update(context.Background(), &pod))
				}
			default:
				pod.Spec.NodeName = "node"
				must(t, w.server.Update(context.Background(), &pod))
				pod.Status = corev1.PodStatus{PodIP: "192.0.2.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
				must(t, w.server.Status().Update(context.Background(), &pod))
				readied++
			}
		}
		w.sync()
		w.step(time.Second)
	}
	if f := kubeclient.Find[v1.SharePod](context.Background(), w.server, "ns", "f"); f != nil {
		status = kubeobject.StatusOf(f)
	}
	return status, readied
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[kubeobject.LabelRevision] }

func TestVersionThatCannotBeBoundIsGivenUpOnce(t *testing.T) {
	w := newWorld(t)
	w.deploy("f", "0.5", 1)
	first, _ := w.play(t, 4, nil)
	w.deploy("f", "0.6", 1)
	status, readied := w.play(t, 200, func(pod *corev1.Pod) bool { return revisionOf(pod) != first.ReadyRevision })
	if readied != 1 || status.Ready != 1 || !strings.Contains(status.Failure, "could not bind it (1 Insufficient cpu)") {
		t.Errorf("after %d starts: %+v", readied, status)
	}
}

func TestOldPodThatIsInTheSchedulersWayIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.deploy("f", "0.25", 1)
	w.play(t, 4, nil)
	w.deploy("f", "0.3", 1)
	status, _ := w.play(t, 40, func(*corev1.Pod) bool {
		return slices.ContainsFunc(w.pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	})
	if status.Message() != "1 of 1 replicas ready" {
		t.Errorf("%+v", status)
	}
}

func TestCreateThatIsLostIsRepeatedAndRollsNothingBack(t *testing.T) {
	w := newWorld(t)
	w.deploy("neighbour", "1", 1)
	w.deploy("f", "1", 1)
	w.play(t, 4, nil)
	w.dropCreates = 3
	w.deploy("f", "0.9", 1)
	if status, _ := w.play(t, 25, nil); status.Message() != "1 of 1 replicas ready" || w.dropCreates > 0 {
		t.Errorf("%+v", status)
	}
}

func TestInvalidPodStopsNoOldOne(t *testing.T) {
	w := newWorld(t)
	w.deploy("neighbour", "1", 1)
	w.deploy("f", "1", 1)
	w.play(t, 4, nil)
	w.dryRun = apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "f", nil)
	w.deploy("f", "0.9", 1)
	if status, readied := w.play(t, 40, nil); readied > 0 || status.Ready != 1 || !strings.Contains(status.Failure, "refuses its pod") {
		t.Errorf("after %d starts: %+v", readied, status)
	}
}
