package kubeclient

import (
	"context"
	"errors"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
)

// peerPort names the container port on which a provider answers the others.
const peerPort = "peers"

// WatchProviders watches the provider pods that a Service selects, until the context lifetime ends, and returns a
// function that lists them. Unlike the Service's endpoints, the list includes providers that are finishing their calls.
// The context ctx bounds only the wait for the first list.
func WatchProviders(
	ctx, lifetime context.Context, connection cluster.Cluster, service *corev1.Service,
) (func() []peers.Peer, error) {
	pods, err := watchPods(ctx, lifetime, connection, service.Namespace, labels.SelectorFromSet(service.Spec.Selector))
	if err != nil {
		return nil, errors.Join(errors.New("finding the other providers"), err)
	}
	return func() (all []peers.Peer) {
		var list corev1.PodList
		_ = pods.List(lifetime, &list) // The cache fails only once it has stopped.
		for i := range list.Items {
			pod := &list.Items[i]
			if peer, found := peerOf(pod); found {
				peer.MayBeDown = peer.MayBeDown ||
					kubeobject.NodeLost(Find[corev1.Node](lifetime, connection.GetClient(), "", pod.Spec.NodeName))
				all = append(all, peer)
			}
		}
		return all
	}, nil
}

// watchPods starts a cache of some pods that the connection's own cache lacks, and waits until it is filled.
func watchPods(
	ctx, lifetime context.Context, connection cluster.Cluster, namespace string, selector labels.Selector,
) (cache.Cache, error) {
	return watchSelected(ctx, lifetime, connection, namespace, selector, &corev1.Pod{})
}

// watchSelected starts a cache of the objects of one kind that a selector picks in a namespace, and waits until it is filled.
func watchSelected(
	ctx, lifetime context.Context, connection cluster.Cluster, namespace string, selector labels.Selector, kind client.Object,
) (cache.Cache, error) {
	objects, err := cache.New(connection.GetConfig(), cache.Options{
		Scheme: connection.GetScheme(), HTTPClient: connection.GetHTTPClient(), Mapper: connection.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultLabelSelector: selector,
		DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true),
	})
	if err != nil {
		return nil, err
	}
	return objects, StartCache(ctx, lifetime, objects, kind)
}

func peerOf(pod *corev1.Pod) (peers.Peer, bool) {
	container, port := providerContainer(pod)
	if container == nil || pod.Status.PodIP == "" || kubeobject.Terminal(pod) {
		return peers.Peer{}, false
	}
	return peers.Peer{
		Name: pod.Name, Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port)), MayBeDown: !running(pod, container.Name),
	}, true
}

// providerContainer finds the provider's container in its pod, and the port on which it answers the others. It returns nil
// for any other pod.
func providerContainer(pod *corev1.Pod) (*corev1.Container, int) {
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.Name == peerPort {
				return &pod.Spec.Containers[i], int(port.ContainerPort)
			}
		}
	}
	return nil, 0
}

func running(pod *corev1.Pod, container string) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State.Running != nil
		}
	}
	return false
}
