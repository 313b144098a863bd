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

// WatchReservations returns a cache of the pods that reserve host memory for parking. It runs until the context lifetime
// ends, and the context ctx bounds only the wait for the first list.
func WatchReservations(ctx, lifetime context.Context, connection cluster.Cluster, namespace string) (cache.Cache, error) {
	isReservation, err := labels.Parse(kubeobject.LabelReservation)
	if err != nil {
		return nil, err
	}
	pods, err := watchPods(ctx, lifetime, connection, namespace, isReservation)
	if err != nil {
		return nil, fmt.Errorf("finding the pods that reserve memory for parking: %w", err)
	}
	return pods, nil
}

// ReadReservationTemplate reads the image of the reservations from this provider's own pod. The template has no image if
// there is no such pod.
func ReadReservationTemplate(
	ctx context.Context, live client.Reader, service *corev1.Service, podName string,
) (kubeobject.ReservationTemplate, error) {
	template := kubeobject.ReservationTemplate{Owner: service.ObjectMeta}
	var pods corev1.PodList
	if err := live.List(ctx, &pods, client.InNamespace(service.Namespace), client.MatchingFields{"metadata.name": podName}); err != nil {
		return template, fmt.Errorf("reading the provider's own pod (--pod-name): %w", err)
	}
	for i := range pods.Items {
		if container, _ := providerContainer(&pods.Items[i]); container != nil {
			template.Image, template.PullPolicy = container.Image, container.ImagePullPolicy
			template.PullSecrets = pods.Items[i].Spec.ImagePullSecrets
		}
	}
	return template, nil
}
