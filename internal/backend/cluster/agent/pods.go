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

// bookedPods returns the node's pods that have booked a slice of a GPU, by UID.
func (a *agent) bookedPods(ctx context.Context) map[types.UID]*corev1.Pod {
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

// isTemporalGPU reports whether a GPU has temporal (time-shared) pods and no spatial (MPS) pod.
func (a *agent) isTemporalGPU(ctx context.Context, uuid string) bool {
	modes := map[slice.Mode]bool{}
	for _, pod := range a.bookedPods(ctx) {
		if booking := kubeobject.BookingOf(pod); booking.GPUs.Has(uuid) {
			modes[booking.Mode] = true
		}
	}
	return modes[slice.Temporal] && !modes[slice.Spatial]
}

// watch returns the snapshot of a GPU's pods that the GPU's enforcer works on. Pods that are about to stop are left
// out, so that the enforcer does not keep them paused.
func (a *agent) watch(ctx context.Context, card model.GPU) gpu.TenantSnapshot {
	pods := a.bookedPods(ctx)
	maps.DeleteFunc(pods, func(_ types.UID, pod *corev1.Pod) bool {
		return !kubeobject.BookingOf(pod).GPUs.Has(card.UUID) || isAboutToStop(pod)
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	tenants := map[string]model.Tenant{}
	for uid, pod := range pods {
		tenants[string(uid)] = kubeobject.TenantOf(pod, a.profiles[kubeobject.FunctionOf(pod)], card.Memory)
	}
	return gpu.TenantSnapshot{
		Tenants: tenants,
		Owner: func(pid int) string {
			if uid := podOf(pid); pods[uid] != nil {
				return string(uid)
			}
			return ""
		},
		Stop: func(violation gpu.Violation) {
			pod := pods[types.UID(violation.Replica)]
			cgroup := containerOf(violation.PID).cgroup
			if cgroup == "" && kubeobject.BookingOf(pod).OnSeveralGPUs() {
				return // The enforcer of another of the pod's GPUs has just stopped it, and that record must stay.
			}
			a.Log.Warn("stopping a replica", "pod", pod.Namespace+"/"+pod.Name, "reason", violation.Text)
			a.recordAction(pod.UID, func(r *v1.PodReport) {
				r.Stopped = violation.Text
				r.StoppedFor = string(violation.Reason)
				r.StoppedIn = cgroup
			})
			// The pod's other processes may be MPS clients, which must be detached before they are killed.
			// The kubelet then restarts the container, with back-off.
			a.detach(ctx, pod)
			killProcesses(inSameContainerAs(violation.PID))
		},
	}
}

// isAboutToStop reports whether a pod has been drained of its calls, or is being deleted and has passed its drain
// deadline. The second case arises when no controller is running, and the kubelet is about to kill the pod.
func isAboutToStop(pod *corev1.Pod) bool {
	return kubeobject.Drained(pod) || pod.DeletionTimestamp != nil && time.Now().After(kubeobject.DrainDeadline(pod))
}

// stopTerminatingPods detaches the spatial pods that are about to stop from MPS, and kills the processes of pods that
// have outlived their deadline. It also drops the records of pods that no longer exist.
func (a *agent) stopTerminatingPods(ctx context.Context, pods map[types.UID]*corev1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for uid, pod := range pods {
		if kubeobject.Spatial(pod) && isAboutToStop(pod) && !a.podActions[uid].Detached && !a.detaching[uid] {
			a.detaching[uid] = true
			a.workers.Go(func() {
				a.detach(ctx, pod)
				a.recordAction(uid, func(r *v1.PodReport) { r.Detached = true })
			})
		}
		if kubeobject.StopGraceExpired(pod, time.Now()) {
			killProcesses(inPod(uid))
		}
	}
	maps.DeleteFunc(a.podActions, func(uid types.UID, _ v1.PodReport) bool { return pods[uid] == nil })
	maps.DeleteFunc(a.detaching, func(uid types.UID, _ bool) bool { return pods[uid] == nil })
}

// podReports returns a report for each pod about which the agent or an enforcer has something to say, sorted by UID.
func (a *agent) podReports(pods map[types.UID]*corev1.Pod) []v1.PodReport {
	a.mu.Lock()
	reports := maps.Clone(a.podActions)
	a.mu.Unlock()
	for id, tenant := range a.Enforcers.Reports() {
		uid := types.UID(id)
		report := kubeobject.WithApplied(reports[uid], uid, tenant.Applied)
		pod := pods[uid]
		// OffGPU is reported only for a ready pod. Otherwise every pod's start would cause two more writes of the GPUNode.
		report.OffGPU = report.OffGPU && pod != nil && kubeobject.MainContainer(pod).Ready
		if pod != nil && needsPeakMemory(pod) {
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

// needsPeakMemory reports whether a pod's peak GPU memory is published. The peak is needed when a temporary copy of a
// function is being measured, and to explain why a container has exited. Publishing every pod's peak would cause
// constant writes of the GPUNode.
func needsPeakMemory(pod *corev1.Pod) bool {
	return pod.Annotations[function.KeyCopyOf] != "" || kubeobject.LastExit(pod) != nil && !kubeobject.MainContainer(pod).Ready
}

// detach ends the GPU work of a spatial pod's processes, so that killing them cannot take down the MPS server.
func (a *agent) detach(ctx context.Context, pod *corev1.Pod) {
	if a.Driver.Control == nil || !kubeobject.Spatial(pod) {
		return
	}
	if err := a.mps(kubeobject.BookingOf(pod).GPUs.First()).Detach(ctx, inPod(pod.UID)); err != nil {
		a.Log.Warn("the replica is ended without leaving MPS first", "pod", pod.Namespace+"/"+pod.Name, "error", err)
	}
}

// recordAction updates the record of what the agent has done to a pod, and triggers a pass to publish the record.
func (a *agent) recordAction(uid types.UID, change func(*v1.PodReport)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.podActions[uid]
	report.UID = uid
	change(&report)
	a.podActions[uid] = report
	a.changed.Raise()
}
