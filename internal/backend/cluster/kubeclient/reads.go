package kubeclient

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Find returns an object from the cache, or nil if the object is missing or cannot be read.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) P {
	object := P(new(T))
	if reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object) != nil {
		return nil
	}
	return object
}

// ByName indexes a list of objects that have no namespace. For many look-ups it costs far less than Find.
func ByName[T any, P interface {
	*T
	GetName() string
}](items []T) map[string]P {
	named := make(map[string]P, len(items))
	for i := range items {
		named[P(&items[i]).GetName()] = &items[i]
	}
	return named
}

// CheckNamespace refuses a namespace that is not in the scope.
func CheckNamespace(ctx context.Context, reader client.Reader, scope kubeobject.Scope, name string) error {
	return scope.Check(name, func(name string) *corev1.Namespace { return Find[corev1.Namespace](ctx, reader, "", name) })
}

// Usage lists the cluster's GPUs with the bookings that their GPUNodes show.
func Usage(ctx context.Context, reader client.Reader) ([]model.Usage, error) {
	var gpuNodes v1.GPUNodeList
	if err := reader.List(ctx, &gpuNodes); err != nil {
		return nil, err
	}
	var usage []model.Usage
	for i := range gpuNodes.Items {
		gpuNode := &gpuNodes.Items[i]
		usage = append(usage, kubeobject.UsageOf(gpuNode, Find[corev1.Node](ctx, reader, "", gpuNode.Name))...)
	}
	return usage, nil
}

// GPUs lists the cluster's GPUs.
func GPUs(ctx context.Context, reader client.Reader) ([]model.GPU, error) {
	usage, err := Usage(ctx, reader)
	gpus := make([]model.GPU, len(usage))
	for i := range usage {
		gpus[i] = usage[i].GPU
	}
	return gpus, err
}

// ReportOn returns what the agent on a pod's node says about the pod, or the zero value.
func ReportOn(ctx context.Context, reader client.Reader, pod *corev1.Pod) v1.PodReport {
	if pod.Spec.NodeName == "" {
		return v1.PodReport{}
	}
	return kubeobject.ReportOn(Find[v1.GPUNode](ctx, reader, "", pod.Spec.NodeName), pod.UID)
}
