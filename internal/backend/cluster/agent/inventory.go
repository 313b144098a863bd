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
	// keyGPUs is the node annotation that lists the cards to take.
	keyGPUs = "faas-slice/gpus"

	// nvidiaGPU is the resource of NVIDIA's device plugin.
	nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"
	// labelNVIDIAPlugin is the node label by which the GPU Operator runs that plugin. Only "false" turns it off for good.
	labelNVIDIAPlugin = "nvidia.com/gpu.deploy.device-plugin"
	// nvidiaPluginPatience is how long that plugin gets to register after a kubelet or a node has restarted.
	nvidiaPluginPatience = 2 * time.Minute
)

// inventory takes the cards in the node's list. With no list it takes all, unless NVIDIA's own plugin hands them out.
func (a *agent) inventory(ctx context.Context, node *corev1.Node) gpu.Inventory {
	selection := strings.TrimSpace(node.Annotations[keyGPUs])
	if selection == "" {
		reported := kubeclient.Find[v1.GPUNode](ctx, a.Client, "", a.Node)
		taken := len(a.cards) > 0 || reported != nil && len(reported.Status.GPUs) > 0
		if claim := a.nvidiaPlugin.claim(node, taken, time.Now()); claim != "" {
			return gpu.Inventory{Skipped: []string{
				fmt.Sprintf("all: %s, or list the cards that are for faas-slice in the node's annotation %s", claim, keyGPUs),
			}}
		}
	}
	inventory, err := a.Driver.Inventory(selection)
	if err != nil {
		inventory.Skipped = append(inventory.Skipped, fmt.Sprintf("%s: %v", keyGPUs, err))
	}
	return inventory
}

// nvidiaPlugin follows NVIDIA's device plugin on a node. A count of 0 does not prove that the plugin is gone: the
// kubelet also reports 0 while the plugin starts, and the cards may be in use by its pods all the while.
type nvidiaPlugin struct {
	// zeroSince is when the node was first seen to list none of the plugin's GPUs.
	zeroSince time.Time
}

// claim says why the node's cards belong to NVIDIA's plugin, and how to change that. It gives "" where they do not.
// Taken says that faas-slice has the cards already, and then only a plugin that really offers them takes them away.
func (p *nvidiaPlugin) claim(node *corev1.Node, taken bool, now time.Time) string {
	capacity, everRegistered := node.Status.Capacity[nvidiaGPU]
	if !everRegistered || !capacity.IsZero() {
		p.zeroSince = time.Time{}
	} else if p.zeroSince.IsZero() {
		p.zeroSince = now
	}
	label, underOperator := node.Labels[labelNVIDIAPlugin]
	switch {
	case !node.Status.Allocatable.Name(nvidiaGPU, "").IsZero():
		return fmt.Sprintf("the node also offers %s; stop NVIDIA's device plugin there (under the GPU Operator, label the node %s=false)",
			nvidiaGPU, labelNVIDIAPlugin)
	case taken, label == "false":
		return ""
	case underOperator:
		return fmt.Sprintf("the GPU Operator may start its own device plugin on the node; label the node %s=false", labelNVIDIAPlugin)
	case everRegistered && (p.zeroSince.IsZero() || now.Sub(p.zeroSince) < nvidiaPluginPatience):
		return fmt.Sprintf("the node has offered %s, and NVIDIA's device plugin may only be restarting; "+
			"wait until the node's capacity of it has been 0 for %.0f minutes", nvidiaGPU, nvidiaPluginPatience.Minutes())
	}
	return ""
}
