package kubeobject

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// labelOnGPU is on every pod that has a slice, so that the GPU Operator can be told to wait for such pods.
const labelOnGPU = "faas-slice/on-gpu"

// dropNRIRequests removes the annotations by which the GPU Operator's NRI plugin gives a pod devices. A function's
// annotations become its pods', and one of these would give it a GPU that it has not booked.
func dropNRIRequests(annotations map[string]string) {
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "nvidia.cdi.k8s.io/") })
}

// DriverUpgrading tells whether the GPU Operator needs every process off a node's GPUs, to replace the driver. The
// Operator evicts only the pods that use its own resources, so faas-slice must stop its replicas itself. The chart
// takes the DaemonSets off the node by the same labels, and no sooner. The node is nil if it is gone.
func DriverUpgrading(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	switch node.Labels["nvidia.com/gpu-driver-upgrade-state"] {
	case "wait-for-jobs-required", "pod-deletion-required", "drain-required", "pod-restart-required":
		return true
	}
	// With the Operator's autoUpgrade turned off, this label is the only sign.
	return node.Labels["nvidia.com/gpu.deploy.client"] == "paused-for-driver-upgrade"
}
