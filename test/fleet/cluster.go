package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

const (
	namespace = function.DefaultNamespace
	// The cluster is settled after calm with no write, and given up on after restless.
	calm     = 3 * time.Second
	restless = 3 * time.Minute
)

type cluster struct {
	config *rest.Config
	api    *kubernetes.Clientset
}

func connect() (*cluster, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	restConfig.QPS = -1
	api, err := kubernetes.NewForConfig(restConfig)
	return &cluster{config: restConfig, api: api}, err
}

// nodesUsable tells whether every simulated node is ready, and has lost the taint that says otherwise.
func (c *cluster) nodesUsable(ctx context.Context) (bool, error) {
	nodes, err := c.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: kubeobject.LabelSimulated})
	return err == nil && !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return len(n.Spec.Taints) > 1 }), err
}

// timeUntilBound runs from before the first create until that many pods have a node at once.
func (c *cluster) timeUntilBound(ctx context.Context, pods int, create func() error) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return 0, err
	}
	informer := metadatainformer.NewFilteredMetadataInformer(client, corev1.SchemeGroupVersion.WithResource("pods"), namespace, 0, nil,
		func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" }).Informer()
	var bound atomic.Int64
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { bound.Add(1) }, DeleteFunc: func(any) { bound.Add(-1) },
	}); err != nil {
		return 0, err
	}
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)

	start, shown := time.Now(), time.Now()
	if err := create(); err != nil {
		return 0, err
	}
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		if time.Since(shown) > 10*time.Second {
			log.Printf("%d of %d pods bound", bound.Load(), pods)
			shown = time.Now()
		}
		return bound.Load() >= int64(pods), nil
	})
	took := time.Since(start)
	log.Printf("%d of %d pods bound in %.1f s", bound.Load(), pods, took.Seconds())
	return took, err
}

func (c *cluster) awaitNoPod(ctx context.Context, fields string) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		pods, err := c.api.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields, Limit: 1})
		return err == nil && len(pods.Items) == 0, err
	})
}

// writes are the API server's own counts. Neither has leases in it, and all leaves out nodes' heartbeats too.
type writes struct{ all, provider int }

func (c *cluster) countWrites(ctx context.Context) (writes, error) {
	page, err := c.api.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return writes{}, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	sum := func(name string, counts func(labels map[string]string) bool) (total int) {
		for _, metric := range families[name].GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if counts(labels) {
				total += int(metric.GetCounter().GetValue())
			}
		}
		return total
	}
	return writes{
		all: sum("apiserver_request_total", func(l map[string]string) bool {
			return slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}, l["verb"]) &&
				l["resource"] != "leases" && (l["resource"] != "nodes" || l["subresource"] != "status")
		}),
		provider: sum("apiserver_flowcontrol_dispatched_requests_total", func(l map[string]string) bool {
			return l["flow_schema"] == "provider-writes"
		}),
	}, err
}

// settle waits until nobody writes, and tells whether that came to pass.
func (c *cluster) settle(ctx context.Context) (last writes, settled bool, err error) {
	start := time.Now()
	err = wait.PollUntilContextCancel(ctx, calm, true, func(ctx context.Context) (bool, error) {
		now, err := c.countWrites(ctx)
		settled, last = now == last, now
		return settled || time.Since(start) > restless, err
	})
	return last, settled, err
}

func (c *cluster) mustSettle(ctx context.Context) (writes, error) {
	last, settled, err := c.settle(ctx)
	if err == nil && !settled {
		err = fmt.Errorf("the cluster is still being written to after %s, so the race would not be fair", restless)
	}
	return last, err
}
