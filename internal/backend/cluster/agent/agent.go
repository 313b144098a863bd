// Package agent is the part of faas-slice that runs on each GPU node of a cluster. It reports the node's GPUs in the
// node's GPUNode object, offers them to the kubelet through a device plugin, and runs a gpu.Enforcer for each GPU to
// keep the pods within their slices.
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
	"github.com/faas-slice/faas-slice/internal/sys/watchdog"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// passInterval is the longest time between two passes of the agent's loop. No Kubernetes event announces a GPU's fault
// or a pod that outlives its deadline, so the loop also polls.
const passInterval = 2 * time.Second

// Config has the settings and the dependencies of an agent.
type Config struct {
	// Node is the name of the node that the agent runs on.
	Node string
	// Address, if set, is where the providers can reach the agent.
	Address string
	// Client reads from a cache of this node and its pods.
	Client client.Client
	// Live reads directly from the API server.
	Live   client.Reader
	Driver *gpu.Driver
	// MPSRoot is the directory of the MPS daemons' files. It must have the same path on the host and in the agent's pod.
	MPSRoot string
	// PluginDir is the kubelet's directory for device plugins.
	PluginDir string
	// CDIDir is the node's directory for CDI specs.
	CDIDir string
	// Liveness watches the passes, for the kubelet's probes.
	Liveness *Liveness
	// Enforcers is the set in which the agent runs each GPU's enforcer.
	Enforcers *gpu.Enforcers
	Log       *slog.Logger
}

// Kinds lists the kinds of object that the cache behind Config.Client must watch.
func Kinds() []client.Object { return []client.Object{&corev1.Pod{}, &corev1.Node{}, &v1.GPUNode{}} }

type agent struct {
	Config
	// changed triggers the next pass early.
	changed pause.Signal
	workers sync.WaitGroup
	// gpus are the GPUs that the agent offers to the kubelet, by UUID.
	gpus map[string]*managedGPU
	// gpuNodeExisted is true if the last pass found the node's GPUNode object.
	gpuNodeExisted bool
	// nvidiaPlugin tracks whether NVIDIA's own device plugin manages the node's GPUs.
	nvidiaPlugin nvidiaPlugin
	// sockets has the addresses on which each starting pod was last seen to listen, by pod UID.
	sockets          map[types.UID]string
	socketsScannedAt time.Time

	mu sync.Mutex // guards all below
	// profiles has the performance profiles of the functions on this node. The map is replaced whole, and never modified.
	profiles map[function.Ref]v1.FunctionProfileSpec
	// podActions records, for each pod that still exists, whether the agent has stopped it or detached it from MPS.
	podActions map[types.UID]v1.PodReport
	// detaching marks the pods for which detaching from MPS has begun, so that it begins only once.
	detaching map[types.UID]bool
}

// Run runs the agent until the context ends. Pods keep running when the agent stops.
func Run(ctx context.Context, informers cache.Informers, config Config) error {
	a := &agent{
		Config: config, changed: pause.NewSignal(), gpus: map[string]*managedGPU{},
		podActions: map[types.UID]v1.PodReport{}, detaching: map[types.UID]bool{},
	}
	defer a.workers.Wait()
	if err := kubeclient.OnChange(ctx, informers, func(client.Object) { a.changed.Raise() }, Kinds()...); err != nil {
		return err
	}
	a.workers.Go(func() { a.Driver.RetryInit(ctx, a.Log) })
	// After a restart, the agent recovers its record of stopped and detached pods from its last report.
	if earlier := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node); earlier != nil {
		for _, report := range earlier.Status.Pods {
			a.podActions[report.UID] = v1.PodReport{
				UID: report.UID, Detached: report.Detached,
				Stopped: report.Stopped, StoppedFor: report.StoppedFor, StoppedIn: report.StoppedIn,
			}
		}
	}
	pass := &watchdog.Task{Symptom: "a pass has not ended"}
	defer a.Liveness.watchdog.Watch("the agent's loop", a.Log, pass)()
	for {
		pass.Begin()
		if err := a.pass(ctx); err != nil && ctx.Err() == nil {
			a.Log.Error("reporting the node's GPUs", "error", err)
		}
		pass.End()
		a.Liveness.started.Store(true)
		select {
		case <-ctx.Done():
			return nil
		case <-a.changed:
		case <-time.After(passInterval):
		}
	}
}

// pass is one run of the agent's loop. It updates the GPUs on offer, acts on terminating pods, and publishes a report.
func (a *agent) pass(ctx context.Context) error {
	node := kubeclient.Find[corev1.Node](ctx, a.Client, "", a.Node)
	if node == nil {
		return fmt.Errorf("the cluster has no node %q", a.Node)
	}
	report := v1.AgentReport{Address: a.Address, BootID: node.Status.NodeInfo.BootID}
	report.GPUs, report.Skipped = a.syncGPUs(ctx, node)
	report.GPUs = a.mergeEarlierFaults(report, kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node))
	err := a.fetchProfiles(ctx)
	a.Enforcers.Poke()
	pods := a.bookedPods(ctx)
	a.stopTerminatingPods(ctx, pods)
	a.scanSockets(ctx)
	report.Pods = a.podReports(pods)
	return errors.Join(err, a.publish(ctx, node, report))
}

// publish writes the report to the GPUNode's status if it differs, and creates the GPUNode if there is none.
func (a *agent) publish(ctx context.Context, node *corev1.Node, report v1.AgentReport) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	object := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node).DeepCopy()
	if object == nil {
		object = &v1.GPUNode{ObjectMeta: metav1.ObjectMeta{
			Name:            a.Node,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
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
