package controller

import (
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeclient"
	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/sys/pause"
)

// hookPollEvery is how often the cache is read for a pod whose hook is waiting.
const hookPollEvery = 50 * time.Millisecond

// DrainHook answers a pod's preStop hook once the pod may get SIGTERM. The handler changes nothing and reveals nothing,
// so it needs no password, and any provider may serve it.
func DrainHook(cache client.Reader) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // The pod's grace period bounds the wait.
		// The kubelet may see a deletion before the cache does. It also runs the hook when it only restarts a container,
		// so the handler waits no longer than cacheLag for a deletion to show.
		const cacheLag = 2 * time.Second
		namespace, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, kubeobject.DrainPath), "/")
		for start := time.Now(); ; {
			pod, now := kubeclient.Find[corev1.Pod](r.Context(), cache, namespace, name), time.Now()
			switch {
			case pod == nil, kubeobject.MayTerminate(pod, kubeclient.ReportOn(r.Context(), cache, pod), now):
				return
			case pod.DeletionTimestamp == nil && now.Sub(start) > cacheLag:
				return
			case pod.DeletionTimestamp != nil && now.After(pod.DeletionTimestamp.Time):
				return
			}
			if !pause.For(r.Context(), hookPollEvery) {
				return
			}
		}
	})
}
