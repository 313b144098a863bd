package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// groupWrites gives a write for each FunctionGroup that is not as it should be. Of a user's, only the status is ever written.
func (c *controller) groupWrites(o *observation, plan fleet.Plan) (writes []func(context.Context) error) {
	stored := make(map[function.Ref]*v1.FunctionGroup, len(o.Groups))
	for i := range o.Groups {
		stored[group.RefOf(&o.Groups[i])] = &o.Groups[i]
	}
	for _, next := range plan.Groups.Objects(o.Now, plan.Statuses) {
		found := stored[group.RefOf(&next)]
		delete(stored, group.RefOf(&next))
		// The event of a new spec starts the pass that writes its status.
		switch {
		case found == nil:
			writes = append(writes, func(ctx context.Context) error {
				return client.IgnoreAlreadyExists(c.Client.Create(ctx, next.DeepCopy()))
			})
		case !equality.Semantic.DeepEqual(found.Spec, next.Spec):
			writes = append(writes, func(ctx context.Context) error { return ignoreReplaced(c.Client.Update(ctx, next.DeepCopy())) })
		case !equality.Semantic.DeepEqual(found.Status, next.Status):
			writes = append(writes, func(ctx context.Context) error { return c.writeGroupStatus(ctx, found, next.DeepCopy()) })
		}
	}
	for _, unwanted := range stored {
		writes = append(writes, func(ctx context.Context) error {
			return ignoreReplaced(c.Client.Delete(ctx, unwanted.DeepCopy(), client.Preconditions{ResourceVersion: &unwanted.ResourceVersion}))
		})
	}
	return writes
}

// writeGroupStatus also records an event where there is something new to warn of.
func (c *controller) writeGroupStatus(ctx context.Context, before, next *v1.FunctionGroup) error {
	if err := c.Client.Status().Update(ctx, next); err != nil {
		return ignoreReplaced(err)
	}
	for _, is := range next.Status.Conditions {
		was := meta.FindStatusCondition(before.Status.Conditions, is.Type)
		if is.Status == metav1.ConditionFalse && is.Type != v1.ConditionDeployed && (was == nil || was.Message != is.Message) {
			c.Events.Eventf(next, nil, corev1.EventTypeWarning, is.Reason, "Order", "%s", shorten(is.Message, longestNote))
		}
	}
	return nil
}
