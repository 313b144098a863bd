package kubeclient

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

// WatchWeightsPods returns a cache of the pods that fetch and remove weights. It runs until the context lifetime ends, and
// the context ctx bounds only the wait for the first list.
func WatchWeightsPods(ctx, lifetime context.Context, connection cluster.Cluster, scope kubeobject.Scope) (cache.Cache, error) {
	isWeightsPod, err := labels.Parse(kubeobject.LabelWeightsTask)
	if err != nil {
		return nil, err
	}
	namespace := scope.Default
	if scope.All {
		namespace = cache.AllNamespaces
	}
	pods, err := watchPods(ctx, lifetime, connection, namespace, isWeightsPod)
	if err != nil {
		return nil, fmt.Errorf("finding the pods that fetch weights: %w", err)
	}
	return pods, nil
}

// SetClaimAnnotation sets one annotation of a claim, or removes it if the value is empty. It fails with a conflict if the
// claim has changed since it was read. It returns the claim as it is now, which after an error is the one that was given.
func SetClaimAnnotation(
	ctx context.Context, writer client.Writer, claim *corev1.PersistentVolumeClaim, key, value string,
) (*corev1.PersistentVolumeClaim, error) {
	if claim.Annotations[key] == value {
		return claim, nil
	}
	var valueOrNull any
	if value != "" {
		valueOrNull = value
	}
	next := &corev1.PersistentVolumeClaim{}
	next.Namespace, next.Name = claim.Namespace, claim.Name
	err := writer.Patch(ctx, next, MergePatch(map[string]any{"metadata": map[string]any{
		"resourceVersion": claim.ResourceVersion, "annotations": map[string]any{key: valueOrNull},
	}}))
	if err != nil {
		return claim, err
	}
	return next, nil
}
