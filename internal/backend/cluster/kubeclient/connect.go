// Package kubeclient connects to the cluster, and holds the reads that the provider, the controller and the agent share.
// It may import Kubernetes' clients.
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

// NewScheme knows the kinds that faas-slice reads and writes.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), autoscalingv2.AddToScheme(scheme), v1.AddToScheme(scheme))
}

// Connect makes a client and a cache that sees our pods in the scope. With a node's name it sees that node alone.
// Objects from the cache are shared, and must be copied before they are changed.
func Connect(scope kubeobject.Scope, node string) (cluster.Cluster, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return redialer{next} })
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	ours, err := labels.Parse(kubeobject.LabelRevision)
	if err != nil {
		return nil, err
	}
	pods, nodes := cache.ByObject{Label: ours, Transform: trimPod}, cache.ByObject{Transform: trimNode}
	if node != "" {
		pods.Field, nodes.Field = fields.OneTermEqualSelector("spec.nodeName", node), fields.OneTermEqualSelector("metadata.name", node)
	}
	connection, err := cluster.New(restConfig, func(o *cluster.Options) {
		o.Scheme = scheme
		o.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true), ReaderFailOnMissingInformer: true,
			ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: pods, &corev1.Node{}: nodes, &v1.GPUNode{}: {Field: nodes.Field}},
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
		kubeobject.Trim(pod)
	}
	return object, nil
}

func trimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields, node.Status.Images = nil, nil
	}
	return object, nil
}

// Start runs the cache for these kinds until life ends, and returns once it is filled or ctx ends.
func Start(ctx, life context.Context, informers cache.Informers, kinds ...client.Object) error {
	for _, kind := range kinds {
		if _, err := informers.GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T: %w", kind, err)
		}
	}
	go func() { _ = informers.Start(life) }() // It fails only when started twice.
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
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
		context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) })
	}
	return nil
}

// MergePatch sets the fields that a value marshals to, and leaves all others alone.
func MergePatch(fields map[string]any) client.Patch {
	data, _ := json.Marshal(fields) // API types always marshal.
	return client.RawPatch(types.MergePatchType, data)
}
