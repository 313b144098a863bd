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
	"github.com/faas-slice/faas-slice/internal/control"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// lookUpAfter is how long a created pod may be missing from the cache before the API server is asked about it. The
	// pod may have been created and deleted without the cache ever showing it.
	lookUpAfter = 5 * time.Second
	// createMayApplyFor is how long a create that got no answer may still take effect. It is the API server's own
	// timeout.
	createMayApplyFor = time.Minute
)

// pending is the writes to pods that the cache may not show yet. Without it, a stale cache would overbook a GPU.
type pending struct {
	created map[types.NamespacedName]*creation
	// stopped has the pods that are being marked as draining.
	stopped  map[types.UID]bool
	rebooked map[types.NamespacedName]rebooking
}

// creation is a pod whose create has begun. It counts as a pod until the cache shows the pod, or the API server says
// after lookUpAt that there is none.
type creation struct {
	pod *corev1.Pod
	// underWay says that a create request has been sent and has not ended yet.
	underWay bool
	lookUpAt time.Time
	// problem is set where the create got no clear answer. The create is then sent again at repeatAt.
	problem  string
	repeatAt time.Time
}

func newPending() pending {
	return pending{
		created:  map[types.NamespacedName]*creation{},
		stopped:  map[types.UID]bool{},
		rebooked: map[types.NamespacedName]rebooking{},
	}
}

// setCreated records how a pod's creation stands. Nil means that there is no such pod.
func (c *controller) setCreated(key types.NamespacedName, created *creation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if created == nil {
		delete(c.pending.created, key)
	} else {
		c.pending.created[key] = created
		c.loop.PassAgainIn(lookUpAfter) // The cache may never show a pod that comes and goes.
	}
}

func (c *controller) setStopped(pod types.UID, stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stopped {
		c.pending.stopped[pod] = true
	} else {
		delete(c.pending.stopped, pod)
	}
}

// pendingFor says why a pod's create got no clear answer, if so, and whether the pod is being marked as draining.
func (c *controller) pendingFor(pod *corev1.Pod) (createProblem string, beingStopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if created := c.pending.created[keyOf(pod)]; created != nil {
		createProblem = created.problem
	}
	return createProblem, c.pending.stopped[pod.UID]
}

// addPending adds to the cache's pods the writes that it does not show yet, and forgets the writes that it shows.
func (c *controller) addPending(o *observation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, created := range c.pending.created {
		if o.pods[key] != nil {
			delete(c.pending.created, key)
			continue
		}
		o.pods[key] = created.pod
		c.loop.PassAgainIn(lookUpAfter)
		if !created.underWay && o.now.After(created.lookUpAt) {
			o.checks = append(o.checks, c.lookUpWrite(o, created))
		}
	}
	for key, r := range c.pending.rebooked {
		if pod := o.pods[key]; pod == nil || pod.ResourceVersion != r.pod.ResourceVersion {
			delete(c.pending.rebooked, key)
			continue
		}
		o.pods[key] = r.pod.DeepCopy()
		maps.Copy(o.pods[key].Annotations, kubeobject.BookingAnnotations(r.Change))
	}
	if len(c.pending.stopped) > 0 {
		unmarked := map[types.UID]bool{}
		for _, pod := range o.pods {
			unmarked[pod.UID] = !kubeobject.Leaving(pod)
		}
		maps.DeleteFunc(c.pending.stopped, func(uid types.UID, _ bool) bool { return !unmarked[uid] })
	}
}

// lookUpWrite asks the API server whether a pod exists that the cache still lacks, and frees the pod's booking if not.
func (c *controller) lookUpWrite(o *observation, created *creation) control.Write {
	key, askedFor := keyOf(created.pod), created.lookUpAt
	return podWrite("look_up_pod", created.pod, nil, func(ctx context.Context) error {
		err := c.Live.Get(ctx, key, &corev1.Pod{})
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case c.pending.created[key] != created || created.underWay || !created.lookUpAt.Equal(askedFor):
			// A create has been sent since, so the answer is out of date.
		case apierrors.IsNotFound(err):
			delete(c.pending.created, key)
			c.loop.Trigger()
		default:
			created.lookUpAt = o.clock().Add(lookUpAfter)
		}
		return client.IgnoreNotFound(err)
	})
}

// cacheIsComplete tells whether the cache shows every pod as an earlier leader left it, and every SharePod that they are for.
func (c *controller) cacheIsComplete(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, control.WriteTimeout)
	defer cancel()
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
	// EachListItem cannot fail here, as cached is a list and the callback returns no error.
	_ = meta.EachListItem(cached, func(object runtime.Object) error {
		shown[object.(client.Object).GetUID()] = object.(client.Object)
		return nil
	})
	return !slices.ContainsFunc(live.Items, func(object metav1.PartialObjectMetadata) bool {
		return shown[object.UID] == nil || !kubeobject.SameBooking(shown[object.UID], &object)
	})
}
