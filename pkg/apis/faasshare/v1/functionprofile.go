package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FunctionProfile belongs to the function of the same name. It has the GPU slice that the nodes' agents enforce on the
// function's replicas, and the speeds that were measured on slices. faas-slice writes it, and users read it.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=.spec.mode
// +kubebuilder:printcolumn:name="Request",type=integer,JSONPath=.spec.requestThousandths
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=.spec.limitThousandths
// +kubebuilder:printcolumn:name="Hash",type=string,JSONPath=.spec.hash
type FunctionProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FunctionProfileSpec `json:"spec"`
	// +optional
	Status FunctionProfileStatus `json:"status,omitzero"`
}

// FunctionProfileSpec is the GPU slice of one revision of the function. An agent enforces the lesser of this slice and
// what is booked for the pod.
type FunctionProfileSpec struct {
	// Revision is the revision of the pods that this slice is for. Pods of other revisions get what is booked for them.
	Revision string `json:"revision"`
	// Mode is spatial (replicas run side by side under MPS) or temporal (replicas share the GPU's time).
	Mode string `json:"mode"`
	// RequestThousandths is the compute that a replica is guaranteed, in thousandths of a GPU. It is missing if the
	// request follows from the slice's share of the GPU's memory.
	// +optional
	RequestThousandths *int32 `json:"requestThousandths,omitempty"`
	// LimitThousandths is the most compute that a replica may use, in thousandths of a GPU.
	LimitThousandths int32 `json:"limitThousandths"`
	// MemoryBytes is a replica's GPU memory. It is missing if the memory follows from the request.
	// +optional
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// Hash is a hash of the spec's other fields, by which an agent notices a change.
	Hash string `json:"hash"`
}

// FunctionProfileStatus is what "faas-slice profile" has measured.
type FunctionProfileStatus struct {
	// Code is a hash of the code that was measured. The results are dropped when the function's code changes.
	// +optional
	Code string `json:"code,omitempty"`
	// Results has an entry for each GPU model.
	// +optional
	Results []ProfileResult `json:"results,omitempty"`
}

// ProfileResult is a function's speed on one model of GPU.
type ProfileResult struct {
	GPUModel string `json:"gpuModel"`
	// Simulated says that the GPU was simulated, so the figures say nothing about any real GPU.
	Simulated bool `json:"simulated"`
	// Mode is spatial or temporal.
	Mode       string      `json:"mode"`
	MeasuredAt metav1.Time `json:"measuredAt"`
	// Slices has the measurements for each slice size, from the smallest to the largest.
	Slices []MeasuredSlice `json:"slices"`
}

// MeasuredSlice is how one replica performed on a slice of one size.
type MeasuredSlice struct {
	// ComputeThousandths is the slice's size, in thousandths of a GPU.
	ComputeThousandths int32 `json:"computeThousandths"`
	// PeakMemoryBytes is the most GPU memory that the replica was seen to use.
	PeakMemoryBytes int64 `json:"peakMemoryBytes"`
	// Loads has an entry for each number of concurrent callers that was tried.
	Loads []MeasuredLoad `json:"loads"`
}

// MeasuredLoad is the throughput and latency with a fixed number of concurrent callers. Each caller sent its next call
// as soon as its last call was answered.
type MeasuredLoad struct {
	Callers        int32   `json:"callers"`
	CallsPerSecond float64 `json:"callsPerSecond"`
	P50Seconds     float64 `json:"p50Seconds"`
	P99Seconds     float64 `json:"p99Seconds"`
}

// FunctionProfileList is a list of FunctionProfiles.
//
// +kubebuilder:object:root=true
type FunctionProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FunctionProfile `json:"items"`
}
