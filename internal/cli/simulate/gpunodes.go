package simulate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/gpu/simulated"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// reportGPUs returns the GPUs that an agent on the node would report, if it simulated a list such as "8x80Gi".
func reportGPUs(list, node string) ([]v1.GPU, error) {
	driver, err := simulated.Open(list, node)
	if err != nil {
		return nil, err
	}
	inventory, err := driver.Inventory("")
	if err != nil {
		return nil, err
	}
	if len(inventory.Skipped) > 0 {
		return nil, fmt.Errorf("an agent would not use %w", inventory.Skipped[0])
	}
	gpus := make([]v1.GPU, len(inventory.GPUs))
	for i, card := range inventory.GPUs {
		gpus[i] = kubeobject.ReportGPU(card)
	}
	return gpus, nil
}

// gpuNodeOf builds the GPUNode for a simulated node, from the list of GPUs in the node's annotation.
func gpuNodeOf(node client.Object) (*v1.GPUNode, error) {
	gpus, err := reportGPUs(node.GetAnnotations()[keyGPUs], node.GetName())
	if err != nil {
		return nil, fmt.Errorf("its annotation %s: %w", keyGPUs, err)
	}
	return &v1.GPUNode{
		TypeMeta: metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "GPUNode"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   node.GetName(),
			Labels: map[string]string{kubeobject.LabelSimulated: node.GetLabels()[kubeobject.LabelSimulated]},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Node", Name: node.GetName(), UID: node.GetUID()},
			},
		},
		Status: v1.GPUNodeStatus{AgentReport: v1.AgentReport{GPUs: gpus}},
	}, nil
}

// publishGPUs writes a simulated node's GPUNode, as the agent does for a real node. Unless the GPUNode exists already
// this takes two writes, since the API server drops the status on create.
func publishGPUs(ctx context.Context, c client.Client, node client.Object, exists bool) error {
	object, err := gpuNodeOf(node)
	if err != nil {
		return err
	}
	report := kubeclient.MergePatch(map[string]any{"status": object.Status.AgentReport})
	if !exists {
		if err := c.Create(ctx, object); err != nil {
			return err
		}
	}
	return c.Status().Patch(ctx, object, report)
}

// gpuNodes is a cluster's GPUNodes, divided by whether they belong to one set.
type gpuNodes struct {
	// ours has the GPUNodes that carry the set's label, by name.
	ours map[string]*v1.GPUNode
	// foreign has the names of all other GPUNodes.
	foreign map[string]bool
}

func listGPUNodes(ctx context.Context, c client.Reader, set string) (gpuNodes, error) {
	found := gpuNodes{ours: map[string]*v1.GPUNode{}, foreign: map[string]bool{}}
	return found, forEachListed(ctx, c, &v1.GPUNodeList{}, "", func(object client.Object) {
		if isInSet(object, set) {
			found.ours[object.GetName()] = object.(*v1.GPUNode)
		} else {
			found.foreign[object.GetName()] = true
		}
	})
}

// repairs returns the tasks that give each kept node a complete GPUNode, and that delete the set's other GPUNodes.
// Kubernetes' garbage collector would delete those too, but perhaps only after their names are needed again. A node
// that has lost the set's label is in taken, and keeps its GPUNode.
func (g gpuNodes) repairs(c client.Client, kept []member, taken map[string]bool) (tasks []task) {
	isKept := map[string]bool{}
	for _, m := range kept {
		isKept[m.name] = true
		existing := g.ours[m.name]
		owned := existing != nil && len(existing.OwnerReferences) > 0 && existing.OwnerReferences[0].UID == m.uid
		if g.foreign[m.name] || owned && len(existing.Status.GPUs) > 0 {
			continue
		}
		tasks = append(tasks, func(ctx context.Context) error {
			if existing != nil && !owned {
				if err := remove(ctx, c, existing); err != nil {
					return err
				}
			}
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
			if err := c.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.UID != m.uid {
				return wrapError("mending", node, client.IgnoreNotFound(err))
			}
			return wrapError("mending", node, publishGPUs(ctx, c, node, owned))
		})
	}
	for name, object := range g.ours {
		if !isKept[name] && !taken[name] {
			tasks = append(tasks, func(ctx context.Context) error { return remove(ctx, c, object) })
		}
	}
	return tasks
}
