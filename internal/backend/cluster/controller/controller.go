// Package controller makes the cluster's pods follow its SharePods. It only observes and acts, and package fleet
// decides. All bookings are made in one loop, by the one provider that leads. It may import Kubernetes' clients.
package controller

import (
	"context"
	"log/slog"
	"slices"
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
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/decide/group"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	"github.com/faas-slice/faas-slice/internal/observe/metrics"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// retryEvery is how often the loop runs while it waits for something that no event announces.
const retryEvery = 250 * time.Millisecond

// Routers are all the providers that carry calls.
type Routers interface {
	// Drained gives those of the pods that have no call, and will get none.
	Drained(ctx context.Context, pods []peers.Pod) []peers.Pod
	Loads(ref function.Ref) []model.Load
}

// Config is what a controller works with.
type Config struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Logs     kubeclient.Logs
	Events   events.EventRecorder
	Starts   *metrics.Starts
	Counts   *metrics.Counts
	Recorder *activity.Recorder
	Routers  Routers
	Scalers  *autoscale.Scalers
	CPU      *control.CPUMeter
	// Instance tells this install from an earlier one.
	Instance string
	Scope    kubeobject.Scope
	Limits   function.Limits
	Pods     kubeobject.PodOptions
	Log      *slog.Logger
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
	// caughtUp says that the cache has shown all that earlier leaders made. Nothing is decided before that.
	caughtUp bool
	// parsed spares reading every SharePod anew in each pass.
	parsed map[types.UID]kubeobject.Versions
	avoid  map[versionKey]avoided
	// pulls is not changed while writers run.
	pulls     map[versionKey]pull
	inquiries *inquiries
	// vetted has the verdict on each version that is to replace another.
	vetted map[versionKey]fleet.StartBackoff
	// hpaSet are the functions whose count an HPA has set, until that is noted.
	hpaSet map[function.Ref]bool
	// agentless has the time since which each GPU lacks its agent.
	agentless map[string]time.Time
	// runtimeClass is asked about only while the cluster has no GPU.
	runtimeClass runtimeClassCheck
	// thought is how long the last pass took to observe and decide.
	thought time.Duration
	// scalingFails belongs to the goroutine that scales.
	scalingFails bool

	mu      sync.Mutex // guards all below against the writers of one pass
	pending pending
	holds   map[versionKey]*control.Failures
	// again is how soon the next pass is due without an event; 0 for never.
	again time.Duration
	// draining are the pods whose calls are waited for, and whether the routers are done with each.
	draining map[peers.Pod]bool
	subjects []*subject
	groups   group.Set
	// parked are the functions that have a parked replica.
	parked      []function.Ref
	refusedHPAs map[function.Ref]refusedHPA
}

func newController(config Config) *controller {
	return &controller{
		Config: config, pending: newPending(), holds: map[versionKey]*control.Failures{}, avoid: map[versionKey]avoided{},
		pulls: map[versionKey]pull{}, inquiries: newInquiries(), refusedHPAs: map[function.Ref]refusedHPA{},
	}
}

// Run is one term as leader. It returns when the context ends.
func Run(ctx context.Context, informers cache.Informers, config Config) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, end := context.WithCancel(ctx)
	c, changed := newController(config), pause.NewSignal()
	c.inquiries.answered = changed.Raise
	defer c.inquiries.wait()
	defer end()
	defer config.Starts.Forget()
	defer config.Counts.Forget()
	if err := kubeclient.OnChange(ctx, informers, func(client.Object) { changed.Raise() }, Kinds(c.Scope)...); err != nil {
		return err
	}
	beside.Go(func() {
		for pause.For(ctx, drainPoll) {
			if c.askRouters(ctx) || c.callsWaitForParked() {
				changed.Raise()
			}
		}
	})
	beside.Go(func() {
		defer c.Scalers.Decide(time.Now(), nil) // The next term starts from what it then finds.
		for pause.For(ctx, autoscale.Tick) {
			if c.scale(ctx, time.Now()) {
				changed.Raise()
			}
		}
	})
	for ctx.Err() == nil {
		began := time.Now()
		if err := c.pass(ctx, began); err != nil {
			return err
		}
		c.rest(ctx, changed, began)
	}
	return nil
}

// rest returns when there is reason for another pass. A large fleet's events never stop, so passes are kept
// to a small part of a core.
func (c *controller) rest(ctx context.Context, changed pause.Signal, began time.Time) {
	const share, longest = 8, time.Second
	var due <-chan time.Time
	if c.again > 0 {
		due = time.After(c.again)
	}
	pause.For(ctx, time.Until(began.Add(min(share*c.thought, longest))))
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}

// pass runs one step of the fleet and carries it out.
func (c *controller) pass(ctx context.Context, now time.Time) error {
	c.again = 0
	if c.caughtUp = c.caughtUp || c.cacheIsComplete(ctx); !c.caughtUp {
		c.passAgainIn(retryEvery)
		return nil
	}
	began := time.Now()
	seen, err := c.observe(ctx, now)
	if err != nil {
		return err
	}
	c.Starts.Observe(seen.Snapshot)
	plan := fleet.Step(seen.Snapshot)
	c.Counts.Observe(plan.Statuses)
	c.thought = time.Since(began)
	if plan.Timed {
		c.passAgainIn(time.Second)
	}
	c.passAgainIn(sweepEvery)
	c.noteDraining(slices.Concat(seen.leaving, seen.parking))
	c.noteParked(plan)
	for ref, problem := range plan.Failing {
		if f := seen.functions[ref].Wanted; f != nil {
			c.holdBack(versionKey{owner: f.Object.UID, revision: f.Revision}, problem, false, now)
		}
	}
	c.listSubjects(seen, plan)
	c.carryOut(ctx, seen, plan, now)
	return nil
}

func (c *controller) passAgainIn(delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.again == 0 || delay < c.again {
		c.again = delay
	}
}
