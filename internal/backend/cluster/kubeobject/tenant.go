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

// keyParking is the pod annotation that stores the replica's model.Parking as JSON. Only the controller writes it. The
// agent reports in its GPUNode what it has carried out.
const keyParking = "faas-slice/parking"

// ParkingOf returns a pod's stored parking state.
func ParkingOf(pod *corev1.Pod) (parking model.Parking) {
	if text := pod.Annotations[keyParking]; text != "" {
		// A pod with an unreadable state counts as awake, and so keeps its room on the GPU.
		_ = json.Unmarshal([]byte(text), &parking)
	}
	return parking
}

// BookingAnnotations returns the pod annotations that store a changed booking and parking state.
func BookingAnnotations(change fleet.Change) map[string]string {
	// Both values consist of strings, numbers and a time, which always marshal.
	booking, _ := json.Marshal(change.Booking)
	annotations := map[string]string{keyBooking: string(booking)}
	if change.Booking.Parkable || change.Parking != (model.Parking{}) {
		parking, _ := json.Marshal(change.Parking)
		annotations[keyParking] = string(parking)
	}
	return annotations
}

// SameBooking tells whether two copies of a pod have the same booking and the same parking state.
func SameBooking(one, other metav1.Object) bool {
	a, b := one.GetAnnotations(), other.GetAnnotations()
	return a[keyBooking] == b[keyBooking] && a[keyParking] == b[keyParking]
}

// profile returns the spec of the function's FunctionProfile, or nil for a function with no slice.
func (f *Function) profile() *v1.FunctionProfileSpec {
	if f.Slice == nil {
		return nil
	}
	ask := f.Slice
	spec := &v1.FunctionProfileSpec{
		Revision: f.Revision, Mode: string(ask.Mode), MemoryBytes: int64(ask.Memory),
		LimitThousandths: int32(ask.Limit * ask.Partition / slice.Whole),
	}
	if !ask.ByMemory {
		spec.RequestThousandths = new(int32(ask.Request * ask.Partition / slice.Whole))
	}
	written, _ := json.Marshal(spec) // API types always marshal.
	spec.Hash = fmt.Sprintf("%.8x", sha256.Sum256(written))
	return spec
}

// TenantOf describes a pod that has a booking to its GPU's enforcer. A temporal pod gets the lesser of its booking and
// its function's profile, which may be the zero value. The argument card is the GPU's bookable memory.
func TenantOf(pod *corev1.Pod, profile v1.FunctionProfileSpec, card slice.Bytes) model.Tenant {
	tenant := model.Tenant{Function: FunctionOf(pod), Name: pod.Name, Booking: *BookingOf(pod), Parking: ParkingOf(pod)}
	if tenant.Booking.ParksByPath {
		tenant.Server = parkingServerOf(pod)
	}
	if b := &tenant.Booking; b.Mode == slice.Temporal && profile.Revision == pod.Labels[LabelRevision] {
		b.Limit = min(b.Limit, slice.Share(profile.LimitThousandths))
		ask := slice.Ask{
			ByMemory: profile.RequestThousandths == nil, Memory: slice.Bytes(profile.MemoryBytes), Partition: slice.Whole,
		}
		if !ask.ByMemory {
			ask.Request = slice.Share(*profile.RequestThousandths)
		}
		b.Compute = min(b.Compute, ask.On(card).Compute)
	}
	return tenant
}

// parkingServerOf returns where to call a pod that parks itself.
func parkingServerOf(pod *corev1.Pod) model.ParkingServer {
	server := model.ParkingServer{Address: addressOf(pod)}
	// Both paths were valid when the pod was made.
	server.ParkPath, _ = slice.ParsePath(pod.Annotations[slice.KeyParkPath])
	server.WakePath, _ = slice.ParsePath(pod.Annotations[slice.KeyWakePath])
	return server
}

// WithApplied adds to a pod's report what its GPU's enforcer has done.
func WithApplied(report v1.PodReport, uid types.UID, applied model.Applied) v1.PodReport {
	report.UID = uid
	report.RequestThousandths = int32(applied.Request)
	report.Obeyed = applied.Acknowledged
	report.Refusal = applied.Refusal
	report.ResidualBytes = int64(applied.Residual)
	report.Unheld = applied.GateError
	report.Unsound = applied.NeedsRestart
	report.OffGPU = applied.OffGPU
	return report
}

func appliedOf(report v1.PodReport) model.Applied {
	return model.Applied{
		Request: slice.Share(report.RequestThousandths), Acknowledged: report.Obeyed, Refusal: report.Refusal,
		GateError: report.Unheld, NeedsRestart: report.Unsound, OffGPU: report.OffGPU,
		Residual: slice.Bytes(report.ResidualBytes),
	}
}
