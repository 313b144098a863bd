package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/control"
)

// rememberHangFor is how long a hung pod's failure waits for a pod that replaces it. A function that is scaled down
// meanwhile gets no such pod.
const rememberHangFor = 10 * time.Minute

// hungWrites stop the pods that hang, since Kubernetes has no call that restarts a container. Such a pod answers no call,
// so it is marked as drained at once. The next pass replaces it, like any other pod that is leaving.
func (c *controller) hungWrites(o *observation, hung []control.Hung) (writes []control.Write) {
	for _, h := range hung {
		pod, sharePod, now := o.pod(h.Function.Namespace, h.Name), o.functions[h.Function].Object, o.now
		begin := func() bool {
			c.hangs.add(pod, h.Failure.Text, now)
			c.setStopped(pod.UID, true)
			return true
		}
		writes = append(writes, podWrite("stop_pod", pod, begin, func(ctx context.Context) error {
			at := timeAnnotation(now)
			if err := c.annotate(ctx, pod, map[string]any{kubeobject.KeyDraining: at, kubeobject.KeyDrained: at}); err != nil {
				c.setStopped(pod.UID, false)
				c.hangs.remove(pod.UID)
				return err
			}
			c.Events.Eventf(sharePod, nil, corev1.EventTypeWarning, "Hung", "Replace",
				"%s is replaced, as %s", pod.Name, h.Failure.Text)
			return nil
		}))
	}
	return writes
}

// hangs keeps the failure of each hung pod until a pod that replaces it has been created, and so stores it. The zero value
// is ready for use, and safe for concurrent use.
type hangs struct {
	mu    sync.Mutex // guards the map and its values
	byPod map[types.UID]*hang
}

type hang struct {
	version control.VersionID
	cause   string
	at      time.Time
	// replacement names the pod that is being created in the hung pod's place, or is "".
	replacement string
}

func (h *hangs) add(pod *corev1.Pod, cause string, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byPod == nil {
		h.byPod = map[types.UID]*hang{}
	}
	h.byPod[pod.UID] = &hang{version: versionOf(pod), cause: cause, at: now}
}

func (h *hangs) remove(pod types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byPod, pod)
}

// claim gives the failure of a hung pod that a new pod replaces, or "". A create that is tried again gets the same failure.
func (h *hangs) claim(version control.VersionID, name string) (cause string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, claimant := range []string{name, ""} {
		for _, hang := range h.byPod {
			if hang.version == version && hang.replacement == claimant {
				hang.replacement = name
				return hang.cause
			}
		}
	}
	return ""
}

// replaced drops the failure that a pod has claimed, once that pod exists.
func (h *hangs) replaced(version control.VersionID, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byPod, func(_ types.UID, hang *hang) bool { return hang.version == version && hang.replacement == name })
}

func (h *hangs) forgetOld(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.byPod, func(_ types.UID, hang *hang) bool { return now.Sub(hang.at) > rememberHangFor })
}
