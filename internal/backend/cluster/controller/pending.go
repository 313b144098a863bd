package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// A pod that was created and is still not in the cache is looked up after this long. It may have come and gone.
	lookUpAfter = 5 * time.Second
	// A create that got no answer may still take effect until the API server's own timeout.
	undecidedFor = time.Minute
)

// pending is the writes that the cache may not show yet. Without it, a stale cache would overbook a GPU.
type pending struct {
	created map[types.NamespacedName]creation
	stopped map[types.UID]bool
	changed map[types.NamespacedName]change
}

// creation counts as a pod until the cache shows the pod, or the API server says after lookUp that there is none.
type creation struct {
	pod    *corev1.Pod
	lookUp time.Time
	// problem is set where the create got no clear answer.
	problem string
	// again is when such a create is repeated. The name keeps it from making a twin.
	again time.Time
}

func newPending() pending {
	return pending{created: map[types.NamespacedName]creation{}, stopped: map[types.UID]bool{}, changed: map[types.NamespacedName]change{}}
}

// addPending completes the cache's pods with those that it does not show yet, and forgets the writes that it shows.
func (c *controller) addPending(ctx context.Context, pods map[types.NamespacedName]*corev1.Pod, now time.Time) {
	for key, created := range c.pending.created {
		if pods[key] == nil && now.After(created.lookUp) {
			if apierrors.IsNotFound(c.Live.Get(ctx, key, &corev1.Pod{})) {
				delete(c.pending.created, key)
				continue
			}
			created.lookUp = now.Add(lookUpAfter)
			c.pending.created[key] = created
		}
		if pods[key] != nil {
			delete(c.pending.created, key)
			continue
		}
		pods[key] = created.pod
		c.passAgainIn(lookUpAfter)
	}
	if len(c.pending.stopped) > 0 {
		unmarked := map[types.UID]bool{}
		for _, pod := range pods {
			unmarked[pod.UID] = !kubeobject.Leaving(pod)
		}
		maps.DeleteFunc(c.pending.stopped, func(uid types.UID, _ bool) bool { return !unmarked[uid] })
	}
}

// cacheIsComplete tells whether the cache shows every pod as an earlier leader left it, and every SharePod that they are for.
func (c *controller) cacheIsComplete(ctx context.Context) bool {
	var inScope client.InNamespace
	if !c.Scope.All {
		inScope = client.InNamespace(c.Scope.Default)
	}
	return c.cacheShowsAll(ctx, &corev1.PodList{}, inScope, client.HasLabels{kubeobject.LabelRevision}) &&
		c.cacheShowsAll(ctx, &v1.SharePodList{}, inScope)
}

func (c *controller) cacheShowsAll(ctx context.Context, cached client.ObjectList, options ...client.ListOption) bool {
	kind, err := c.Client.GroupVersionKindFor(cached)
	live := &metav1.PartialObjectMetadataList{}
	live.SetGroupVersionKind(kind)
	if err := errors.Join(err, c.Live.List(ctx, live, options...), c.Client.List(ctx, cached)); err != nil {
		c.Log.Warn("listing what an earlier leader left", "error", err)
		return false
	}
	shown := map[types.UID]client.Object{}
	_ = meta.EachListItem(cached, func(object runtime.Object) error {
		shown[object.(client.Object).GetUID()] = object.(client.Object)
		return nil
	})
	return !slices.ContainsFunc(live.Items, func(object metav1.PartialObjectMetadata) bool {
		return shown[object.UID] == nil || !kubeobject.SameRoom(shown[object.UID], &object)
	})
}
