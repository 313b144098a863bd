package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// subject is a function that is ours to scale, as of the last pass.
type subject struct {
	autoscale.Function
	object *v1.SharePod
	// stored is the count in the object. The Function's differs where someone has just scaled it by hand.
	stored function.Count
}

// listSubjects leaves out functions that are invalid, that keep their count, or that any HPA targets.
// An HPA does nothing at zero, so a group's member is ours to wake from there.
func (c *controller) listSubjects(o *observation, plan fleet.Plan) {
	var subjects []*subject
	hpaSet := map[function.Ref]bool{}
	for ref, read := range o.functions {
		asleep := plan.Groups.Place(ref).Index > 0 && plan.Statuses[ref].Wanted == 0
		if o.scaledBy[ref] != "" && !asleep {
			hpaSet[ref] = true
		} else if f := read.Wanted; f != nil && (f.HPA == nil || asleep) && kubeobject.Scaled(read.Object) {
			count, stored := kubeobject.CountNow(read.Object, f.Scaling, o.Now), kubeobject.DesiredOf(read.Object).Count
			if c.hpaSet[ref] && count != stored && !asleep {
				count, hpaSet[ref] = function.Count{Replicas: count.Replicas, Reason: "an HPA set it"}, true
			}
			subjects = append(subjects, &subject{Function: autoscale.Of(f.Function, count, plan.Statuses[ref]), object: read.Object, stored: stored})
		}
	}
	c.hpaSet = hpaSet
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subjects, c.groups = subjects, plan.Groups
}

// scale runs beside the passes, so that a burst waits for none. It tells whether there is reason for a pass.
func (c *controller) scale(ctx context.Context, now time.Time) (news bool) {
	c.mu.Lock()
	subjects, groups, parked := c.subjects, c.groups, c.parked
	c.mu.Unlock()
	functions := make([]autoscale.Function, len(subjects))
	for i, s := range subjects {
		functions[i] = s.Function
		functions[i].Loads = c.Routers.Loads(s.Ref)
	}

	awaited := autoscale.MarkAwaited(now, functions, groups, c.Routers.Loads)
	c.CPU.Fill(ctx, now, functions)
	decisions, news := c.Scalers.Decide(now, functions)
	var group errgroup.Group
	group.SetLimit(writers)
	for i, d := range decisions {
		if s := subjects[i]; d.Count != s.stored || !kubeobject.Noted(s.object) {
			group.Go(func() error { return c.writeCount(ctx, s, d.Count) })
		}
	}
	err := group.Wait()
	if err != nil && !c.scalingFails && ctx.Err() == nil {
		c.Log.Warn("writing a SharePod's count", "error", err)
	}
	c.scalingFails = err != nil
	return news || slices.ContainsFunc(parked, awaited.Now)
}

// writeCount gives way to any change that the decision did not see. The next tick decides again.
func (c *controller) writeCount(ctx context.Context, s *subject, count function.Count) error {
	object := kubeclient.Find[v1.SharePod](ctx, c.Client, s.Namespace, s.Name).DeepCopy()
	if object == nil || object.UID != s.object.UID || object.Generation != s.object.Generation || kubeobject.DesiredOf(object).Count != s.stored {
		return nil
	}
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	kubeobject.SetCount(object, count)
	if err := c.Client.Patch(ctx, object, patch); err != nil {
		return ignoreReplaced(err)
	}
	s.object, s.stored, s.Count = object, count, count
	return nil
}

// announceCount records an event for each change of count, whoever made it.
func (c *controller) announceCount(before, after *v1.SharePod) {
	if before == nil || before == after {
		return
	}
	was, is := kubeobject.DesiredOf(before).Count, kubeobject.DesiredOf(after).Count
	c.Recorder.Scaled(kubeobject.RefOf(after), was, is)
	if is.Reason != "" && (is.Replicas != was.Replicas || is.Reason != was.Reason) {
		c.Events.Eventf(after, nil, corev1.EventTypeNormal, "Scaled", "Scale", "scaled to %d: %s", is.Replicas, is.Reason)
	}
}

// MeasureCPU gives the scalers' way to what a function's ready pods use.
func MeasureCPU(cached, live client.Reader) func(context.Context, function.Ref) (float64, error) {
	return func(ctx context.Context, ref function.Ref) (millicores float64, err error) {
		pods, err := kubeclient.Consumption(ctx, live, ref)
		// A pod that is loading its model is busy, and no sign of load.
		pods = slices.DeleteFunc(pods, func(used kubeclient.PodConsumption) bool {
			pod := kubeclient.Find[corev1.Pod](ctx, cached, ref.Namespace, used.Name)
			return pod == nil || len(kubeobject.Endpoints([]corev1.Pod{*pod}, func(*corev1.Pod) float64 { return 0 })) == 0
		})
		if err == nil && len(pods) == 0 {
			return 0, errors.New("metrics-server knows none of its ready pods yet")
		}
		for _, pod := range pods {
			millicores += pod.CPU
		}
		return millicores, err
	}
}
