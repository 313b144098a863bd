package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
)

// drainPoll is how often a draining pod's calls are looked at.
const drainPoll = 50 * time.Millisecond

func peerPod(pod *corev1.Pod) peers.Pod {
	asked := peers.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}
	if !kubeobject.Leaving(pod) {
		asked.Parking = kubeobject.ParkingOf(pod).Token()
	}
	return asked
}

// noteDraining says which pods the routers are to be asked about from now on.
func (c *controller) noteDraining(pods []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	draining := map[peers.Pod]bool{}
	for _, pod := range pods {
		if !kubeobject.Drained(pod) {
			draining[peerPod(pod)] = c.draining[peerPod(pod)]
		}
	}
	c.draining = draining
}

// askRouters tells whether the routers are newly done with a pod. It runs beside the passes, which a silent router would hold up.
func (c *controller) askRouters(ctx context.Context) (news bool) {
	var open []peers.Pod
	c.mu.Lock()
	for pod, done := range c.draining {
		if !done {
			open = append(open, pod)
		}
	}
	c.mu.Unlock()
	if len(open) == 0 {
		return false
	}
	drained := c.Routers.Drained(ctx, open)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range drained {
		c.draining[pod] = true
	}
	return len(drained) > 0
}

func (c *controller) drained(pod *corev1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining[peerPod(pod)]
}

// stop takes a pod's first step of leaving.
func (c *controller) stop(ctx context.Context, pod *corev1.Pod, now time.Time) error {
	if pod.UID == "" {
		return nil // Its create got no answer. It is stopped if it shows up.
	}
	if err := c.stamp(ctx, pod, kubeobject.KeyDraining, now); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.stopped[pod.UID] = true
	return nil
}

// advance takes a leaving pod's next step, if it is due.
func (c *controller) advance(ctx context.Context, pod *corev1.Pod, now time.Time) error {
	switch {
	case kubeobject.MayEnd(pod, kubeclient.ReportOn(ctx, c.Client, pod), now):
		if pod.DeletionTimestamp != nil {
			return nil
		}
		grace := client.GracePeriodSeconds(kubeobject.StopGrace(pod) / time.Second)
		return ignoreReplaced(c.Client.Delete(ctx, pod.DeepCopy(), grace, client.Preconditions{UID: &pod.UID}))
	case kubeobject.Drained(pod):
		c.passAgainIn(4 * retryEvery)
	case !c.drained(pod) && now.Before(kubeobject.DrainDeadline(pod)):
		c.passAgainIn(kubeobject.DrainDeadline(pod).Sub(now))
	default:
		return c.stamp(ctx, pod, kubeobject.KeyDrained, now)
	}
	return nil
}

// stamp sets an annotation to the time. The UID keeps it off a successor of the same name.
func (c *controller) stamp(ctx context.Context, pod *corev1.Pod, key string, now time.Time) error {
	err := c.Client.Patch(ctx, pod.DeepCopy(), kubeclient.MergePatch(map[string]any{"metadata": map[string]any{
		"uid": pod.UID, "annotations": map[string]string{key: now.UTC().Format(time.RFC3339Nano)},
	}}))
	return ignoreReplaced(err)
}
