package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// change is a new booking or parking for one version of a pod, and takes effect on no other. So once the cache shows
// another version, that either has the change or never will.
type change struct {
	fleet.Change
	pod *corev1.Pod
	// again, where set, is when a write that got no clear answer is repeated.
	again time.Time
}

// addChanged shows the pods with the changes that the cache does not show yet, and forgets the others.
func (c *controller) addChanged(pods map[types.NamespacedName]*corev1.Pod) {
	for key, ch := range c.pending.changed {
		if pod := pods[key]; pod == nil || pod.ResourceVersion != ch.pod.ResourceVersion {
			delete(c.pending.changed, key)
			continue
		}
		pods[key] = ch.pod.DeepCopy()
		maps.Copy(pods[key].Annotations, kubeobject.RoomAnnotations(ch.Change))
	}
}

// changesDue leaves out the plan's changes to pods that the cache has yet to show as they are.
func (c *controller) changesDue(o *observation, plan fleet.Plan, now time.Time) (due []change) {
	for _, ch := range c.pending.changed {
		if !ch.again.IsZero() {
			if c.passAgainIn(time.Second); !now.Before(ch.again) {
				due = append(due, ch)
			}
		}
	}
	for _, planned := range plan.Change {
		pod := o.pod(planned.Function.Namespace, planned.Name)
		if c.pending.changed[keyOf(pod)].pod == nil && c.pending.created[keyOf(pod)].pod == nil {
			due = append(due, change{Change: planned, pod: pod})
		}
	}
	return due
}

// change writes one. More room counts unless the API server says clearly that it did nothing, and less only once it is stored.
func (c *controller) change(ctx context.Context, ch change, now time.Time) error {
	err := c.Client.Patch(ctx, ch.pod.DeepCopy(), kubeclient.MergePatch(map[string]any{"metadata": map[string]any{
		"resourceVersion": ch.pod.ResourceVersion, "annotations": kubeobject.RoomAnnotations(ch.Change),
	}}))
	c.mu.Lock()
	defer c.mu.Unlock()
	switch undecided := !ch.again.IsZero(); {
	case err == nil:
		ch.again = time.Time{}
		c.pending.changed[keyOf(ch.pod)] = ch
	case ch.Grows && (undecided || !refused(err)):
		ch.again = now.Add(time.Second)
		c.pending.changed[keyOf(ch.pod)] = ch
	}
	return ignoreReplaced(err)
}

func (c *controller) noteParked(plan fleet.Plan) {
	var parked []function.Ref
	for ref, status := range plan.Statuses {
		if status.Parked > 0 {
			parked = append(parked, ref)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parked = parked
}

// callsWaitForParked tells whether a pass is due that no event announces.
func (c *controller) callsWaitForParked() bool {
	c.mu.Lock()
	parked := c.parked
	c.mu.Unlock()
	return slices.ContainsFunc(parked, func(ref function.Ref) bool {
		return slices.ContainsFunc(c.Routers.Loads(ref), func(load model.Load) bool { return load.Waiting > 0 })
	})
}
