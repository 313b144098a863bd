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

// scanSockets records the addresses on which the node's starting pods listen, including pods that use no GPU. A pod's
// last known addresses are kept until the pod is ready, so that they can explain why its container was killed at the
// start timeout.
func (a *agent) scanSockets(ctx context.Context) {
	if time.Since(a.socketsScannedAt) < passInterval/2 {
		return
	}
	var list corev1.PodList
	_ = a.Client.List(ctx, &list) // The cache fails only once it has stopped.
	pidByPod := sync.OnceValue(processOfEachPod)
	previous := a.sockets
	a.sockets = map[types.UID]string{}
	a.socketsScannedAt = time.Now()
	for i := range list.Items {
		pod := &list.Items[i]
		main := kubeobject.MainContainer(pod)
		if main.Ready || kubeobject.Leaving(pod) {
			continue
		}
		if previous[pod.UID] != "" {
			a.sockets[pod.UID] = previous[pod.UID]
		}
		if kubeobject.Loading(pod) && time.Since(main.State.Running.StartedAt.Time) > passInterval {
			if addresses := listening.InNamespaceOf(pidByPod()[pod.UID]); len(addresses) > 0 {
				a.sockets[pod.UID] = kubeobject.FormatListening(addresses)
			}
		}
	}
}
