package controller

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

const (
	// schedulingGrace is how long a pod may stay unschedulable before it is replaced. A terminating pod may be in its
	// way briefly.
	schedulingGrace = 5 * time.Second
	// avoidNodesFor is how long after its last unschedulable pod a version keeps off the nodes that had such a pod.
	// The nodes are forgotten together, so that every other node is tried before any is tried again.
	avoidNodesFor = time.Minute
)

// unschedulableNodes are the nodes to which the scheduler could not bind one version's pods.
type unschedulableNodes struct {
	// reasons has the scheduler's reason, by node.
	reasons map[string]string
	// podCountAtFailure has how many of the function's pods each node had when the binding failed. Once a node has
	// fewer, it is worth another try.
	podCountAtFailure map[string]int
	// until is when all the nodes are forgotten.
	until time.Time
}

// abandonsScheduling tells whether a pod has been unschedulable for too long, and then keeps the pod's version off the node.
func (c *controller) abandonsScheduling(o *observation, pod *corev1.Pod, node string) bool {
	reason, since := kubeobject.Unschedulable(pod)
	if reason == "" || kubeobject.Leaving(pod) {
		return false
	}
	if left := since.Add(schedulingGrace).Sub(o.now); left > 0 {
		c.loop.PassAgainIn(left)
		return false
	}
	nodes := c.unschedulable[versionOf(pod)]
	if nodes.reasons == nil {
		nodes.reasons, nodes.podCountAtFailure = map[string]string{}, map[string]int{}
	}
	nodes.reasons[node] = reason
	nodes.podCountAtFailure[node] = o.podCounts[functionOnNode{kubeobject.OwnerOf(pod), node}]
	nodes.until = o.now.Add(avoidNodesFor)
	c.unschedulable[versionOf(pod)] = nodes
	return true
}

// forgetUnschedulableNodes lets versions try the nodes again that have been avoided for long enough, or have lost a pod.
func (c *controller) forgetUnschedulableNodes(o *observation) {
	for version, nodes := range c.unschedulable {
		maps.DeleteFunc(nodes.reasons, func(node, _ string) bool {
			return o.podCounts[functionOnNode{types.UID(version.Function), node}] < nodes.podCountAtFailure[node]
		})
		if left := nodes.until.Sub(o.now); left > 0 {
			c.loop.PassAgainIn(left)
		} else {
			delete(c.unschedulable, version)
		}
	}
}
