package controller

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// resyncEvery is the longest time between two passes. Each pass drops the profiles that no pod uses from every GPUNode.
const resyncEvery = time.Minute

// Apply implements control.Backend. It hands all writes to the writers, and waits for none.
func (c *controller) Apply(ctx context.Context, d *control.Decision) {
	o := c.observed
	c.observed = nil
	c.loop.PassAgainIn(resyncEvery)

	// The writes that free room or wake a replica come before the writes that create pods.
	backlog := newCreateBacklog(d.Start)
	c.podWriter.Submit(ctx, slices.Concat(
		c.repeatedCreates(o),
		c.leavingWrites(ctx, o, d.Drained),
		c.drainClockWrites(o, d.DrainClocks),
		c.rebookWrites(o, d.Change),
		c.stopWrites(o, d.Stop),
		c.hungWrites(o, d.Hung),
		c.expiryWrites(o, d.Expired),
		c.createWrites(o, d, backlog),
	))
	c.statusWriter.Submit(ctx, slices.Concat(c.statusWrites(o, d, backlog), c.ledgerWrites(o, d)))
	c.reserver.Submit(ctx, c.reservationWrites(o))
	c.checker.Submit(ctx, o.checks)
	c.groups.setDecision(d)
}

// expiryWrites delete the temporary copies of functions whose lease has expired. The precondition on the resource
// version spares a copy whose lease has just been renewed.
func (c *controller) expiryWrites(o *observation, expired []function.Ref) (writes []control.Write) {
	for _, ref := range expired {
		object := o.functions[ref].Object.DeepCopy()
		writes = append(writes, control.Write{Kind: "delete_copy", Key: ref, Owner: ref, Do: func(ctx context.Context) error {
			return ignoreStale(c.Client.Delete(ctx, object, client.Preconditions{ResourceVersion: &object.ResourceVersion}))
		}})
	}
	return writes
}

// podWrite makes a write that never runs at the same time as another for the same pod.
func podWrite(kind string, pod *corev1.Pod, begin func() bool, do func(context.Context) error) control.Write {
	return control.Write{Kind: kind, Key: keyOf(pod), Owner: kubeobject.FunctionOf(pod), Begin: begin, Do: do}
}

// ignoreStale drops the errors that come of a stale cache. The event that corrects the cache leads to another try.
func ignoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// refused tells whether the API server has said clearly that it did nothing. After any other error, a write may have
// taken effect.
func refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.Status().Code < http.StatusInternalServerError
}
