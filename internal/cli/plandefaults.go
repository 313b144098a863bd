package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"os"

	"github.com/openfaas/faas-provider/types"

	"github.com/faas-slice/faas-slice/internal/cli/plan"
	"github.com/faas-slice/faas-slice/internal/cli/remote"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/weights/defaulting"
)

// providersDefaults has a running provider fill in engines and weights, since only that knows its files, programs and secrets.
func providersDefaults(ctx context.Context, provider *remote.Client) plan.Defaulter {
	return func(d types.FunctionDeployment) (filled types.FunctionDeployment, err error) {
		reply, err := provider.Deploy(ctx, http.MethodPost, "/system/defaults", d)
		if err != nil {
			return d, err
		}
		err = json.Unmarshal(reply, &filled)
		return filled, err
	}
}

// offlineDefaults fills in engines and weights with no provider. $HF_TOKEN stands in for a function's secret. Of the weights
// that are in place, only those that a file:// URL names can be read.
func offlineDefaults(ctx context.Context, gpus []model.GPU) plan.Defaulter {
	defaulter := defaulting.Defaulter{
		Limits: function.DefaultLimits(), GPUs: gpus,
		Secret: func(context.Context, function.SecretRef) (string, error) { return os.Getenv(function.EnvHubToken), nil },
		FindModel: func(folder *function.Folder) (string, error) {
			if folder.Anywhere {
				return folder.Path, nil
			}
			return "", nil
		},
	}
	return func(d types.FunctionDeployment) (types.FunctionDeployment, error) { return defaulter.Default(ctx, d) }
}
