package kubeobject

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/faas-slice/faas-slice/internal/decide/fleet"
	"github.com/faas-slice/faas-slice/internal/model"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

// keyParking is written by the controller alone. The agent answers in its GPUNode.
const keyParking = "faas-slice/parking"

// ParkingOf gives how far a pod is parked.
func ParkingOf(pod *corev1.Pod) (parking model.Parking) {
	if text := pod.Annotations[keyParking]; text != "" {
		_ = json.Unmarshal([]byte(text), &parking) // One that cannot be read is awake, and so holds its room.
	}
	return parking
}

// RoomAnnotations gives the annotations that store a change.
func RoomAnnotations(change fleet.Change) map[string]string {
	// Both hold only strings, numbers and a time.
	booking, _ := json.Marshal(change.Booking)
	annotations := map[string]string{keyBooking: string(booking)}
	if change.Booking.Parks {
		parking, _ := json.Marshal(change.Parking)
		annotations[keyParking] = string(parking)
	}
	return annotations
}

// SameRoom tells whether two copies of a pod hold the same of their GPU.
func SameRoom(one, other metav1.Object) bool {
	a, b := one.GetAnnotations(), other.GetAnnotations()
	return a[keyBooking] == b[keyBooking] && a[keyParking] == b[keyParking]
}

// profile gives what an agent applies to the function's slices, or nil on the CPU.
func (f *Function) profile() *v1.FunctionProfileSpec {
	if f.Slice == nil {
		return nil
	}
	ask := f.Slice
	spec := &v1.FunctionProfileSpec{Revision: f.Revision, Mode: string(ask.Mode), LimitThousandths: int32(ask.Limit * ask.Partition / slice.Whole)}
	if spec.MemoryBytes = int64(ask.Memory); !ask.ByMemory {
		spec.RequestThousandths = new(int32(ask.Request * ask.Partition / slice.Whole))
	}
	written, _ := json.Marshal(spec) // API types always marshal.
	spec.Hash = fmt.Sprintf("%.8x", sha256.Sum256(written))
	return spec
}

// TenantOf gives a booked pod the lesser of its booking and its function's profile, which may be the zero value.
// Card is the bookable memory of its GPU.
func TenantOf(pod *corev1.Pod, profile v1.FunctionProfileSpec, card slice.Bytes) model.Tenant {
	tenant := model.Tenant{Function: FunctionOf(pod), Name: pod.Name, Booking: *BookingOf(pod), Parking: ParkingOf(pod)}
	if b := &tenant.Booking; b.Mode == slice.Temporal && profile.Revision == pod.Labels[LabelRevision] {
		b.Limit = min(b.Limit, slice.Share(profile.LimitThousandths))
		ask := slice.Ask{ByMemory: profile.RequestThousandths == nil, Memory: slice.Bytes(profile.MemoryBytes), Partition: slice.Whole}
		if !ask.ByMemory {
			ask.Request = slice.Share(*profile.RequestThousandths)
		}
		b.Compute = min(b.Compute, ask.On(card).Compute)
	}
	return tenant
}

// WithApplied adds to a pod's report what its GPU's enforcer has done.
func WithApplied(report v1.PodReport, uid types.UID, applied model.Applied) v1.PodReport {
	report.UID, report.RequestThousandths = uid, int32(applied.Request)
	report.Obeyed, report.Refusal, report.Unheld = applied.Obeyed, applied.Refusal, applied.GateError
	report.Unsound, report.OffGPU = applied.Unsound, applied.OffGPU
	return report
}

func appliedOf(report v1.PodReport) model.Applied {
	return model.Applied{
		Request: slice.Share(report.RequestThousandths), Obeyed: report.Obeyed, Refusal: report.Refusal, GateError: report.Unheld,
		Unsound: report.Unsound, OffGPU: report.OffGPU,
	}
}
