package kubeclient

import (
	"context"

	"github.com/openfaas/faas-provider/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
)

// Default fills in a deployment's engine and weights. It reads the GPUs from the cache, and a hub's token from live.
func Default(
	ctx context.Context, cache, live client.Reader, limits function.Limits, d types.FunctionDeployment,
) (types.FunctionDeployment, error) {
	defaulter := defaulting.Defaulter{Limits: limits, Secret: func(ctx context.Context, ref function.SecretRef) (string, error) {
		var secret corev1.Secret
		if err := live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); apierrors.IsNotFound(err) {
			return "", ref.Missing("secrets")
		} else if err != nil {
			return "", err
		}
		key, err := kubeobject.EnvKeyOf(&secret)
		return string(secret.Data[key]), err
	}}
	if function.TakesDefaults(d) {
		var err error
		defaulter.GPUs, err = GPUs(ctx, cache)
		if err != nil {
			return d, err
		}
	}
	return defaulter.Default(ctx, d)
}
