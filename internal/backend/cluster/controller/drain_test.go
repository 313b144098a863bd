package controller

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// scaleDownBusyPod fills both GPUs with ready pods that have calls, and lets the autoscaler take one away.
func scaleDownBusyPod(t *testing.T) (w *world, draining func() *corev1.Pod) {
	w = newWorld(t)
	w.calls = true
	w.deploy("f", "1", 2)
	w.step(0)
	for _, pod := range w.pods() {
		pod.Spec.NodeName = "node"
		must(t, w.server.Update(t.Context(), &pod))
		pod.Status.PodIP = "192.0.2.1"
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		must(t, w.server.Status().Update(t.Context(), &pod))
	}
	object := kubeclient.Find[v1.SharePod](t.Context(), w.server, "ns", "f")
	kubeobject.SetCount(object, function.Count{Replicas: 1, ScaledDown: true})
	must(t, w.server.Update(t.Context(), object))
	w.sync()
	w.step(0)
	return w, func() *corev1.Pod {
		for _, pod := range w.pods() {
			if kubeobject.Leaving(&pod) {
				return &pod
			}
		}
		t.Fatal("no pod is draining")
		return nil
	}
}

func TestNewLeadersKeepAScaledDownPodsDrainAndItsClock(t *testing.T) {
	w, draining := scaleDownBusyPod(t)
	drainedAfter := func(d time.Duration) bool {
		w.sync()
		w.controller = newController(w.config)
		w.step(d)
		return kubeobject.Drained(draining())
	}
	if drainedAfter(time.Hour) {
		t.Fatal("its calls are cut although nothing waits")
	}
	w.deploy("other", "1", 1)
	if drainedAfter(0) || drainedAfter(w.Limits.CallTimeout-time.Second) {
		t.Fatal("its calls are cut before the limit")
	}
	if !drainedAfter(time.Second) {
		t.Error("its calls outlast the limit")
	}
}

func TestDeletingAScaledDownPodLimitsItsDrain(t *testing.T) {
	w, draining := scaleDownBusyPod(t)
	pod := draining()
	pod.DeletionGracePeriodSeconds = pod.Spec.TerminationGracePeriodSeconds
	pod.DeletionTimestamp = new(metav1.NewTime(w.now.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)))
	var replica model.Replica
	kubeobject.DescribeDrain(pod, &replica)
	limit := w.Limits.CallTimeout
	if replica.ScaledDown || replica.CallTimeout != limit || !replica.DrainDeadline.Equal(w.now.Add(limit)) {
		t.Errorf("it is %+v", replica)
	}
}
