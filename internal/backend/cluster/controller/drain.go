package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

// peerRouters lets the control loop ask the providers about draining pods.
type peerRouters struct{ Routers }

// Drained implements control.Routers.
func (r peerRouters) Drained(ctx context.Context, replicas []control.Drain) (drained []control.Drain) {
	drains := make(map[peers.Pod]control.Drain, len(replicas))
	for _, d := range replicas {
		drains[peers.Pod{Namespace: d.Function.Namespace, Name: d.Name, UID: d.ID, Parking: d.ParkingToken}] = d
	}
	for _, pod := range r.Routers.Drained(ctx, slices.Collect(maps.Keys(drains))) {
		drained = append(drained, drains[pod])
	}
	return drained
}

// stopWrites mark pods as draining, which takes them out of every provider's routing. kubeobject.KeyDraining lists the
// steps that follow. A pod counts as stopping from before the write, or the next pass might stop a second pod in its place.
func (c *controller) stopWrites(o *observation, stops []fleet.Stop) (writes []control.Write) {
	for _, stop := range stops {
		pod := o.pod(stop.Function.Namespace, stop.Name)
		if pod.UID == "" {
			continue // Its create has had no answer. The pod is stopped if it shows up.
		}
		annotations := map[string]any{kubeobject.KeyDraining: timeAnnotation(o.now)}
		if stop.ScaledDown {
			annotations[kubeobject.KeyScaledDown] = "true"
		}
		begin := func() bool {
			c.setStopped(pod.UID, true)
			return true
		}
		writes = append(writes, podWrite("stop_pod", pod, begin, func(ctx context.Context) error {
			err := c.annotate(ctx, pod, annotations)
			if err != nil {
				c.setStopped(pod.UID, false)
			}
			return err
		}))
	}
	return writes
}

// drainClockWrites store since when the drains of scaled-down pods are awaited, so that a later leader keeps their limits.
func (c *controller) drainClockWrites(o *observation, clocks []control.DrainClock) (writes []control.Write) {
	for _, clock := range clocks {
		pod := o.pod(clock.Function.Namespace, clock.Name)
		writes = append(writes, podWrite("stop_pod", pod, nil, func(ctx context.Context) error {
			return c.annotate(ctx, pod, map[string]any{kubeobject.KeyDrainAwaited: timeAnnotation(clock.AwaitedSince)})
		}))
	}
	return writes
}

// leavingWrites mark the pods that the loop has drained, and delete those that may now be ended.
func (c *controller) leavingWrites(ctx context.Context, o *observation, drained []control.Drain) (writes []control.Write) {
	justDrained := make(map[types.UID]bool, len(drained))
	for _, drain := range drained {
		justDrained[types.UID(drain.ID)] = true
	}
	for _, pod := range o.leaving {
		mayEnd := kubeobject.MayTerminate(pod, kubeclient.ReportOn(ctx, c.Client, pod), o.now)
		switch {
		case mayEnd && pod.DeletionTimestamp != nil:
			// Its preStop hook returns by itself.
		case mayEnd:
			writes = append(writes, podWrite("delete_pod", pod, nil, func(ctx context.Context) error {
				grace := client.GracePeriodSeconds(kubeobject.StopGrace(pod) / time.Second)
				return ignoreStale(c.Client.Delete(ctx, pod.DeepCopy(), grace, client.Preconditions{UID: &pod.UID}))
			}))
		case kubeobject.Drained(pod):
			c.loop.PassAgainIn(time.Second) // Its agent may never report that the pod is off MPS.
		case justDrained[pod.UID]:
			writes = append(writes, podWrite("stop_pod", pod, nil, func(ctx context.Context) error {
				return c.annotate(ctx, pod, map[string]any{kubeobject.KeyDrained: timeAnnotation(o.now)})
			}))
		}
	}
	return writes
}

// annotate sets a pod's annotations, and removes those whose value is nil. The UID in the patch keeps it off a later pod
// of the same name.
func (c *controller) annotate(ctx context.Context, pod *corev1.Pod, annotations map[string]any) error {
	return ignoreStale(c.Client.Patch(ctx, pod.DeepCopy(), kubeclient.MergePatch(map[string]any{"metadata": map[string]any{
		"uid": pod.UID, "annotations": annotations,
	}})))
}

// timeAnnotation gives the value with which annotate stores a time. The zero time removes the annotation.
func timeAnnotation(at time.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.UTC().Format(time.RFC3339Nano)
}
