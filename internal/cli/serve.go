package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/openfaas/faas-provider/types"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/faas-slice/faas-slice/handlers"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/controller"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/sys/credentials"
	"github.com/faas-slice/faas-slice/internal/traffic/access"
	"github.com/faas-slice/faas-slice/internal/traffic/openai"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	"github.com/faas-slice/faas-slice/internal/traffic/server"
	"github.com/faas-slice/faas-slice/internal/traffic/usage"
	"github.com/faas-slice/faas-slice/k8s"
)

// serveOptions are the flags of "faas-slice serve".
type serveOptions struct {
	serverOptions
	cluster clusterOptions
	// self is the namespace and name of the provider's own Service and Lease.
	self client.ObjectKey
	// credentialsDir is the folder with the basic-auth user and password.
	credentialsDir      string
	runtimeClass        string
	podName, peerListen string
	// parkMemory and parkPriorityClass are the limit and the priority of each node's reservations for parking.
	parkMemory, parkPriorityClass string
}

func newServe() *cobra.Command {
	o := serveOptions{serverOptions: defaultServerOptions(":" + strconv.Itoa(types.ParseIntValue(os.Getenv("port"), 8080)))}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the provider in a Kubernetes cluster",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), newLog()) },
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	o.cluster.addFlags(flags)
	flags.StringVar(&o.self.Namespace, "namespace", "faas-slice", "namespace of the provider's Service and Lease")
	flags.StringVar(&o.self.Name, "name", "faas-slice", "name of the provider's Service and Lease")
	flags.StringVar(&o.credentialsDir, "secret-mount-path",
		types.ParseString(os.Getenv("secret_mount_path"), "/run/secrets"),
		"folder that holds basic-auth-user and basic-auth-password")
	flags.StringVar(&o.runtimeClass, "runtime-class", "nvidia", "runtimeClassName of pods with a slice; empty for none")
	flags.StringVar(&o.podName, "pod-name", "", "name of this provider's pod, by which the others know it")
	flags.StringVar(&o.peerListen, "peer-listen", ":8082",
		"address to answer the other providers and the kubelets on; the pod's port \"peers\"")
	flags.StringVar(&o.parkMemory, "park-memory", "",
		"most host memory to reserve on each node for parked replicas, such as 64Gi, 25% or 0 "+
			"(default half of the node's allocatable memory; no limit on simulated GPUs)")
	flags.StringVar(&o.parkPriorityClass, "park-priority-class", "",
		"priorityClassName of the pods that reserve host memory for parked replicas; empty for none")
	o.unlimitedDrain = true
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 5*time.Second,
		"how long calls are still taken after SIGTERM, while the pod leaves its Service")
	return cmd
}

func (o *serveOptions) run(ctx context.Context, log *slog.Logger) error {
	if err := o.check(); err != nil {
		return err
	}
	parkingLimit, err := kubeobject.ParseParkingLimit(o.parkMemory)
	if err != nil {
		return fmt.Errorf("--park-memory: %w", err)
	}
	login, err := credentials.LoadLogin(o.credentialsDir)
	if err != nil {
		return fmt.Errorf("%w; mount the password there, or set --secret-mount-path", err)
	}
	api, err := o.completeAPIConfig(handlers.Config{
		Login: login, DefaultNamespace: o.cluster.scope.Default, Orchestration: "kubernetes",
	})
	if err != nil {
		return err
	}

	// A signal ends ctx, but lifetime lasts until run returns. The caches and the peers use lifetime, because calls
	// still have to be routed during the shutdown.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	p := &clusterProvider{serveOptions: o, log: log, table: o.newTable(), leader: metrics.NewLeader()}
	p.tokens = o.newLedger(p.table)
	api.Tokens = p.tokens
	if err := p.connect(ctx, lifetime, login); err != nil {
		return err
	}
	if err := p.watchReservations(ctx, lifetime, parkingLimit); err != nil {
		return err
	}
	if err := p.watchWeightsPods(ctx, lifetime); err != nil {
		return err
	}
	if err := p.watchKeys(ctx, lifetime, api.Access.Keys); err != nil {
		return err
	}
	api.Stopping = ctx.Done()
	handler, err := p.handler(lifetime, api)
	if err != nil {
		return err
	}
	peerServer, err := p.startPeerServer(lifetime)
	if err != nil {
		return err
	}
	go p.peers.Run(lifetime)
	go p.peers.Recorder.Run(lifetime)
	listener, err := o.listener(ctx)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr())

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		// The peer port is closed only after the API's calls have ended. A kubelet that is waiting there for a pod's
		// drain would send that pod SIGTERM as soon as its connection broke.
		return errors.Join(o.serve(ctx, listener, handler, log), peerServer.Drain(lifetime, 0))
	})
	group.Go(func() error { return p.lead(ctx) })
	return group.Wait()
}

// clusterProvider has the running parts of "faas-slice serve".
type clusterProvider struct {
	*serveOptions
	log    *slog.Logger
	table  *routing.Table
	tokens *usage.Ledger
	// leader is the metric that is 1 while this provider is the elected leader.
	leader     prometheus.Gauge
	connection cluster.Cluster
	logs       kubeclient.Logs
	// service is the Service in front of the providers' API.
	service corev1.Service
	// drainService is the Service that kubelets call to wait for a pod's drain.
	drainService corev1.Service
	// peers are all the providers in the cluster, including this one.
	peers   *peers.Group
	keys    *k8s.Keys
	parking controller.Parking
	weights controller.Weights
	health  controller.Health
}

// connect connects to the cluster, reads the provider's Services, and starts to watch the other providers. The start-up
// is bounded by ctx, and the watches run until lifetime ends.
func (p *clusterProvider) connect(ctx, lifetime context.Context, login *credentials.Login) (err error) {
	p.connection, err = p.cluster.connect(ctx, lifetime, "", p.log, controller.Kinds(p.cluster.scope))
	if err != nil {
		return err
	}
	live := p.connection.GetAPIReader()
	drain := client.ObjectKey{Namespace: p.self.Namespace, Name: p.self.Name + "-drain"}
	if err := errors.Join(live.Get(ctx, p.self, &p.service), live.Get(ctx, drain, &p.drainService)); err != nil {
		return fmt.Errorf("reading the provider's Services (--namespace, --name): %w", err)
	}
	core, err := typedcorev1.NewForConfigAndClient(p.connection.GetConfig(), p.connection.GetHTTPClient())
	if err != nil {
		return err
	}
	p.logs = kubeclient.Logs{Pods: core, Live: live}
	p.peers = &peers.Group{
		Self: p.podName, Login: login, Table: p.table, Recorder: activity.NewRecorder(p.table).WithTokens(p.tokens),
		Log: p.log, Limiter: p.access.control.Limiter,
	}
	p.peers.Members, err = kubeclient.WatchProviders(ctx, lifetime, p.connection, &p.service)
	return err
}

// watchReservations prepares what the controller needs to reserve host memory for parking, should this provider lead.
func (p *clusterProvider) watchReservations(ctx, lifetime context.Context, limit kubeobject.ParkingLimit) error {
	template, err := kubeclient.ReadReservationTemplate(ctx, p.connection.GetAPIReader(), &p.service, p.podName)
	if err != nil {
		return err
	}
	template.PriorityClass = p.parkPriorityClass
	reservations, err := kubeclient.WatchReservations(ctx, lifetime, p.connection, p.self.Namespace)
	p.parking = controller.Parking{Limit: limit, Template: template, Cache: reservations, Informers: reservations}
	return err
}

// watchWeightsPods prepares what the controller needs to fetch weights. Those pods have the reservations' image.
func (p *clusterProvider) watchWeightsPods(ctx, lifetime context.Context) error {
	own := p.parking.Template
	template := kubeobject.WeightsPodTemplate{Image: own.Image, PullPolicy: own.PullPolicy, PullSecrets: own.PullSecrets, Env: proxyEnv()}
	pods, err := kubeclient.WatchWeightsPods(ctx, lifetime, p.connection, p.cluster.scope)
	p.weights = controller.Weights{Template: template, Cache: pods, Informers: pods}
	return err
}

// watchKeys fills the keyring, and keeps it up to date. No call may be taken before it has returned.
func (p *clusterProvider) watchKeys(ctx, lifetime context.Context, ring *access.Keyring) error {
	objects := kubeobject.KeyObjects{Provider: p.self}
	cached, err := kubeclient.WatchKeys(ctx, lifetime, p.connection, objects)
	if err != nil {
		return err
	}
	p.keys = &k8s.Keys{
		Objects: objects, Client: p.connection.GetClient(), Cached: cached, Live: p.connection.GetAPIReader(),
		Ring: ring, Announce: p.peers.Announce, Log: p.log,
	}
	return p.keys.Follow(lifetime, cached)
}

// handler connects the API to the cluster, and returns the API's HTTP handler.
func (p *clusterProvider) handler(ctx context.Context, api handlers.Config) (http.Handler, error) {
	cached, live := p.connection.GetClient(), p.connection.GetAPIReader()
	namespaces := k8s.Namespaces{Client: cached, Live: live, Scope: p.cluster.scope, Peers: p.peers}
	lookup, err := k8s.NewFunctionLookup(ctx, p.connection.GetCache(), namespaces, p.table, p.functions)
	if err != nil {
		return nil, err
	}
	p.peers.Router = p.keys.AddTo(lookup)
	functions := k8s.Functions{
		Client: cached, Live: live, Lookup: lookup, Peers: p.peers, Agents: &kubeclient.Agents{Client: cached},
	}
	api.Defaults = functions.Default
	api.Functions, api.Groups, api.Profiles, api.Fleet = functions, functions, functions, functions
	api.Namespaces, api.Lookup = namespaces, lookup
	api.Health = p.health.Stalled
	api.OpenAI = p.openAI.config(openai.Models{Table: p.table, CheckNamespace: namespaces.CheckNamespace})
	api.Secrets = k8s.Secrets{Client: cached, Live: live}
	api.Keys = p.keys
	api.Weights = k8s.Weights{Client: cached, Live: live, Scope: p.cluster.scope}
	api.Logs = k8s.Logs{Kubelets: p.logs, Lookup: lookup, Budget: p.serverOptions.logs}
	p.addMetrics(&api, p.table, func() []model.Usage {
		usage, _ := kubeclient.Usage(ctx, cached) // The cache fails only once it has stopped.
		return usage
	}, p.leader)
	followCredentials(ctx, api, p.log)
	return handlers.New(api), nil
}

// startPeerServer starts the server that answers the other providers and the kubelets. It has a port of its own, so
// that it can stay open while the API's port is closed and the last calls end.
func (p *clusterProvider) startPeerServer(lifetime context.Context) (*server.Server, error) {
	listener, err := (&net.ListenConfig{}).Listen(lifetime, "tcp", p.peerListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --peer-listen", err)
	}
	routes := http.NewServeMux()
	routes.Handle("/", p.peers.Handler())
	routes.Handle(kubeobject.DrainPath, controller.DrainHook(p.connection.GetClient()))
	peerServer := server.New(lifetime, routes, p.clients, p.log)
	context.AfterFunc(lifetime, func() { _ = peerServer.Close() }) // The process is exiting, so an error is harmless.
	go func() { _ = peerServer.Serve(listener) }()                 // Serve returns when the server is closed.
	return peerServer, nil
}

// lead takes part in the leader election, and runs the controller while this provider is the leader.
func (p *clusterProvider) lead(ctx context.Context) error {
	pods := kubeobject.PodOptions{RuntimeClass: p.runtimeClass, NonRoot: p.nonRoot}
	if spec := p.drainService.Spec; spec.ClusterIP != corev1.ClusterIPNone && len(spec.Ports) > 0 {
		pods.DrainHost, pods.DrainPort = spec.ClusterIP, spec.Ports[0].Port
	}
	// The random suffix makes a restarted provider a new candidate. It must then wait for the old lease to expire, by
	// which time its predecessor's last writes have taken effect.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, p.self.Namespace, p.self.Name,
		resourcelock.ResourceLockConfig{Identity: p.podName + "_" + rand.Text()}, p.connection.GetConfig(), 10*time.Second)
	if err != nil {
		return err
	}
	config := controller.Config{
		Client: p.connection.GetClient(), Live: p.connection.GetAPIReader(), Events: p.connection.GetEventRecorder("faas-slice"),
		Logs: p.logs, Metrics: p.loopMetrics, Recorder: p.peers.Recorder, Routers: p.peers,
		Scalers: p.scalers, Instance: string(p.service.UID),
		Scope: p.cluster.scope, Limits: p.functions, Pods: pods, Parking: p.parking, Weights: p.weights,
		Health: &p.health, Log: p.log,
	}
	return controller.Lead(ctx, lock, p.log, p.health.Stalled, func(ctx context.Context) error {
		p.leader.Set(1)
		defer p.leader.Set(0)
		// A term whose loop has stalled loses the lease without returning.
		defer context.AfterFunc(ctx, func() { p.leader.Set(0) })()
		return controller.Run(ctx, p.connection.GetCache(), config)
	})
}
