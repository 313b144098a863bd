package kubeobject

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/faas-slice/faas-slice/pkg/slice"
)

// keyParksInReservation is the annotation of a pod that can park, and whose memory request leaves out what it parks. A pod
// that can park and lacks the annotation requests that memory itself.
const keyParksInReservation = "faas-slice/parks-in-reservation"

// ParksInReservation tells whether a pod's parked memory must be covered by its node's reservation.
func ParksInReservation(pod *corev1.Pod) bool { return pod.Annotations[keyParksInReservation] != "" }

// HasMemoryLimit tells whether the function's own container has a memory limit as its user wrote it.
func (f *Function) HasMemoryLimit() bool {
	return !f.PodSpec.Containers[0].Resources.Limits.Memory().IsZero()
}

// ResourcesIn returns the resources of the function's own container in a pod that the API server has admitted. Admission
// may have put other containers before it.
func (f *Function) ResourcesIn(admitted *corev1.Pod) corev1.ResourceRequirements {
	isOwn := func(c corev1.Container) bool { return c.Name == f.PodSpec.Containers[0].Name }
	if i := slices.IndexFunc(admitted.Spec.Containers, isOwn); i >= 0 {
		return admitted.Spec.Containers[i].Resources
	}
	return corev1.ResourceRequirements{}
}

// addParkingMemory lets a pod take the given host memory when it is parked, without being killed for its memory limit.
func addParkingMemory(pod *corev1.Pod, size slice.Bytes, options PodOptions, defaults corev1.ResourceRequirements) {
	delete(pod.Annotations, keyParksInReservation)
	if size == 0 {
		return
	}
	own := &pod.Spec.Containers[0].Resources
	if own.Limits.Memory().IsZero() && !defaults.Limits.Memory().IsZero() {
		setMemory(&own.Limits, defaults.Limits.Memory().Value())
		setMemory(&own.Requests, defaults.Requests.Memory().Value())
	}
	raiseMemoryLimit(own, size)
	if pod.Spec.Resources != nil {
		raiseMemoryLimit(pod.Spec.Resources, size)
	}
	if !options.RequestParkingMemory {
		pod.Annotations[keyParksInReservation] = "true"
		return
	}
	setMemory(&own.Requests, own.Requests.Memory().Value()+int64(size))
	if whole := pod.Spec.Resources; whole != nil && !whole.Requests.Memory().IsZero() {
		setMemory(&whole.Requests, whole.Requests.Memory().Value()+int64(size))
	}
}

// raiseMemoryLimit raises the memory limit, if there is one. A missing request would default to the raised limit, so it
// is set to the limit as it was.
func raiseMemoryLimit(resources *corev1.ResourceRequirements, by slice.Bytes) {
	limit := resources.Limits.Memory().Value()
	if limit == 0 {
		return
	}
	if _, requested := resources.Requests[corev1.ResourceMemory]; !requested {
		setMemory(&resources.Requests, limit)
	}
	setMemory(&resources.Limits, limit+int64(by))
}

func setMemory(list *corev1.ResourceList, bytes int64) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[corev1.ResourceMemory] = *resource.NewQuantity(bytes, resource.BinarySI)
}
