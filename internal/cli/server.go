package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/faas-slice/faas-slice/handlers"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/logstore"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
)

// serverOptions are the settings that "faas-slice local" and "faas-slice serve" share.
type serverOptions struct {
	listen string
	// standalone says that the provider also does the work of an OpenFaaS gateway.
	standalone bool
	maxBody    int64
	maxKeys    int
	functions  function.Limits
	routing    routing.Limits
	clients    server.Limits
	openAI     openAIOptions
	access     accessOptions
	exposure   exposureOptions
	nonRoot    bool
	scalers    *autoscale.Scalers
	// logs is the budget for the replicas' log lines.
	logs *logstore.Budget
	// loopMetrics are the control loop's metrics.
	loopMetrics *metrics.Loop
	// shutdownDelay is how long new calls are still accepted after a signal.
	shutdownDelay time.Duration
	// unlimitedDrain says that open calls get unlimited time to finish after a signal. It is set in a cluster, where
	// the kubelet enforces a limit.
	unlimitedDrain bool
}

func defaultServerOptions(listen string) serverOptions {
	return serverOptions{
		listen: listen, standalone: true, maxBody: 2 << 20, maxKeys: handlers.DefaultMaxKeys,
		functions: function.DefaultLimits(), routing: routing.DefaultLimits(),
		clients: defaultClientLimits(), scalers: &autoscale.Scalers{}, loopMetrics: metrics.NewLoop(),
		openAI: openAIOptions{limits: openai.DefaultLimits(), memory: defaultMemoryOptions()}, logs: logstore.NewBudget(),
		access: defaultAccessOptions(),
	}
}

func (o *serverOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.listen, "listen", o.listen, "address to serve the API, calls and metrics on")
	flags.BoolVar(&o.standalone, "standalone", o.standalone, "do the gateway's part too; turn it off behind an OpenFaaS gateway")
	flags.BoolVar(&o.nonRoot, "set-nonroot-user", os.Getenv("set_nonroot_user") == "true",
		"run functions' containers as UID 12000")
	flags.IntVar(&o.clients.Connections, "max-connections", o.clients.Connections,
		"most open connections; idle ones make way for new ones")
	flags.DurationVar(&o.clients.ClientTimeout, "client-timeout", o.clients.ClientTimeout,
		"how long a client may send nothing of a request, or take nothing of a reply")
	flags.Int64Var(&o.maxBody, "max-body", o.maxBody, "most bytes in the body of a /system request")
	flags.Int64Var(&o.logs.Limit, "log-memory", o.logs.Limit,
		"most bytes that the log lines of all replicas hold together; whoever holds the most loses the oldest")
	flags.Int64Var(&o.clients.HeadMemory, "header-memory", o.clients.HeadMemory,
		"most bytes that the large headers of all requests hold together")
	flags.IntVar(&o.maxKeys, "max-keys", o.maxKeys, "most API keys, including those that have expired")
	flags.IntVar(&o.functions.Replicas, "max-replicas", o.functions.Replicas, "most replicas of one function")
	flags.IntVar(&o.routing.MaxWaiting, "max-waiting", o.routing.MaxWaiting, "most calls that wait for one function")
	flags.IntVar(&o.routing.PrefixBlocks, "max-prefix-blocks", o.routing.PrefixBlocks,
		"most hashes of prompts that are kept to find each prompt's cache; the oldest are dropped")
	flags.IntVar(&o.routing.StoredIDs, "max-responses", o.routing.StoredIDs,
		"most IDs of the responses API that are kept to find each response's replica; the key that has the most loses its oldest")
	flags.DurationVar(&o.functions.CallTimeout, "call-timeout", o.functions.CallTimeout,
		"how long a replica may be silent during a call, a call may wait, and an awaited drain may last; "+
			"a function's exec_timeout overrides it")
	flags.DurationVar(&o.routing.NoReplicaTimeout, "no-replica-timeout", o.routing.NoReplicaTimeout,
		"how long a call waits while no replica is ready or starting")
	o.addScaleFlags(flags)
	o.exposure.addFlags(flags)
	o.openAI.addFlags(flags)
	o.access.addFlags(flags)
}

func (o *serverOptions) check() error {
	for flag, value := range map[string]int64{
		"max-body": o.maxBody, "max-replicas": int64(o.functions.Replicas), "max-waiting": int64(o.routing.MaxWaiting),
		"max-prefix-blocks": int64(o.routing.PrefixBlocks), "max-responses": int64(o.routing.StoredIDs),
		"call-timeout": int64(o.functions.CallTimeout), "no-replica-timeout": int64(o.routing.NoReplicaTimeout),
		"max-connections": int64(o.clients.Connections), "client-timeout": int64(o.clients.ClientTimeout),
		"log-memory": o.logs.Limit, "header-memory": o.clients.HeadMemory, "max-keys": int64(o.maxKeys),
	} {
		if value <= 0 {
			return fmt.Errorf("--%s must be more than 0", flag)
		}
	}
	return errors.Join(o.checkScaleFlags(), o.exposure.load(), o.openAI.load(), o.access.load())
}

// completeAPIConfig fills in the part of the API's configuration that does not depend on the back end.
func (o *serverOptions) completeAPIConfig(config handlers.Config) (handlers.Config, error) {
	provider, err := types.ReadConfig{}.Read(types.OsEnv{})
	if err != nil {
		return config, err
	}
	config.Standalone = o.standalone
	config.Access = o.access.control
	config.CORSOrigins = o.exposure.origins
	config.MaxBody, config.MaxKeys = o.maxBody, o.maxKeys
	config.Limits = o.functions
	config.CallerTimeout = o.clients.ClientTimeout
	config.ReadTimeout, config.WriteTimeout = provider.GetReadTimeout(), provider.WriteTimeout
	if config.WriteTimeout <= 0 {
		config.WriteTimeout = config.ReadTimeout
	}
	return config, nil
}

// addMetrics sets up the API's metrics. A standalone provider also exports the metrics of an OpenFaaS gateway.
func (o *serverOptions) addMetrics(
	config *handlers.Config, table *routing.Table, usage func() []model.Usage, more ...prometheus.Collector,
) {
	var gateway *metrics.Gateway
	if o.standalone {
		gateway = metrics.NewGateway(table)
	}
	config.Calls = gateway
	more = append(more, metrics.Output(queuedStderr), metrics.LogMemory(o.logs),
		metrics.OpenFilesRefusals(o.clients.Files.Refused), metrics.Access(o.access.control))
	more = append(more, metrics.Tokens(config.Tokens, table, o.access.control.Callers))
	config.Metrics = metrics.Handler(table, o.scalers, usage, gateway, append(more, o.loopMetrics.Collectors()...)...)
}

func (o *serverOptions) listener(ctx context.Context) (net.Listener, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

// newServer returns the server of the API's port. Its calls are cut off when the context ends.
func (o *serverOptions) newServer(calls context.Context, handler http.Handler, log *slog.Logger) *server.Server {
	go o.clients.Files.Watch(calls)
	o.exposure.followCertificate(calls, log)
	return server.New(calls, handler, o.clients, log)
}

const stoppingMessage = "stopping once open calls have ended; a second signal cuts them off"

// serve answers requests until the context ends. It then lets open calls finish, unless a second signal arrives.
func (o *serverOptions) serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	calls, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	server := o.newServer(calls, handler, log)
	failed := make(chan error, 1)
	go func() {
		if o.exposure.hasTLS() {
			failed <- server.ServeOverTLS(listener, o.exposure.certificate)
			return
		}
		failed <- server.Serve(listener)
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	log.Info(stoppingMessage)
	ctx, stop := untilSignal(context.WithoutCancel(ctx))
	defer stop()
	if !o.unlimitedDrain {
		defer time.AfterFunc(o.functions.CallTimeout, stop).Stop()
	}
	return server.Drain(ctx, o.shutdownDelay)
}
