package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
)

// rebooking is a new booking or parking state for a pod. Its patch applies to one resource version of the pod and to no
// other. So once the cache shows another resource version, the pod either has the change or will never get it.
type rebooking struct {
	fleet.Change
	pod *corev1.Pod
	// repeatAt, where set, is when a write that got no clear answer is sent again.
	repeatAt time.Time
}

// rebookWrites store the pass's changes of bookings and parking states, and repeat those that got no clear answer.
func (c *controller) rebookWrites(o *observation, changes []fleet.Change) (writes []control.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, undecided := range c.pending.rebooked {
		if undecided.repeatAt.IsZero() {
			continue
		}
		c.loop.PassAgainIn(repeatAfter)
		if !o.now.Before(undecided.repeatAt) {
			writes = append(writes, c.rebookWrite(o, undecided))
		}
	}
	for _, change := range changes {
		pod := o.pod(change.Function.Namespace, change.Name)
		// A replica that begins to park takes host memory, which must not be overbooked either.
		change.Grows = change.Grows || change.Parking.State == model.Saving && kubeobject.ParkingOf(pod).State != model.Saving
		writes = append(writes, c.rebookWrite(o, rebooking{Change: change, pod: pod}))
	}
	return writes
}

// rebookWrite keeps a GPU from being overbooked while the write's outcome is open. A larger booking counts from before it
// is sent, unless the API server says clearly that it did nothing. A smaller booking counts only once it is stored.
func (c *controller) rebookWrite(o *observation, r rebooking) control.Write {
	key, isRepeat := keyOf(r.pod), !r.repeatAt.IsZero()
	begin := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if isRepeat {
			return c.pending.rebooked[key].repeatAt.Equal(r.repeatAt)
		}
		// The cache must first show the pod with this controller's earlier writes.
		if c.pending.rebooked[key].pod != nil || c.pending.created[key] != nil {
			return false
		}
		if r.Grows {
			c.pending.rebooked[key] = r
		}
		return true
	}
	return podWrite("rebook_pod", r.pod, begin, func(ctx context.Context) error {
		err := c.Client.Patch(ctx, r.pod.DeepCopy(), kubeclient.MergePatch(map[string]any{"metadata": map[string]any{
			"resourceVersion": r.pod.ResourceVersion, "annotations": kubeobject.BookingAnnotations(r.Change),
		}}))
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case err == nil:
			c.pending.rebooked[key] = rebooking{Change: r.Change, pod: r.pod}
		case r.Grows && (isRepeat || !refused(err)):
			c.pending.rebooked[key] = rebooking{Change: r.Change, pod: r.pod, repeatAt: o.clock().Add(repeatAfter)}
		default:
			delete(c.pending.rebooked, key)
		}
		return ignoreStale(err)
	})
}
