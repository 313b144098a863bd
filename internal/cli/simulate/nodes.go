package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
)

const (
	// keyKwok is the annotation that tells kwok (Kubernetes WithOut Kubelet) to simulate a node's kubelet.
	keyKwok = "kwok.x-k8s.io/node"
	// keyGPUs is the annotation that records the --gpus with which a node was created, so that a later run with other
	// flags repairs the node's GPUNode with the original GPUs.
	keyGPUs = "simulated.faas-slice/gpus"
	// labelAgent is the node label that the chart's DaemonSets select. Simulated nodes must not have it.
	labelAgent = "faas-slice/gpu"
	// kwokReadyTimeout is how long a new node may take to become ready before the command warns that kwok is not
	// running.
	kwokReadyTimeout = 5 * time.Second
)

// Nodes returns a set of simulated nodes, each of which has the GPUs in a list such as "8x80Gi".
func Nodes(o Options, gpus string) (*Set, error) {
	if _, err := reportGPUs(gpus, o.Name); err != nil {
		return nil, fmt.Errorf("--gpus: %w", err)
	}
	return newSet(o, nodes{gpus: gpus}, "", "node.yaml")
}

// nodes is the kind of a set of Nodes. Its gpus is the value of --gpus.
type nodes struct{ gpus string }

func (nodes) noun() string { return "node" }

func (nodes) groupVersionKind() schema.GroupVersionKind {
	return corev1.SchemeGroupVersion.WithKind("Node")
}

func (n nodes) decode(data []byte) (client.Object, error) {
	node := &corev1.Node{}
	if err := decodeStrictly(data, node); err != nil {
		return nil, err
	}
	delete(node.Labels, labelAgent)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, keyKwok, "fake")
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, keyGPUs, n.gpus)
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.MatchTaint(&kubeobject.SimulatedTaint)
	}), kubeobject.SimulatedTaint)
	node.Status.Conditions = nil // The node must not be ready until kwok marks it so.

	gpus, err := reportGPUs(n.gpus, node.Name)
	if err != nil {
		return nil, err
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("512Gi"),
		corev1.ResourcePods: *resource.NewQuantity(int64(max(110, len(gpus)*placement.MaxReplicas)), resource.DecimalSI),
	}
	maps.Copy(capacity, node.Status.Capacity)
	allocatable := maps.Clone(capacity)
	maps.Copy(allocatable, node.Status.Allocatable)
	for _, resources := range []corev1.ResourceList{capacity, allocatable} {
		maps.DeleteFunc(resources, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return strings.HasPrefix(string(name), string(kubeobject.GPUResourceName("")))
		})
		for _, gpu := range gpus {
			resources[kubeobject.GPUResourceName(gpu.UUID)] = *resource.NewQuantity(placement.MaxReplicas, resource.DecimalSI)
		}
	}
	node.Status.Capacity, node.Status.Allocatable = capacity, allocatable
	return node, nil
}

func (nodes) dryRun(ctx context.Context, c client.Client, object client.Object) error {
	return c.Create(ctx, object, client.DryRunAll)
}

func (nodes) create(ctx context.Context, c client.Client, node client.Object) error {
	if err := c.Create(ctx, node); err != nil {
		return err
	}
	return publishGPUs(ctx, c, node, false)
}

func (nodes) missingPrerequisite(ctx context.Context, c client.Client, name string) string {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, kwokReadyTimeout, true,
		func(ctx context.Context) (bool, error) {
			var node corev1.Node
			err := c.Get(ctx, client.ObjectKey{Name: name}, &node)
			return err == nil && !kubeobject.NodeLost(&node), nil
		})
	if err == nil || ctx.Err() != nil {
		return ""
	}
	return fmt.Sprintf("%s is not ready after %s, so kwok does not seem to be playing these nodes, "+
		"and nothing will be placed on them; "+
		"run kwok with --manage-nodes-with-annotation-selector %s=fake (see docs/simulate.md)",
		name, kwokReadyTimeout, keyKwok)
}
