package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// clusterOptions are the flags that serve and agent share.
type clusterOptions struct{ scope kubeobject.Scope }

func (o *clusterOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.scope.Default, "function-namespace",
		cmp.Or(os.Getenv("function_namespace"), function.DefaultNamespace),
		"namespace of functions that name none")
	flags.BoolVar(&o.scope.All, "all-namespaces", false,
		"also serve every namespace that is labelled or annotated openfaas=1")
}

// connect connects to the cluster, and waits until the cache of the given kinds has synced. The context ctx bounds that
// wait, and the cache keeps running until life ends. An agent passes its node's name, and a provider passes "".
func (o *clusterOptions) connect(
	ctx, life context.Context, node string, log *slog.Logger, kinds []client.Object,
) (cluster.Cluster, error) {
	if o.scope.Default == function.SystemNamespace {
		return nil, errors.New("--function-namespace: kube-system never holds functions; choose another")
	}
	runtimelog.SetLogger(logr.FromSlogHandler(log.Handler()))
	klog.SetSlogLogger(log)
	connection, err := kubeclient.Connect(o.scope, node)
	if err != nil {
		return nil, err
	}
	return connection, kubeclient.StartCache(ctx, life, connection.GetCache(), kinds...)
}
