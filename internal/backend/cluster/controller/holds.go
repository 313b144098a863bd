package controller

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/decide/fleet"
)

const (
	// bindPatience is how long the scheduler has to bind a pod that it once could not, as one that is ending may be in the way.
	bindPatience = 5 * time.Second
	// avoidFor is how long after its last unbound pod a version keeps off the nodes that had one.
	// They are forgotten together, so that every other node is tried before any is tried again.
	avoidFor = time.Minute
)

// versionKey names one revision of one SharePod.
type versionKey struct {
	owner    types.UID
	revision string
}

func versionOf(pod *corev1.Pod) versionKey {
	return versionKey{owner: kubeobject.OwnerOf(pod), revision: pod.Labels[kubeobject.LabelRevision]}
}

// holdBack delays a version's next pod. Ran says that a pod had run.
func (c *controller) holdBack(key versionKey, reason string, ran bool, now time.Time) {
	c.passAgainIn(retryEvery)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds[key] == nil {
		c.holds[key] = &control.Failures{}
	}
	c.holds[key].Add(now, reason, ran)
}

// held says why a version may make no pod now, or gives the zero value.
func (c *controller) held(key versionKey, now time.Time) fleet.StartBackoff {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.holds[key]; h != nil {
		return h.Hold(now)
	}
	return fleet.StartBackoff{}
}

// avoided is the nodes that the scheduler could not bind a version's pods to, each with its reason.
type avoided struct {
	nodes map[string]string
	until time.Time
	// neighbours counts the function's pods that each node had then. Once it has fewer, it is worth another try.
	neighbours map[string]int
}

// givesUpOn tells whether a pod has been unbindable for too long, and then keeps its version off the node.
func (c *controller) givesUpOn(o *observation, pod *corev1.Pod, node string) bool {
	reason, since := kubeobject.Unbindable(pod)
	if reason == "" || kubeobject.Leaving(pod) {
		return false
	}
	if left := since.Add(bindPatience).Sub(o.Now); left > 0 {
		c.passAgainIn(left)
		return false
	}
	a := c.avoid[versionOf(pod)]
	if a.nodes == nil {
		a.nodes, a.neighbours = map[string]string{}, map[string]int{}
	}
	a.nodes[node], a.until, a.neighbours[node] = reason, o.Now.Add(avoidFor), o.bound[onNode{kubeobject.OwnerOf(pod), node}]
	c.avoid[versionOf(pod)] = a
	return true
}

// forgetOldFailures is called once in each pass.
func (c *controller) forgetOldFailures(o *observation) {
	maps.DeleteFunc(c.holds, func(_ versionKey, h *control.Failures) bool { return h.Forgotten(o.Now) })
	for key, a := range c.avoid {
		maps.DeleteFunc(a.nodes, func(node, _ string) bool { return o.bound[onNode{key.owner, node}] < a.neighbours[node] })
		if left := a.until.Sub(o.Now); left > 0 {
			c.passAgainIn(left)
		} else {
			delete(c.avoid, key)
		}
	}
}
