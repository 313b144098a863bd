package controller

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// groupReconciler keeps the FunctionGroups. It works from the result of the latest pass and not from a queue of names,
// because a group's members and order follow from all the functions' calls, and its conditions from their statuses.
type groupReconciler struct {
	controller *controller
	latest     atomic.Pointer[control.Decision]
	passEnded  pause.Signal
}

// setDecision gives the reconciler the result of the latest pass.
func (r *groupReconciler) setDecision(d *control.Decision) {
	r.latest.Store(d)
	r.passEnded.Raise()
}

func (r *groupReconciler) run(ctx context.Context) {
	writer := r.controller.loop.NewWriter(control.ReportSlots)
	defer writer.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.passEnded:
			if d := r.latest.Swap(nil); d != nil {
				writer.Submit(ctx, r.controller.groupWrites(d))
			}
		}
	}
}

// groupWrites gives a write for each FunctionGroup that is not as it should be. Of a user's group, only the status is written.
func (c *controller) groupWrites(d *control.Decision) (writes []control.Write) {
	add := func(object *v1.FunctionGroup, do func(context.Context) error) {
		writes = append(writes, control.Write{Kind: "group", Key: group.RefOf(object), Do: do})
	}
	stored := make(map[function.Ref]*v1.FunctionGroup, len(d.State.Groups))
	for i := range d.State.Groups {
		stored[group.RefOf(&d.State.Groups[i])] = &d.State.Groups[i]
	}
	for _, next := range d.Plan.Groups.Objects(d.Now, d.Statuses) {
		found := stored[group.RefOf(&next)]
		delete(stored, group.RefOf(&next))
		// The event of a new spec starts the pass after which its status is written.
		switch {
		case found == nil:
			add(&next, func(ctx context.Context) error {
				return client.IgnoreAlreadyExists(c.Client.Create(ctx, next.DeepCopy()))
			})
		case !equality.Semantic.DeepEqual(found.Spec, next.Spec):
			add(&next, func(ctx context.Context) error { return ignoreStale(c.Client.Update(ctx, next.DeepCopy())) })
		case !equality.Semantic.DeepEqual(found.Status, next.Status):
			add(&next, func(ctx context.Context) error { return c.writeGroupStatus(ctx, found, next.DeepCopy()) })
		}
	}
	for _, unwanted := range stored {
		add(unwanted, func(ctx context.Context) error {
			unchanged := client.Preconditions{ResourceVersion: &unwanted.ResourceVersion}
			return ignoreStale(c.Client.Delete(ctx, unwanted.DeepCopy(), unchanged))
		})
	}
	return writes
}

// writeGroupStatus stores a group's status, and records a warning event for each new cycle or unknown order.
func (c *controller) writeGroupStatus(ctx context.Context, before, next *v1.FunctionGroup) error {
	if err := c.Client.Status().Update(ctx, next); err != nil {
		return ignoreStale(err)
	}
	for _, is := range next.Status.Conditions {
		was := meta.FindStatusCondition(before.Status.Conditions, is.Type)
		if is.Status == metav1.ConditionFalse && is.Type != v1.ConditionDeployed && (was == nil || was.Message != is.Message) {
			c.Events.Eventf(next, nil, corev1.EventTypeWarning, is.Reason, "Order", "%s", truncate(is.Message, maxEventNoteBytes))
		}
	}
	return nil
}
