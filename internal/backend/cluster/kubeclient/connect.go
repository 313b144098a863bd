// Package kubeclient connects to the cluster, and has the reads that the provider, the controller and the agent share:
// cached objects, pods' logs and metrics, the agents' measurements, and the list of providers.
package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// NewScheme returns a scheme with the kinds that faas-slice reads and writes.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme),
		autoscalingv2.AddToScheme(scheme), v1.AddToScheme(scheme))
}

// Connect makes a client, and a cache that has only the functions' pods in the scope. If node is not empty, the cache
// has only that node's pods, Node and GPUNode. Objects from the cache are shared, and must be copied before they are
// changed.
func Connect(scope kubeobject.Scope, node string) (cluster.Cluster, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return watchRedialer{next} })
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	hasRevision, err := labels.Parse(kubeobject.LabelRevision)
	if err != nil {
		return nil, err
	}
	pods, nodes := cache.ByObject{Label: hasRevision, Transform: trimPod}, cache.ByObject{Transform: trimNode}
	if node != "" {
		pods.Field = fields.OneTermEqualSelector("spec.nodeName", node)
		nodes.Field = fields.OneTermEqualSelector("metadata.name", node)
	}
	connection, err := cluster.New(restConfig, func(o *cluster.Options) {
		o.Scheme = scheme
		o.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true),
			ReaderFailOnMissingInformer: true,
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Pod{}: pods, &corev1.Node{}: nodes, &v1.GPUNode{}: {Field: nodes.Field},
			},
		}
		if !scope.All {
			o.Cache.DefaultNamespaces = map[string]cache.Config{scope.Default: {}}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster, which needs the chart's CRDs: %w", err)
	}
	return connection, nil
}

func trimPod(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		kubeobject.TrimPod(pod)
	}
	return object, nil
}

func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields, node.Status.Images = nil, nil
	}
	return object, nil
}

// StartCache runs the cache for the given kinds until the context lifetime ends. It returns once the cache is filled, or
// with an error when ctx ends first.
func StartCache(ctx, lifetime context.Context, informers cache.Informers, kinds ...client.Object) error {
	for _, kind := range kinds {
		if _, err := informers.GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	go func() { _ = informers.Start(lifetime) }() // It fails only when started twice.
	const maxWait = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if !informers.WaitForCacheSync(ctx) {
		return fmt.Errorf("the cluster's objects could not be listed; check the service account's permissions: %w", ctx.Err())
	}
	return nil
}

// OnChange calls changed with every object of these kinds that is added, updated or deleted, until the context ends.
func OnChange(ctx context.Context, informers cache.Informers, changed func(client.Object), kinds ...client.Object) error {
	notify := func(object any) {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if object, ok := object.(client.Object); ok {
			changed(object)
		}
	}
	for _, kind := range kinds {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: notify, UpdateFunc: func(_, object any) { notify(object) }, DeleteFunc: notify,
		})
		if err != nil {
			return err
		}
		// If the removal fails, the handler only gets events that nobody acts on.
		context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) })
	}
	return nil
}

// MergePatch returns a JSON merge patch that sets the given fields, and leaves all others alone.
func MergePatch(fields map[string]any) client.Patch {
	data, _ := json.Marshal(fields) // API types always marshal.
	return client.RawPatch(types.MergePatchType, data)
}
