// Package agent is the part of faas-slice on each GPU node. It reports the node's cards in its GPUNode, offers them
// to the kubelet, and does for pods what package gpu does for any replica. It may import Kubernetes' clients.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// passEvery is how often the cards' health, and pods that overstay, are looked at without an event.
const passEvery = 2 * time.Second

// Config is what an agent works with.
type Config struct {
	// Address, where set, is where the providers reach it.
	Node, Address string
	// Client reads from a cache of this node and its pods, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Driver *gpu.Driver
	// MPSRoot is the same path on the host and in the agent.
	MPSRoot string
	// PluginDir is the kubelet's directory for device plugins, and CDIDir the node's for CDI specs.
	PluginDir string
	CDIDir    string
	Pulse     *Pulse
	Enforcers *gpu.Enforcers
	Log       *slog.Logger
}

// Kinds lists what the cache must watch.
func Kinds() []client.Object { return []client.Object{&corev1.Pod{}, &corev1.Node{}, &v1.GPUNode{}} }

type agent struct {
	Config
	changed pause.Signal
	workers sync.WaitGroup
	// cards are the GPUs being offered, by UUID.
	cards map[string]*card
	// published says that the last pass found the GPUNode.
	published bool
	// nvidiaPlugin follows whether NVIDIA's own device plugin has the cards.
	nvidiaPlugin nvidiaPlugin
	// sockets are those of the starting pods, as of when they were looked at.
	sockets map[types.UID]string
	looked  time.Time

	mu sync.Mutex // guards all below
	// profiles is replaced, and never changed.
	profiles map[function.Ref]v1.FunctionProfileSpec
	// acted is what was done to each pod that still exists, and detaching the pods that MPS is being asked about.
	acted     map[types.UID]v1.PodReport
	detaching map[types.UID]bool
}

// Run works until the context ends. Running pods do not notice when it does.
func Run(ctx context.Context, informers cache.Informers, config Config) error {
	a := &agent{
		Config: config, changed: pause.NewSignal(), cards: map[string]*card{},
		acted: map[types.UID]v1.PodReport{}, detaching: map[types.UID]bool{},
	}
	defer a.workers.Wait()
	if err := kubeclient.OnChange(ctx, informers, func(client.Object) { a.changed.Raise() }, Kinds()...); err != nil {
		return err
	}
	a.workers.Go(func() { a.Driver.RetryInit(ctx, a.Log) })
	if earlier := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node); earlier != nil {
		for _, report := range earlier.Status.Pods {
			a.acted[report.UID] = v1.PodReport{UID: report.UID, Detached: report.Detached, Stopped: report.Stopped, StoppedFor: report.StoppedFor, StoppedIn: report.StoppedIn}
		}
	}
	for {
		if err := a.pass(ctx); err != nil && ctx.Err() == nil {
			a.Log.Error("reporting the node's GPUs", "error", err)
		}
		a.Pulse.beat()
		select {
		case <-ctx.Done():
			return nil
		case <-a.changed:
		case <-time.After(passEvery):
		}
	}
}

func (a *agent) pass(ctx context.Context) error {
	node := kubeclient.Find[corev1.Node](ctx, a.Client, "", a.Node)
	if node == nil {
		return fmt.Errorf("the cluster has no node %q", a.Node)
	}
	report := v1.AgentReport{Address: a.Address, BootID: node.Status.NodeInfo.BootID}
	report.GPUs, report.Skipped = a.offerCards(ctx, node)
	report.GPUs = a.rememberFaults(report, kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node))
	err := a.fetchProfiles(ctx)
	a.Enforcers.Poke()
	pods := a.pods(ctx)
	a.endLeavingPods(ctx, pods)
	a.lookAtSockets(ctx)
	report.Pods = a.podReports(pods)
	return errors.Join(err, a.publish(ctx, node, report))
}

// publish writes the report where it differs from the GPUNode's.
func (a *agent) publish(ctx context.Context, node *corev1.Node, report v1.AgentReport) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	object := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node).DeepCopy()
	if object == nil {
		object = &v1.GPUNode{ObjectMeta: metav1.ObjectMeta{
			Name: a.Node, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		}}
		if err := client.IgnoreAlreadyExists(a.Client.Create(ctx, object)); err != nil {
			return err
		}
	}
	if equality.Semantic.DeepEqual(object.Status.AgentReport, report) {
		return nil
	}
	if !equality.Semantic.DeepEqual(object.Status.Skipped, report.Skipped) {
		a.Log.Warn("some GPUs are not used", "skipped", report.Skipped)
	}
	return a.Client.Status().Patch(ctx, object, kubeclient.MergePatch(map[string]any{"status": report}))
}

func (a *agent) mps(uuid string) gpu.MPS {
	return gpu.MPS{Daemon: gpu.Daemon{UUID: uuid, Root: a.MPSRoot}, Control: a.Driver.Control}
}
