package k8s

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/routing"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// ownerIndex names the cache's index of pods by the UID of their SharePod.
const ownerIndex = "owner"

func indexByOwner(pod client.Object) []string {
	return []string{string(kubeobject.OwnerOf(pod.(*corev1.Pod)))}
}

// FunctionLookup resolves a function's name to its ready pods, and leases the best of them for a call. It keeps a
// routing table in step with the informer caches, so that a call does not have to read the caches.
type FunctionLookup struct {
	namespaces Namespaces
	table      *routing.Table
	limits     function.Limits
	// mu guards read, and keeps a refresh that read the cache earlier from writing the table later.
	mu sync.Mutex
	// read has each function's parsed SharePod.
	read map[function.Ref]kubeobject.Versions
}

// NewFunctionLookup returns a lookup that follows the cache until the context ends. The cache must be filled already.
func NewFunctionLookup(
	ctx context.Context, informers cache.Informers, namespaces Namespaces, table *routing.Table, limits function.Limits,
) (*FunctionLookup, error) {
	l := &FunctionLookup{namespaces: namespaces, table: table, limits: limits, read: map[function.Ref]kubeobject.Versions{}}
	if err := informers.IndexField(ctx, &corev1.Pod{}, ownerIndex, indexByOwner); err != nil {
		return nil, err
	}
	queue := workqueue.NewTyped[function.Ref]()
	context.AfterFunc(ctx, queue.ShutDown)
	go func() {
		for ref, closed := queue.Get(); !closed; ref, closed = queue.Get() {
			l.refresh(ctx, ref)
			queue.Done(ref)
		}
	}()
	err := kubeclient.OnChange(ctx, informers, func(object client.Object) {
		switch object := object.(type) {
		case *v1.SharePod:
			queue.Add(kubeobject.RefOf(object))
		case *v1.FunctionProfile:
			queue.Add(function.Ref{Name: object.Name, Namespace: object.Namespace})
		case *corev1.Pod:
			queue.Add(kubeobject.FunctionOf(object))
		}
	}, &v1.SharePod{}, &v1.FunctionProfile{}, &corev1.Pod{})
	if err != nil {
		return nil, err
	}

	// The events for existing SharePods arrive a moment later. Until then a call would get a 404, so add them now.
	var all v1.SharePodList
	err = namespaces.Client.List(ctx, &all)
	for i := range all.Items {
		l.refresh(ctx, kubeobject.RefOf(&all.Items[i]))
	}
	return l, err
}

// Lease is LeaseFor for an ordinary call, whose path is of no concern. A function with allowed paths refuses it.
func (l *FunctionLookup) Lease(ctx context.Context, name string) (*routing.Lease, error) {
	return l.LeaseFor(ctx, name, "")
}

// LeaseFor leases the best pod of "name" or "name.namespace", for a call with the path and query in target.
func (l *FunctionLookup) LeaseFor(ctx context.Context, name, target string) (*routing.Lease, error) {
	ref := function.ParseRef(name, l.namespaces.Scope.Default)
	if err := l.namespaces.CheckNamespace(ctx, ref.Namespace); err != nil {
		return nil, err
	}
	return l.table.LeaseFor(ctx, ref, target)
}

// refresh rebuilds one function's entry in the routing table from the cache.
func (l *FunctionLookup) refresh(ctx context.Context, ref function.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	object := l.find(ctx, ref)
	if object == nil {
		l.table.Remove(ref)
		delete(l.read, ref)
		return
	}

	read := l.read[ref].Read(object, l.limits)
	l.read[ref] = read
	cached := l.namespaces.Client
	var pods corev1.PodList
	if cached.List(ctx, &pods, client.InNamespace(ref.Namespace), client.MatchingFields{ownerIndex: string(object.UID)}) != nil {
		return // The cache has stopped.
	}
	replicas := make([]model.Replica, 0, len(pods.Items))
	for i := range pods.Items {
		if pod := &pods.Items[i]; !kubeobject.Simulated(pod) {
			replicas = append(replicas, kubeobject.BasicReplicaOf(pod))
		}
	}
	gpuModel := func(r *model.Replica) string {
		return kubeobject.GPUModelOf(kubeclient.Find[v1.GPUNode](ctx, cached, "", r.Node), r.Booking)
	}
	f := read.ForControl(kubeclient.Find[v1.FunctionProfile](ctx, cached, ref.Namespace, ref.Name), false)
	target := control.Target(&f, kubeobject.StatusOf(object), replicas, gpuModel, l.limits)
	if kubeobject.Simulated(object) {
		target.Refusal = kubeobject.SimulatedCallRefusal(ref)
	}
	l.table.Set(ref, target)
}

// functions lists all parsed SharePods.
func (l *FunctionLookup) functions() []kubeobject.Versions {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.read))
}

// find gives a function's SharePod from the cache, or nil where it is gone or being deleted.
func (l *FunctionLookup) find(ctx context.Context, ref function.Ref) *v1.SharePod {
	object := kubeclient.Find[v1.SharePod](ctx, l.namespaces.Client, ref.Namespace, ref.Name)
	if object != nil && object.DeletionTimestamp == nil {
		return object
	}
	return nil
}
