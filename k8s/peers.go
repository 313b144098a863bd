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

// DoneWith tells whether this provider has no call on a pod, and will give it none.
// One that does not show as leaving here may have yet to show as ready.
func (l *FunctionLookup) DoneWith(ctx context.Context, asked peers.Pod) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	pod := kubeclient.Find[corev1.Pod](ctx, l.namespaces.Client, asked.Namespace, asked.Name)
	return pod != nil && string(pod.UID) == asked.UID && (kubeobject.Leaving(pod) || asked.Parking != "" && kubeobject.ParkingOf(pod).Token() == asked.Parking) &&
		!l.table.InUse(kubeobject.FunctionOf(pod), asked.UID)
}

// Await gives the cache and the router a moment to catch up with a write.
func (l *FunctionLookup) Await(ctx context.Context, write peers.Write) {
	const moment = 1500 * time.Millisecond
	ref, deleted := function.Ref{Name: write.Name, Namespace: write.Namespace}, write.ResourceVersion == ""
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, moment, true, func(context.Context) (bool, error) {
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
