package kubeclient

import (
	"context"
	"errors"
	"time"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/model/function"
)

// PodConsumption is the CPU and host memory that one pod uses.
type PodConsumption struct {
	Name string
	types.FunctionUsage
}

// Consumption gives what the cluster's metrics API says about a function's pods.
func Consumption(ctx context.Context, live client.Reader, ref function.Ref) ([]PodConsumption, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	list := &unstructured.UnstructuredList{
		Object: map[string]any{"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetricsList"},
	}
	err := live.List(ctx, list, client.InNamespace(ref.Namespace), client.MatchingLabels{function.LabelName: ref.Name})
	if meta.IsNoMatchError(err) {
		return nil, errors.New("the cluster has no metrics-server")
	} else if err != nil {
		return nil, err
	}

	all := make([]PodConsumption, len(list.Items))
	for i, item := range list.Items {
		usage := &all[i]
		usage.Name = item.GetName()
		var pod struct {
			Containers []struct {
				Usage corev1.ResourceList `json:"usage"`
			} `json:"containers"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pod); err != nil {
			return nil, err
		}
		for _, container := range pod.Containers {
			usage.CPU += 1000 * container.Usage.Cpu().AsApproximateFloat64()
			usage.TotalMemoryBytes += container.Usage.Memory().AsApproximateFloat64()
		}
	}
	return all, nil
}
