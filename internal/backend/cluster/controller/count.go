package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// measureCPUEvery is how often metrics-server is asked about a function that scales by its CPU use.
const measureCPUEvery = 5 * time.Second

// StoreCount implements control.CountStore.
func (c *controller) StoreCount(ctx context.Context, f control.Function, count function.Count) (stored bool, err error) {
	object := kubeclient.Find[v1.SharePod](ctx, c.Client, f.Namespace, f.Name)
	if object == nil || string(object.UID) != f.ID || kubeobject.DesiredOf(object).Count != f.Count {
		return false, nil
	}
	if now := c.sharePods.read(object, c.Limits).Wanted; now == nil || now.Scaling != f.Wanted.Spec.Scaling {
		return false, nil
	}
	object = object.DeepCopy()
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	kubeobject.SetCount(object, count)
	err = c.Client.Patch(ctx, object, patch)
	return err == nil, ignoreStale(err)
}

// recordCountChanges records an event for each count that has changed between two passes, whoever changed it.
func (c *controller) recordCountChanges(earlier, later map[function.Ref]kubeobject.Versions) {
	for ref, read := range later {
		old := earlier[ref].Object
		if old == nil || old.UID != read.Object.UID || old.ResourceVersion == read.Object.ResourceVersion {
			continue
		}
		before, after := kubeobject.DesiredOf(old).Count, kubeobject.DesiredOf(read.Object).Count
		c.Recorder.Scaled(ref, before, after)
		if after.Reason != "" && (after.Replicas != before.Replicas || after.Reason != before.Reason) {
			c.Events.Eventf(read.Object, nil, corev1.EventTypeNormal, "Scaled", "Scale",
				"scaled to %d: %s", after.Replicas, after.Reason)
		}
	}
}

// measureCPU adds up the CPU that a function's ready pods use. It leaves out pods that are not ready, since a pod that
// loads its model is busy without serving any call.
func (c *controller) measureCPU(ctx context.Context, ref function.Ref) (millicores float64, err error) {
	pods, err := kubeclient.Consumption(ctx, c.Live, ref)
	pods = slices.DeleteFunc(pods, func(used kubeclient.PodConsumption) bool {
		pod := kubeclient.Find[corev1.Pod](ctx, c.Client, ref.Namespace, used.Name)
		return pod == nil || kubeobject.BasicReplicaOf(pod).Phase != model.Ready
	})
	if err == nil && len(pods) == 0 {
		return 0, errors.New("metrics-server knows none of its ready pods yet")
	}
	for _, pod := range pods {
		millicores += pod.CPU
	}
	return millicores, err
}
