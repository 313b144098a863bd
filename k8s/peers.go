package k8s

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/peers"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// DoneWith tells whether this provider has no call on a pod, and will send it none. This provider's own cache must show
// the pod as leaving or being parked. Otherwise the cache may lag, and could still show the pod as ready later.
func (l *FunctionLookup) DoneWith(ctx context.Context, asked peers.Pod) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	pod := kubeclient.Find[corev1.Pod](ctx, l.namespaces.Client, asked.Namespace, asked.Name)
	if pod == nil || string(pod.UID) != asked.UID {
		return false
	}
	unrouted := kubeobject.Leaving(pod) || asked.Parking != "" && kubeobject.ParkingOf(pod).Token() == asked.Parking
	return unrouted && !l.table.InUse(kubeobject.FunctionOf(pod), asked.UID)
}

// Await waits briefly until this provider's cache and router show a write to a function or a namespace.
func (l *FunctionLookup) Await(ctx context.Context, write peers.Write) {
	ref, deleted := function.Ref{Name: write.Name, Namespace: write.Namespace}, write.ResourceVersion == ""
	awaitCache(ctx, func() (bool, error) {
		if ref.Name == "" {
			return deleted == (l.namespaces.CheckNamespace(ctx, ref.Namespace) != nil), nil
		}
		cached := l.find(ctx, ref)
		if cached == nil || deleted {
			return cached == nil && deleted, nil
		}
		order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, write.ResourceVersion)
		return order >= 0, err
	})
	if ref.Name != "" {
		l.refresh(context.WithoutCancel(ctx), ref)
	}
}

// awaitCache waits briefly until a cache shows a write. A timeout is harmless: the write is stored, and the cache shows it later.
func awaitCache(ctx context.Context, shows func() (bool, error)) {
	const maxWait = 1500 * time.Millisecond
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, maxWait, true, func(context.Context) (bool, error) { return shows() })
}
