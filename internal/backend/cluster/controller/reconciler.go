package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// reconcileWorkers is how many objects each reconciler works on at once.
const reconcileWorkers = 4

// reconciler keeps one kind of object up to date, one key at a time, with a work queue as in Kubernetes' own
// controllers. Reconcilers run beside the control loop, so that no pass and no wake waits for their requests.
type reconciler struct {
	// kind names the reconciler in the log and in the metric of failed writes.
	kind string
	// watches are the kinds of object whose changes lead to a reconcile of the key with the object's own name.
	// A changed Namespace leads to a reconcile of each SharePod in it.
	watches []client.Object
	// keysOf, where set, gives the keys to reconcile for a changed object, in the place of its own name.
	keysOf func(client.Object) []client.ObjectKey
	// morePods, where set, is a further cache whose pods are watched.
	morePods cache.Informers
	// extraTime is how much longer than a write one reconcile may take.
	extraTime time.Duration
	// reconcile returns how soon it is due again without an event, or 0 for never. After an error it is retried with back-off.
	reconcile func(ctx context.Context, key client.ObjectKey) (again time.Duration, err error)
}

func (c *controller) reconcilers() []reconciler {
	sharePodsAnd := func(kinds ...client.Object) []client.Object {
		if c.Scope.All {
			kinds = append(kinds, &corev1.Namespace{})
		}
		return append(kinds, &v1.SharePod{})
	}
	return []reconciler{
		{kind: "hpa", watches: sharePodsAnd(&hpa{}), reconcile: c.hpas.reconcile},
		{kind: "profile", watches: sharePodsAnd(&v1.FunctionProfile{}), reconcile: c.reconcileProfile},
		{kind: "defaults", watches: sharePodsAnd(), extraTime: defaulting.Timeout, reconcile: c.reconcileDefaults},
		{
			kind: "weights", watches: []client.Object{&v1.SharePod{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{}},
			morePods: c.Weights.Informers, keysOf: claimsConcerning, reconcile: c.reconcileWeights,
		},
		// These two have separate queues, so that many slow starts do not delay the cause of a crash.
		{kind: "diagnose_start", watches: []client.Object{&corev1.Pod{}}, reconcile: c.diagnoseStart},
		{kind: "diagnose_exit", watches: []client.Object{&corev1.Pod{}}, reconcile: c.diagnoseExit},
	}
}

type keyQueue = workqueue.TypedRateLimitingInterface[client.ObjectKey]

// startReconciler starts a reconciler's workers, which end with the context.
func (c *controller) startReconciler(
	ctx context.Context, workers *sync.WaitGroup, informers cache.Informers, r reconciler,
) error {
	const firstRetry, slowestRetry = 250 * time.Millisecond, 30 * time.Second
	queue := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstRetry, slowestRetry))
	context.AfterFunc(ctx, queue.ShutDown)
	for range reconcileWorkers {
		workers.Go(func() {
			for key, closed := queue.Get(); !closed && ctx.Err() == nil; key, closed = queue.Get() {
				c.reconcileKey(ctx, r, queue, key)
			}
		})
	}
	changed := func(object client.Object) { c.enqueue(ctx, r, queue, object) }
	if r.morePods != nil {
		if err := kubeclient.OnChange(ctx, r.morePods, changed, &corev1.Pod{}); err != nil {
			return err
		}
	}
	return kubeclient.OnChange(ctx, informers, changed, r.watches...)
}

func (c *controller) enqueue(ctx context.Context, r reconciler, queue keyQueue, object client.Object) {
	if r.keysOf != nil {
		for _, key := range r.keysOf(object) {
			queue.Add(key)
		}
		return
	}
	if _, isNamespace := object.(*corev1.Namespace); !isNamespace {
		queue.Add(client.ObjectKeyFromObject(object))
		return
	}
	var sharePods v1.SharePodList
	_ = c.Client.List(ctx, &sharePods, client.InNamespace(object.GetName())) // The cache fails only once it has stopped.
	for i := range sharePods.Items {
		queue.Add(client.ObjectKeyFromObject(&sharePods.Items[i]))
	}
}

func (c *controller) reconcileKey(term context.Context, r reconciler, queue keyQueue, key client.ObjectKey) {
	defer queue.Done(key)
	ctx, cancel := context.WithTimeout(term, control.WriteTimeout+r.extraTime)
	defer cancel()
	again, err := r.reconcile(ctx, key)
	if err != nil && term.Err() == nil {
		c.Metrics.WriteFailed(r.kind)
		c.Log.Warn("a write failed, and will be tried again", "kind", r.kind, "of", key, "error", err)
		queue.AddRateLimited(key)
		return
	}
	queue.Forget(key)
	if again > 0 {
		queue.AddAfter(key, again)
	}
}
