// Package controller is the control loop's back end in a cluster, and runs on the one provider that leads. It shows the
// SharePods, pods and GPUNodes to package control, and turns the loop's decisions into writes to the API server. Beside the
// loop, ordinary reconcilers keep the HPAs, FunctionProfiles and FunctionGroups, fill in an engine's defaults,
// fetch weights, and find out why pods fail.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/autoscale"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Routers are all the providers that carry calls.
type Routers interface {
	// Drained returns those of the given pods that have no call at any provider, and will get none.
	Drained(ctx context.Context, pods []peers.Pod) []peers.Pod
	// Loads returns a function's load at each provider.
	Loads(ref function.Ref) []model.Load
}

// Config is what a controller works with.
type Config struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Logs     kubeclient.Logs
	Events   events.EventRecorder
	Metrics  *metrics.Loop
	Recorder *activity.Recorder
	Routers  Routers
	Scalers  *autoscale.Scalers
	// Instance identifies this installation of faas-slice, as opposed to an earlier one in the same cluster.
	Instance string
	Scope    kubeobject.Scope
	Limits   function.Limits
	Pods     kubeobject.PodOptions
	Parking  Parking
	Weights  Weights
	// Health is told of each term's loop. Only Run needs it.
	Health *Health
	Log    *slog.Logger
}

// Kinds lists what the cache must watch.
func Kinds(scope kubeobject.Scope) []client.Object {
	kinds := []client.Object{
		&v1.SharePod{}, &corev1.Pod{}, &v1.GPUNode{}, &corev1.Node{}, &hpa{}, &v1.FunctionProfile{}, &v1.FunctionGroup{},
		&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
	}
	if scope.All {
		kinds = append(kinds, &corev1.Namespace{})
	}
	return kinds
}

// controller is the state of one term as leader. None of it has to outlive the term.
type controller struct {
	Config
	loop *control.Loop
	// Pod writes, status writes, read-only checks and reservations each have their own writer, so that ten thousand new
	// pods delay none of the others.
	podWriter, statusWriter, checker, reserver *control.Writer

	// These are safe for concurrent use.
	sharePods        sharePodReader
	diagnostics      podDiagnostics
	hangs            hangs
	hpas             *hpaReconciler
	groups           *groupReconciler
	defaultsFailures defaultsFailures

	// The next fields need no lock. Only passes use them, and the Begin function of a pod's write, which never runs at
	// the same time as Observe.

	// observed is what Observe saw, until Apply takes it. It has a copy of every pod, so it is not kept between passes.
	observed *observation
	// lastFunctions are the SharePods of the last pass.
	lastFunctions map[function.Ref]kubeobject.Versions
	// unschedulable has the nodes that each version avoids, because the scheduler could not bind its pods there.
	unschedulable map[control.VersionID]unschedulableNodes
	// pulls has the state of each version's image pull.
	pulls map[control.VersionID]pull
	// agentlessSince has the time since which each GPU lacks its agent, by UUID.
	agentlessSince map[string]time.Time
	// surplusSince has the time since which each node has had more reservations than it needs.
	surplusSince map[string]time.Time

	mu           sync.Mutex // guards all below, which the writers change too
	pending      pending
	dryRuns      map[control.VersionID]*dryRun
	runtimeClass runtimeClassCheck
	// warnedNotes has, by SharePod, the notes on ignored fields that have been recorded as events.
	warnedNotes map[types.UID][]string
	// reservationFailures has each node's latest failure to reserve host memory.
	reservationFailures map[string]reservationFailure
}

func newController(config Config) *controller {
	c := &controller{
		Config: config, pending: newPending(),
		unschedulable: map[control.VersionID]unschedulableNodes{}, pulls: map[control.VersionID]pull{},
		dryRuns: map[control.VersionID]*dryRun{}, warnedNotes: map[types.UID][]string{},
		reservationFailures: map[string]reservationFailure{},
	}
	c.loop = control.New(control.Config{
		Backend: c, Routers: peerRouters{config.Routers}, Counts: c,
		CPU:     &control.CPUMeter{Measure: c.measureCPU, Every: measureCPUEvery},
		Metrics: config.Metrics, Scalers: config.Scalers, Limits: config.Limits, Log: config.Log,
	})
	c.podWriter, c.checker = c.loop.NewWriter(control.UrgentSlots), c.loop.NewWriter(control.UrgentSlots)
	c.statusWriter, c.reserver = c.loop.NewWriter(control.ReportSlots), c.loop.NewWriter(control.UrgentSlots)
	c.hpas = &hpaReconciler{controller: c, problems: map[function.Ref]hpaProblem{}}
	c.groups = &groupReconciler{controller: c, passEnded: pause.NewSignal()}
	return c
}

// checkCacheEvery is how often a new leader compares its cache with the API server, until they agree.
const checkCacheEvery = 250 * time.Millisecond

// Run is one term as leader. It returns when the context has ended and the last writes are over.
func Run(ctx context.Context, informers cache.Informers, config Config) error {
	c := newController(config)
	var reconcilers sync.WaitGroup
	ctx, end := context.WithCancel(ctx)
	defer func() {
		end()
		reconcilers.Wait()
		c.waitForWrites()
		config.Metrics.Forget()
	}()
	trigger := func(client.Object) { c.loop.Trigger() }
	if err := kubeclient.OnChange(ctx, informers, trigger, Kinds(c.Scope)...); err != nil {
		return err
	}
	for _, pods := range []cache.Informers{c.Parking.Informers, c.Weights.Informers} {
		if err := kubeclient.OnChange(ctx, pods, trigger, &corev1.Pod{}); err != nil {
			return err
		}
	}
	for _, r := range c.reconcilers() {
		if err := c.startReconciler(ctx, &reconcilers, informers, r); err != nil {
			return err
		}
	}
	reconcilers.Go(func() { c.groups.run(ctx) })
	// Nothing is decided before the cache shows all that earlier leaders wrote. The check waits for the API server, so it
	// is no part of a pass.
	for !c.cacheIsComplete(ctx) {
		if !pause.For(ctx, checkCacheEvery) {
			return nil
		}
	}
	defer c.Health.follow(c.loop)()
	return c.loop.Run(ctx)
}

func (c *controller) waitForWrites() {
	c.podWriter.Wait()
	c.statusWriter.Wait()
	c.checker.Wait()
	c.reserver.Wait()
}
