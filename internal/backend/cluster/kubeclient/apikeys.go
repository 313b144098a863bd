package kubeclient

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

// WatchKeys starts a cache of the API keys' ConfigMaps, which runs until the context lifetime ends, and waits until it is filled.
func WatchKeys(ctx, lifetime context.Context, connection cluster.Cluster, objects kubeobject.KeyObjects) (cache.Cache, error) {
	namespace := objects.Provider.Namespace
	keys, err := watchSelected(ctx, lifetime, connection, namespace, objects.Labels().AsSelector(), &corev1.ConfigMap{})
	if err != nil {
		return nil, fmt.Errorf("reading the API keys, which are ConfigMaps in %s: %w", namespace, err)
	}
	return keys, nil
}
