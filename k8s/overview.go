package k8s

import (
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/activity"
	"github.com/faas-slice/faas-slice/internal/function"
	"github.com/faas-slice/faas-slice/internal/kube"
	"github.com/faas-slice/faas-slice/internal/overview"
	"github.com/faas-slice/faas-slice/internal/sharepod"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// Overview describes the cluster as the caches show it.
func (s Functions) Overview(ctx context.Context) (all overview.Fleet, err error) {
	var (
		pods   corev1.PodList
		groups v1.FunctionGroupList
		hpas   autoscalingv2.HorizontalPodAutoscalerList
	)
	all.GPUs, err = kube.Usage(ctx, s.Client)
	if err := errors.Join(err, s.Client.List(ctx, &pods), s.Client.List(ctx, &groups), s.Client.List(ctx, &hpas)); err != nil {
		return all, err
	}
	foreign := func(namespace string) bool { return s.Lookup.namespaces.CheckNamespace(ctx, namespace) != nil }
	all.Groups = presentable(slices.DeleteFunc(groups.Items, func(g v1.FunctionGroup) bool { return foreign(g.Namespace) }))
	for i, gpu := range all.GPUs {
		if i > 0 && all.GPUs[i-1].Node == gpu.Node {
			continue
		}
		if node := kube.Find[corev1.Node](ctx, s.Client, "", gpu.Node); node != nil {
			all.Nodes = append(all.Nodes, overview.Node{Name: node.Name, Labels: node.Labels, Taints: node.Spec.Taints})
		}
	}
	scaledBy := sharepod.ScaledBy(hpas.Items)
	for _, read := range s.Lookup.functions() {
		if !foreign(read.Object.Namespace) {
			all.Functions = append(all.Functions, s.overviewOf(ctx, read, scaledBy))
		}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		report := kube.ReportOn(ctx, s.Client, pod)
		replica := sharepod.ReplicaOf(pod, nil, report, sharepod.Findings{})
		replica.Lost = sharepod.OwnerOf(pod) == "" || foreign(pod.Namespace) ||
			replica.Node != "" && sharepod.NodeLost(kube.Find[corev1.Node](ctx, s.Client, "", replica.Node))
		all.Replicas = append(all.Replicas, overview.ReplicaOf(sharepod.FunctionOf(pod), replica, slice.Bytes(report.PeakMemoryBytes)))
	}
	return all, nil
}

// Activity asks the other providers and the agents at once.
func (s Functions) Activity(ctx context.Context) activity.Heard {
	use := make(chan []overview.Use)
	go func() { use <- s.Agents.Use(ctx) }()
	heard := s.Peers.Activity(ctx)
	heard.Use = <-use
	return heard
}

func (s Functions) overviewOf(ctx context.Context, read sharepod.Versions, scaledBy map[function.Ref]string) overview.Function {
	status := sharepod.StatusOf(read.Object)
	f := overview.Function{
		Created: read.Object.CreationTimestamp.UTC(), Count: sharepod.DesiredOf(read.Object).Count, State: status.State,
		Message: function.WithTimeSoFar(status.Message, time.Now()),
	}
	if read.Wanted == nil {
		f.Deployment = sharepod.DeploymentOf(read.Object)
		return f
	}
	f.Deployment, f.Revision, f.Code, f.Profile = read.Wanted.Deployment, read.Wanted.Revision, read.Wanted.Code, s.Lookup.speeds(ctx, read)
	f.Extra = read.Extra(scaledBy)
	return f
}
