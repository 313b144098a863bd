package k8s

import (
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/overview"
	"github.com/faas-slice/faas-slice/internal/observe/activity"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Overview describes the cluster as the caches show it.
func (s Functions) Overview(ctx context.Context) (all overview.Fleet, err error) {
	var (
		pods     corev1.PodList
		nodeList corev1.NodeList
		gpuNodes v1.GPUNodeList
		groups   v1.FunctionGroupList
	)
	list := func(into client.ObjectList) error { return s.Client.List(ctx, into) }
	if err := errors.Join(list(&pods), list(&nodeList), list(&gpuNodes), list(&groups)); err != nil {
		return all, err
	}
	nodes := kubeclient.ByName(nodeList.Items)
	gpuNodeByName := kubeclient.ByName(gpuNodes.Items)
	outOfScope := s.outOfScope(ctx)
	groupsInScope := slices.DeleteFunc(groups.Items, func(g v1.FunctionGroup) bool { return outOfScope(g.Namespace) })
	all.Groups = sortedWithoutManagedFields(groupsInScope)
	for name, gpuNode := range gpuNodeByName {
		all.GPUs = append(all.GPUs, kubeobject.UsageOf(gpuNode, nodes[name])...)
		if node := nodes[name]; node != nil && len(gpuNode.Status.GPUs) > 0 {
			all.Nodes = append(all.Nodes, overview.Node{Name: name, Labels: node.Labels, Taints: node.Spec.Taints})
		}
	}
	all.HostMemory = overview.HostMemoryOf(all.GPUs)
	all.Replicas = make([]overview.Replica, len(pods.Items))
	for i := range pods.Items {
		pod := &pods.Items[i]
		report := kubeobject.ReportOn(gpuNodeByName[pod.Spec.NodeName], pod.UID)
		replica := kubeobject.ReplicaOf(pod, nil, report, kubeobject.Findings{})
		replica.Lost = kubeobject.OwnerOf(pod) == "" || outOfScope(pod.Namespace) ||
			replica.Node != "" && kubeobject.NodeLost(nodes[replica.Node])
		all.Replicas[i] = overview.ReplicaOf(kubeobject.FunctionOf(pod), replica, slice.Bytes(report.PeakMemoryBytes))
	}
	all.Functions, err = s.overviewOfFunctions(ctx, outOfScope)
	return all, err
}

// outOfScope returns a test of whether a namespace is outside this provider's scope. The test looks each namespace up
// once.
func (s Functions) outOfScope(ctx context.Context) func(namespace string) bool {
	known := map[string]bool{}
	return func(namespace string) bool {
		if _, seen := known[namespace]; !seen {
			known[namespace] = s.Lookup.namespaces.CheckNamespace(ctx, namespace) != nil
		}
		return known[namespace]
	}
}

func (s Functions) overviewOfFunctions(ctx context.Context, outOfScope func(namespace string) bool) ([]overview.Function, error) {
	var (
		hpas     autoscalingv2.HorizontalPodAutoscalerList
		profiles v1.FunctionProfileList
	)
	if err := errors.Join(s.Client.List(ctx, &hpas), s.Client.List(ctx, &profiles)); err != nil {
		return nil, err
	}
	reads := s.Lookup.functions()
	scaledBy := kubeobject.HPANamesByFunction(hpas.Items)
	profileOf := kubeobject.ProfilesByFunction(profiles.Items)
	all := make([]overview.Function, 0, len(reads))
	for _, read := range reads {
		if !outOfScope(read.Object.Namespace) {
			all = append(all, overviewOf(read, profileOf[kubeobject.RefOf(read.Object)], scaledBy))
		}
	}
	return all, nil
}

// Activity collects the recent activity of all providers and the GPUs' utilization from the agents, both in parallel.
func (s Functions) Activity(ctx context.Context) activity.Collected {
	use := make(chan []overview.Use)
	go func() { use <- s.Agents.Use(ctx) }()
	recent := s.Peers.Activity(ctx)
	recent.Use = <-use
	return recent
}

func overviewOf(read kubeobject.Versions, profile *v1.FunctionProfile, scaledBy map[function.Ref]string) overview.Function {
	f := overview.Function{Created: read.Object.CreationTimestamp.UTC(), Count: kubeobject.DesiredOf(read.Object).Count}
	f.SetStatus(kubeobject.StatusOf(read.Object), time.Now())
	if read.Wanted == nil {
		f.Deployment = kubeobject.DeploymentOf(read.Object)
		return f
	}
	f.Deployment = read.Wanted.Deployment
	f.Revision, f.Code = read.Wanted.Revision, read.Wanted.Code
	f.Profile = read.Speeds(profile)
	f.Extra = new(read.ForControl(profile, scaledBy[read.Wanted.Ref] != "")).Extra()
	return f
}
