package agent

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/gpu"
)

// keyGPUs is the node annotation that lists the cards to take.
const keyGPUs = "faas-slice/gpus"

// inventory takes the cards in the node's list. With no list it takes all, unless NVIDIA's own plugin hands them out.
func (a *agent) inventory(node *corev1.Node) gpu.Inventory {
	selection := strings.TrimSpace(node.Annotations[keyGPUs])
	if selection == "" && !node.Status.Allocatable.Name("nvidia.com/gpu", "").IsZero() {
		return gpu.Inventory{Skipped: []string{fmt.Sprintf(
			"all: the node also offers nvidia.com/gpu; list the cards that are for faas-slice in its annotation %s", keyGPUs)}}
	}
	inventory, err := a.Driver.Inventory(selection)
	if err != nil {
		inventory.Skipped = append(inventory.Skipped, fmt.Sprintf("%s: %v", keyGPUs, err))
	}
	return inventory
}
