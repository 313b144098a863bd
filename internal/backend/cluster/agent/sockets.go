package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/sys/listening"
)

// lookAtSockets notes where the node's starting pods listen, those on the CPU too. The last sight of a pod is kept until it
// is ready, to explain a container that was ended at its start timeout.
func (a *agent) lookAtSockets(ctx context.Context) {
	if time.Since(a.looked) < passEvery/2 {
		return
	}
	var list corev1.PodList
	_ = a.Client.List(ctx, &list) // The cache fails only once it has stopped.
	before, processes := a.sockets, sync.OnceValue(processOfEachPod)
	a.sockets, a.looked = map[types.UID]string{}, time.Now()
	for i := range list.Items {
		pod := &list.Items[i]
		main := kubeobject.MainContainer(pod)
		if main.Ready || kubeobject.Leaving(pod) {
			continue
		}
		if before[pod.UID] != "" {
			a.sockets[pod.UID] = before[pod.UID]
		}
		if kubeobject.Loading(pod) && time.Since(main.State.Running.StartedAt.Time) > passEvery {
			if open := listening.Beside(processes()[pod.UID]); len(open) > 0 {
				a.sockets[pod.UID] = kubeobject.ReportSockets(open)
			}
		}
	}
}
