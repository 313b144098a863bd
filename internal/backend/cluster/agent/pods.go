package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/gpu"
	"github.com/faas-slice/faas-slice/internal/model"
	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// pods lists the node's pods that hold a booking, by UID.
func (a *agent) pods(ctx context.Context) map[types.UID]*corev1.Pod {
	var list corev1.PodList
	_ = a.Client.List(ctx, &list) // The cache fails only once it has stopped.
	pods := map[types.UID]*corev1.Pod{}
	for i := range list.Items {
		if pod := &list.Items[i]; kubeobject.BookingOf(pod) != nil {
			pods[pod.UID] = pod
		}
	}
	return pods
}

// temporal tells whether a GPU is known to be in temporal mode.
func (a *agent) temporal(ctx context.Context, uuid string) bool {
	modes := map[slice.Mode]bool{}
	for _, pod := range a.pods(ctx) {
		if booking := kubeobject.BookingOf(pod); booking.GPUs.Has(uuid) {
			modes[booking.Mode] = true
		}
	}
	return modes[slice.Temporal] && !modes[slice.Spatial]
}

// watch shows the enforcer a GPU's pods. Those that are about to be ended are left out.
func (a *agent) watch(ctx context.Context, card model.GPU) gpu.Watch {
	pods, tenants := a.pods(ctx), map[string]model.Tenant{}
	maps.DeleteFunc(pods, func(_ types.UID, pod *corev1.Pod) bool {
		return !kubeobject.BookingOf(pod).GPUs.Has(card.UUID) || dueToDetach(pod)
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	for uid, pod := range pods {
		tenants[string(uid)] = kubeobject.TenantOf(pod, a.profiles[kubeobject.FunctionOf(pod)], card.Memory)
	}
	return gpu.Watch{
		Tenants: tenants,
		Owner: func(pid int) string {
			if uid := podOf(pid); pods[uid] != nil {
				return string(uid)
			}
			return ""
		},
		Stop: func(stray gpu.Violation) {
			pod := pods[types.UID(stray.Replica)]
			a.Log.Warn("stopping a replica", "pod", pod.Namespace+"/"+pod.Name, "reason", stray.Text)
			in := containerOf(stray.PID).cgroup
			a.record(pod.UID, func(r *v1.PodReport) { r.Stopped, r.StoppedFor, r.StoppedIn = stray.Text, string(stray.Reason), in })
			// Its other processes may be clients. The kubelet restarts the container, with back-off.
			a.detach(ctx, pod)
			kill(sameContainer(stray.PID))
		},
	}
}

// dueToDetach also holds where no controller answers and the kubelet is about to kill the pod.
func dueToDetach(pod *corev1.Pod) bool {
	return kubeobject.Drained(pod) || pod.DeletionTimestamp != nil && time.Now().After(kubeobject.DrainDeadline(pod))
}

// endLeavingPods takes drained pods off MPS.
func (a *agent) endLeavingPods(ctx context.Context, pods map[types.UID]*corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for uid, pod := range pods {
		if kubeobject.Spatial(pod) && dueToDetach(pod) && !a.acted[uid].Detached && !a.detaching[uid] {
			a.detaching[uid] = true
			a.workers.Go(func() {
				a.detach(ctx, pod)
				a.record(uid, func(r *v1.PodReport) { r.Detached = true })
			})
		}
		if kubeobject.Overstays(pod, time.Now()) {
			kill(inPod(uid))
		}
	}
	maps.DeleteFunc(a.acted, func(uid types.UID, _ v1.PodReport) bool { return pods[uid] == nil })
	maps.DeleteFunc(a.detaching, func(uid types.UID, _ bool) bool { return pods[uid] == nil })
}

// podReports lists what has been done to the node's pods.
func (a *agent) podReports(pods map[types.UID]*corev1.Pod) []v1.PodReport {
	a.mu.Lock()
	reports := maps.Clone(a.acted)
	a.mu.Unlock()
	for id, tenant := range a.Enforcers.Tenants() {
		uid := types.UID(id)
		report := kubeobject.WithApplied(reports[uid], uid, tenant.Applied)
		// Every pod's start would have the GPUNode written twice more.
		report.OffGPU = report.OffGPU && pods[uid] != nil && kubeobject.MainContainer(pods[uid]).Ready
		// Every pod's peak would have the GPUNode written again and again.
		if pod := pods[uid]; pod != nil && (pod.Annotations[function.KeyCopyOf] != "" || kubeobject.LastEnd(pod) != nil && !kubeobject.MainContainer(pod).Ready) {
			report.PeakMemoryBytes = int64(tenant.Peak)
		}
		if report != (v1.PodReport{UID: uid}) {
			reports[uid] = report
		}
	}
	for uid, sockets := range a.sockets {
		report := reports[uid]
		report.UID, report.Listening = uid, sockets
		reports[uid] = report
	}
	return slices.SortedFunc(maps.Values(reports), func(x, y v1.PodReport) int { return cmp.Compare(x.UID, y.UID) })
}

func (a *agent) detach(ctx context.Context, pod *corev1.Pod) {
	if a.Driver.Control == nil || !kubeobject.Spatial(pod) {
		return
	}
	if err := a.mps(kubeobject.BookingOf(pod).GPUs.First()).Detach(ctx, inPod(pod.UID)); err != nil {
		a.Log.Warn("the replica is ended without leaving MPS first", "pod", pod.Namespace+"/"+pod.Name, "error", err)
	}
}

func (a *agent) record(uid types.UID, change func(*v1.PodReport)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.acted[uid]
	report.UID = uid
	change(&report)
	a.acted[uid] = report
	a.changed.Raise()
}
