package kubeclient

import (
	"context"
	"errors"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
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
	pods, err := cache.New(connection.GetConfig(), cache.Options{
		Scheme: connection.GetScheme(), HTTPClient: connection.GetHTTPClient(), Mapper: connection.GetRESTMapper(),
		DefaultNamespaces:    map[string]cache.Config{service.Namespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(service.Spec.Selector), DefaultUnsafeDisableDeepCopy: new(true),
	})
	if err != nil {
		return nil, err
	}
	if err := StartCache(ctx, lifetime, pods, &corev1.Pod{}); err != nil {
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

func peerOf(pod *corev1.Pod) (peers.Peer, bool) {
	if pod.Status.PodIP == "" || kubeobject.Terminal(pod) {
		return peers.Peer{}, false
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == peerPort {
				return peers.Peer{
					Name: pod.Name, Address: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))),
					MayBeDown: !running(pod, container.Name),
				}, true
			}
		}
	}
	return peers.Peer{}, false
}

func running(pod *corev1.Pod, container string) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State.Running != nil
		}
	}
	return false
}
