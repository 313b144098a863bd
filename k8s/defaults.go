package k8s

import (
	"context"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
)

// Default fills in a deployment's engine and weights, for the cluster's GPUs.
func (s Functions) Default(ctx context.Context, d types.FunctionDeployment) (types.FunctionDeployment, error) {
	return kubeclient.Default(ctx, s.Client, s.Live, s.Lookup.limits, d)
}
