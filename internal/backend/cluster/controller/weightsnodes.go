package controller

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/decide/placement"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// This file chooses the nodes of a weights pod. The choice matters for good where a claim is bound for its first consumer,
// and for as long as the pod runs where only one node can mount the claim.

// mostWeightsNodes bounds the nodes that one weights pod names.
const mostWeightsNodes = 100

// claimStorage gives the constraints of this claim alone.
func (v *claimView) claimStorage(ctx context.Context) (storage kubeobject.Storage) {
	storage.AddClaim(v.claim, kubeclient.Find[corev1.PersistentVolume](ctx, v.Client, "", v.claim.Spec.VolumeName), false)
	return storage
}

// attachedTo returns the node on which one of the pods keeps a single-node volume attached, or nil. A lost node keeps none.
func (c *controller) attachedTo(ctx context.Context, storage kubeobject.Storage, pods []corev1.Pod) *corev1.Node {
	for i := range pods {
		if !storage.Attaches(&pods[i]) {
			continue
		}
		if node := c.findNode(ctx, pods[i].Spec.NodeName); !kubeobject.NodeLost(node) {
			return node
		}
	}
	return nil
}

// attachment gives the choice of nodes that follows from the pods which have the claim now.
func (j *weightsJob) attachment(ctx context.Context) kubeobject.WeightsNodes {
	storage := j.claimStorage(ctx)
	weightsPods, _ := j.listWeightsPods(ctx, j.claim.Namespace) // The cache fails only once it has stopped.
	return kubeobject.WeightsNodes{
		SingleNodeVolumes: storage.SingleNodeVolumes, AttachedTo: j.attachedTo(ctx, storage, slices.Concat(j.replicas, weightsPods)),
	}
}

// chooseFetcher picks the version whose token and constraints the next fetch has, and the nodes for it. The versions take
// turns after failures, as one's token may work where another's does not. It returns nil if the fetch has to wait.
func (j *weightsJob) chooseFetcher(ctx context.Context) (*kubeobject.Function, kubeobject.WeightsNodes) {
	turn := j.record.Failures % len(j.wantedBy)
	inTurn := slices.Concat(j.wantedBy[turn:], j.wantedBy[:turn])
	nodes := j.attachment(ctx)
	if nodes.AttachedTo != nil {
		return inTurn[0], nodes
	}

	var all corev1.NodeList
	_ = j.Client.List(ctx, &all)                // The cache fails only once it has stopped.
	usage, _ := kubeclient.Usage(ctx, j.Client) // The same holds here.
	gpusOf := map[string][]model.Usage{}
	for _, gpu := range usage {
		if gpu.Available() {
			gpusOf[gpu.Node] = append(gpusOf[gpu.Node], gpu)
		}
	}
	for _, f := range inTurn {
		usable := j.nodesFor(ctx, f, kubeclient.ByName(all.Items), gpusOf)
		if len(usable) == 0 {
			continue
		}
		// The volume should suit the claim's other functions too, where one node can suit them all.
		needsGPU := f.Slice != nil
		for _, other := range j.versions {
			if both := j.nodesFor(ctx, other, usable, gpusOf); len(both) > 0 {
				usable, needsGPU = both, needsGPU || other.Slice != nil
			}
		}
		if needsGPU {
			nodes.Required, nodes.Preferred = rankNodes(f, usable, gpusOf)
		}
		return f, nodes
	}
	// With no such node, the weights can still be fetched ahead of one, unless that would decide where the volume is.
	if j.claim.Spec.VolumeName == "" && inTurn[0].Slice != nil {
		return nil, nodes
	}
	return inTurn[0], nodes
}

// nodesFor returns those of the nodes on which a version's replica could run if their GPUs were empty.
func (c *controller) nodesFor(
	ctx context.Context, f *kubeobject.Function, nodes map[string]*corev1.Node, gpusOf map[string][]model.Usage,
) map[string]*corev1.Node {
	storage, _ := c.storage(ctx, f) // A claim that cannot be used is in the function's status, and narrows nothing.
	usable := maps.Clone(nodes)
	maps.DeleteFunc(usable, func(name string, node *corev1.Node) bool {
		if kubeobject.WhyNoNewPods(node) != "" || !f.RunsOn(node) || !storage.Mounts(node) {
			return true
		}
		return f.Slice != nil && !couldHold(f, gpusOf[name])
	})
	return usable
}

// couldHold tells whether one node's GPUs could hold a replica if they were empty.
func couldHold(f *kubeobject.Function, usage []model.Usage) bool {
	gpus := make([]model.GPU, len(usage))
	for i := range usage {
		gpus[i] = usage[i].GPU
	}
	_, fits := placement.NewLedger(gpus).Find(placement.Want{Ask: *f.Slice})
	return fits
}

// rankNodes names the usable nodes, and those of them whose GPUs have room for the version's replica now.
func rankNodes(
	f *kubeobject.Function, usable map[string]*corev1.Node, gpusOf map[string][]model.Usage,
) (required, preferred []string) {
	var full []string
	for _, name := range slices.Sorted(maps.Keys(usable)) {
		withRoom := slices.DeleteFunc(slices.Clone(gpusOf[name]), func(gpu model.Usage) bool {
			if f.Slice == nil {
				return false
			}
			size := f.Slice.On(gpu.Memory)
			return gpu.Booked.Compute+size.Compute > slice.Whole || gpu.Booked.Memory+size.Memory > gpu.Memory
		})
		if f.Slice == nil || couldHold(f, withRoom) {
			preferred = append(preferred, name)
		} else {
			full = append(full, name)
		}
	}
	required = slices.Concat(preferred, full)
	return required[:min(len(required), mostWeightsNodes)], preferred[:min(len(preferred), mostWeightsNodes)]
}

// isMisplaced tells whether a weights pod that has not started should make way for one with other settings or nodes.
func (j *weightsJob) isMisplaced(ctx context.Context) bool {
	pod := j.pod
	madeFor := func(f *kubeobject.Function) bool { return f.Revision == kubeobject.FetchesFor(pod) }
	switch {
	case !j.record.Remove && len(j.wantedBy) == 0:
		return false // Its SharePod is invalid for now, so there are no other settings.
	case !j.record.Remove && !slices.ContainsFunc(j.wantedBy, madeFor):
		return true
	case pod.Spec.NodeName != "":
		// A replica has got the volume first, on another node.
		node := j.attachedTo(ctx, j.claimStorage(ctx), j.replicas)
		return node != nil && node.Name != pod.Spec.NodeName
	}
	// A pod that is not unschedulable may be waiting for its volume to be provisioned.
	if reason, _ := kubeobject.Unschedulable(pod); reason == "" {
		return false
	}
	if j.record.Remove {
		return !j.attachment(ctx).AreThoseOf(pod)
	}
	_, nodes := j.chooseFetcher(ctx)
	return !nodes.AreThoseOf(pod)
}

// nodeOfWeightsPod names the node on which a weights pod keeps one of a version's single-node volumes attached, or gives "".
func (c *controller) nodeOfWeightsPod(ctx context.Context, namespace string, storage kubeobject.Storage) string {
	if len(storage.SingleNodeVolumes) == 0 {
		return ""
	}
	pods, _ := c.listWeightsPods(ctx, namespace) // The cache fails only once it has stopped.
	if node := c.attachedTo(ctx, storage, pods); node != nil {
		return node.Name
	}
	return ""
}
