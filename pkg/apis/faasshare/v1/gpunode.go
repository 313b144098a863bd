package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GPUNode is the GPUs of the node of the same name. faas-slice writes it, and users read it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Model",type=string,JSONPath=.status.gpus[0].model
// +kubebuilder:printcolumn:name="Booked",type=string,JSONPath=.status.booked
// +kubebuilder:printcolumn:name="Fault",type=string,JSONPath=`.status.gpus[?(@.healthy==false)].fault`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name="Skipped",type=string,JSONPath=.status.skipped[0],priority=1
type GPUNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status GPUNodeStatus `json:"status,omitzero"`
}

// GPUNodeStatus has two writers, and each patches its own fields alone.
type GPUNodeStatus struct {
	AgentReport `json:",inline"`
	Ledger      `json:",inline"`
}

// AgentReport is what the node's agent has seen and done.
type AgentReport struct {
	// +optional
	GPUs []GPU `json:"gpus"`
	// Address is where the agent says how busy the GPUs are.
	// +optional
	Address string `json:"address"`
	// BootID is the node's. A GPU's fault is remembered until that changes, or the GPUNode is deleted.
	// +optional
	BootID string `json:"bootID"`
	// Skipped says which cards are not used, and why.
	// +optional
	Skipped []string `json:"skipped"`
	// Pods lists the pods that the agent has acted on, or has something to report of.
	// +optional
	Pods []PodReport `json:"pods"`
}

// GPU is one card.
type GPU struct {
	UUID  string `json:"uuid"`
	Model string `json:"model"`
	// MemoryBytes is what can be booked.
	MemoryBytes int64 `json:"memoryBytes"`
	// TotalMemoryBytes is what a process is told that the card has.
	TotalMemoryBytes int64 `json:"totalMemoryBytes"`
	// Healthy is false where the driver no longer answers for the card, or has reported a fault of the card itself.
	Healthy bool `json:"healthy"`
	// Fault says which.
	// +optional
	Fault string `json:"fault,omitempty"`
	// MPS says whether the node has MPS, which spatial slices need.
	MPS bool `json:"mps"`
	// Gate says whether the driver has the checkpoint calls, which time shares and parking need.
	// +optional
	Gate bool `json:"gate"`
	// WhyNoGate says why a driver that has those calls cannot make them yet.
	// +optional
	WhyNoGate string `json:"whyNoGate,omitempty"`
	// Unified says that the card's memory is the host's. Nothing is parked on it.
	// +optional
	Unified bool `json:"unified,omitempty"`
	// HeldByOthersBytes is the part of MemoryBytes that programs other than the replicas use now.
	// +optional
	HeldByOthersBytes int64 `json:"heldByOthersBytes,omitempty"`
	// +optional
	Simulated bool `json:"simulated,omitempty"`
}

// PodReport is what the agent did to one pod.
type PodReport struct {
	UID types.UID `json:"uid"`
	// Detached says that the drained pod has left MPS, and can be ended without harm to its neighbours.
	// +optional
	Detached bool `json:"detached,omitempty"`
	// Stopped is why the agent last killed the pod's processes.
	// +optional
	Stopped string `json:"stopped,omitempty"`
	// StoppedFor is the same as the reason of a restart in the metrics.
	// +optional
	StoppedFor string `json:"stoppedFor,omitempty"`
	// StoppedIn is the name of that container's cgroup, which holds its ID.
	// +optional
	StoppedIn string `json:"stoppedIn,omitempty"`
	// Listening has the addresses, between spaces, that a pod which is slow to start was last seen to listen on.
	// +optional
	Listening string `json:"listening,omitempty"`
	// RequestThousandths is the share that the gate gives a temporal pod.
	// +optional
	RequestThousandths int32 `json:"requestThousandths,omitempty"`
	// Unheld is why the gate cannot hold it.
	// +optional
	Unheld string `json:"unheld,omitempty"`
	// Obeyed is the step of its parking that the agent has carried out, or has failed at because of Refusal.
	// +optional
	Obeyed string `json:"obeyed,omitempty"`
	// +optional
	Refusal string `json:"refusal,omitempty"`
	// Unsound says that the Refusal came from a failed checkpoint, after which the pod's container is restarted.
	// +optional
	Unsound bool `json:"unsound,omitempty"`
	// OffGPU says that the pod is ready and awake, and has no process on its GPU.
	// +optional
	OffGPU bool `json:"offGPU,omitempty"`
	// PeakMemoryBytes is the most GPU memory that a pod which is being profiled, or has failed, was seen to use.
	// +optional
	PeakMemoryBytes int64 `json:"peakMemoryBytes,omitempty"`
}

// Ledger is what the controller has booked. The sums are for reading: the controller counts from the pods themselves.
type Ledger struct {
	// Bookings has an entry for each GPU with a replica.
	// +optional
	Bookings []GPUBookings `json:"bookings"`
	// Booked sums them up in words.
	// +optional
	Booked string `json:"booked"`
	// Profiles are those of the node's live pods, by namespace and name. The agent fetches one when its hash changes.
	// +optional
	Profiles []ProfileInUse `json:"profiles"`
}

// ProfileInUse names a FunctionProfile as it is now.
type ProfileInUse struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Hash      string `json:"hash"`
}

// GPUBookings is the sum of one GPU's bookings.
type GPUBookings struct {
	UUID string `json:"uuid"`
	// Mode is spatial or temporal.
	Mode               string `json:"mode"`
	Replicas           int32  `json:"replicas"`
	ComputeThousandths int32  `json:"computeThousandths"`
	MemoryBytes        int64  `json:"memoryBytes"`
}

// GPUNodeList is a list of GPUNodes.
//
// +kubebuilder:object:root=true
type GPUNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GPUNode `json:"items"`
}
