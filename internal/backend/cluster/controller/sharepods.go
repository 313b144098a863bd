package controller

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// sharePodReader parses each SharePod once for the loop and all reconcilers, and again only when it has changed.
// The zero value is ready for use.
type sharePodReader struct {
	mu    sync.Mutex // guards byUID
	byUID map[types.UID]kubeobject.Versions
}

func (r *sharePodReader) read(object *v1.SharePod, limits function.Limits) kubeobject.Versions {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byUID == nil {
		r.byUID = map[types.UID]kubeobject.Versions{}
	}
	r.byUID[object.UID] = r.byUID[object.UID].Read(object, limits)
	return r.byUID[object.UID]
}

// forgetDeleted drops the SharePods that a pass has not seen.
func (r *sharePodReader) forgetDeleted(o *observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byUID, func(_ types.UID, read kubeobject.Versions) bool { return !o.has(read.Object) })
}

// readSharePod parses a SharePod, which counts as invalid where its namespace is not the provider's.
func (c *controller) readSharePod(ctx context.Context, object *v1.SharePod) kubeobject.Versions {
	read := c.sharePods.read(object, c.Limits)
	if err := kubeclient.CheckNamespace(ctx, c.Client, c.Scope, object.Namespace); err != nil {
		return kubeobject.Versions{Object: read.Object, Err: err}
	}
	return read
}

// findSharePod reads a SharePod from the cache. It gives the zero value where there is none, or it is being deleted.
func (c *controller) findSharePod(ctx context.Context, namespace, name string) kubeobject.Versions {
	object := kubeclient.Find[v1.SharePod](ctx, c.Client, namespace, name)
	if object == nil || object.DeletionTimestamp != nil {
		return kubeobject.Versions{}
	}
	return c.readSharePod(ctx, object)
}

// versionOf names the version that a pod was made from.
func versionOf(pod *corev1.Pod) control.VersionID {
	return control.VersionID{Function: string(kubeobject.OwnerOf(pod)), Revision: pod.Labels[kubeobject.LabelRevision]}
}

func versionID(f *kubeobject.Function) control.VersionID {
	return control.VersionID{Function: string(f.Object.UID), Revision: f.Revision}
}
