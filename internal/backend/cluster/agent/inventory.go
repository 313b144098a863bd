package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/gpu"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// annotationGPUs is the node annotation that lists the GPUs for faas-slice to manage, by index or UUID.
	annotationGPUs = "faas-slice/gpus"

	// resourceNVIDIAGPU is the extended resource that NVIDIA's device plugin offers.
	resourceNVIDIAGPU corev1.ResourceName = "nvidia.com/gpu"
	// labelNVIDIAPlugin is the node label that tells the GPU Operator whether to run NVIDIA's device plugin. Only the
	// value "false" turns the plugin off permanently.
	labelNVIDIAPlugin = "nvidia.com/gpu.deploy.device-plugin"
	// nvidiaPluginGracePeriod is how long NVIDIA's device plugin gets to register after a kubelet or a node has restarted.
	nvidiaPluginGracePeriod = 2 * time.Minute
)

// inventory returns the GPUs that the node's annotation lists. Without the annotation it returns all the GPUs, unless
// NVIDIA's own device plugin manages them.
func (a *agent) inventory(ctx context.Context, node *corev1.Node) gpu.Inventory {
	selection := strings.TrimSpace(node.Annotations[annotationGPUs])
	if selection == "" {
		reported := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node)
		alreadyManaged := len(a.gpus) > 0 || reported != nil && len(reported.Status.GPUs) > 0
		if reason := a.nvidiaPlugin.whyGPUsUnavailable(node, alreadyManaged, time.Now()); reason != "" {
			return gpu.Inventory{Skipped: []error{
				fmt.Errorf("all: %s, or list the cards that are for faas-slice in the node's annotation %s",
					reason, annotationGPUs),
			}}
		}
	}
	inventory, err := a.Driver.Inventory(selection)
	if err != nil {
		inventory.Skipped = append(inventory.Skipped, fmt.Errorf("%s: %w", annotationGPUs, err))
	}
	return inventory
}

// nvidiaPlugin tracks NVIDIA's device plugin on a node. A GPU capacity of 0 does not prove that the plugin is gone: the
// kubelet also reports 0 while the plugin starts, and pods may be using the plugin's GPUs all that time.
type nvidiaPlugin struct {
	// zeroSince is when the node's capacity of nvidia.com/gpu was first seen to be 0. It is zero at any other capacity.
	zeroSince time.Time
}

// whyGPUsUnavailable explains why the node's GPUs belong to NVIDIA's device plugin, and how to change that. It returns
// "" if faas-slice may use them. If faas-slice already manages the GPUs, it gives them up only to a plugin that
// actually offers them.
func (p *nvidiaPlugin) whyGPUsUnavailable(node *corev1.Node, alreadyManaged bool, now time.Time) string {
	capacity, everRegistered := node.Status.Capacity[resourceNVIDIAGPU]
	if !everRegistered || !capacity.IsZero() {
		p.zeroSince = time.Time{}
	} else if p.zeroSince.IsZero() {
		p.zeroSince = now
	}
	label, underOperator := node.Labels[labelNVIDIAPlugin]
	switch {
	case !node.Status.Allocatable.Name(resourceNVIDIAGPU, "").IsZero():
		return fmt.Sprintf("the node also offers %s; stop NVIDIA's device plugin there "+
			"(under the GPU Operator, label the node %s=false)", resourceNVIDIAGPU, labelNVIDIAPlugin)
	case alreadyManaged, label == "false":
		return ""
	case underOperator:
		return fmt.Sprintf("the GPU Operator may start its own device plugin on the node; label the node %s=false",
			labelNVIDIAPlugin)
	case everRegistered && (p.zeroSince.IsZero() || now.Sub(p.zeroSince) < nvidiaPluginGracePeriod):
		return fmt.Sprintf("the node has offered %s, and NVIDIA's device plugin may only be restarting; "+
			"wait until the node's capacity of it has been 0 for %.0f minutes",
			resourceNVIDIAGPU, nvidiaPluginGracePeriod.Minutes())
	}
	return ""
}
