package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GPUNode describes the GPUs of the node of the same name, and what is booked on them. faas-slice writes it, and users
// read it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Model",type=string,JSONPath=.status.gpus[0].model
// +kubebuilder:printcolumn:name="Booked",type=string,JSONPath=.status.booked
// +kubebuilder:printcolumn:name="Parked",type=string,JSONPath=.status.parking.summary
// +kubebuilder:printcolumn:name="Fault",type=string,JSONPath=`.status.gpus[?(@.healthy==false)].fault`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name="Skipped",type=string,JSONPath=.status.skipped[0],priority=1
// +kubebuilder:printcolumn:name="Parking-Short",type=string,JSONPath=.status.parking.whyShort,priority=1
type GPUNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status GPUNodeStatus `json:"status,omitzero"`
}

// GPUNodeStatus is written by both the node's agent and the controller. Each patches only its own fields.
type GPUNodeStatus struct {
	AgentReport `json:",inline"`
	Ledger      `json:",inline"`
}

// AgentReport is the part of a GPUNode's status that the node's agent writes.
type AgentReport struct {
	// GPUs are the node's GPUs that faas-slice uses.
	// +optional
	GPUs []GPU `json:"gpus"`
	// Address is the host and port at which the agent reports how busy the GPUs are.
	// +optional
	Address string `json:"address"`
	// BootID is the node's boot ID. A GPU's fault is remembered until the node reboots or the GPUNode is deleted.
	// +optional
	BootID string `json:"bootID"`
	// Skipped says which of the node's GPUs are not used, and why.
	// +optional
	Skipped []string `json:"skipped"`
	// Pods lists the pods that the agent has acted on, or has something to report about.
	// +optional
	Pods []PodReport `json:"pods"`
}

// GPU is one of a node's GPUs.
type GPU struct {
	UUID  string `json:"uuid"`
	Model string `json:"model"`
	// MemoryBytes is the GPU memory that can be booked for replicas.
	MemoryBytes int64 `json:"memoryBytes"`
	// TotalMemoryBytes is the GPU's total memory, as the driver reports it to a process.
	TotalMemoryBytes int64 `json:"totalMemoryBytes"`
	// Healthy is false where the driver no longer answers for the card, or has reported a fault of the card itself.
	Healthy bool `json:"healthy"`
	// Fault says what is wrong with a GPU that is not healthy.
	// +optional
	Fault string `json:"fault,omitempty"`
	// MPS says whether the node has NVIDIA's Multi-Process Service, which spatial slices need.
	MPS bool `json:"mps"`
	// Gate says whether the driver has the CUDA checkpoint calls. They are needed to pause a temporal replica that has
	// used up its time share, and to park an idle replica's GPU memory in host memory.
	// +optional
	Gate bool `json:"gate"`
	// WhyNoGate says why the checkpoint calls cannot be used yet, although the driver has them.
	// +optional
	WhyNoGate string `json:"whyNoGate,omitempty"`
	// Unified says that the GPU shares the host's memory. No replica is parked on such a GPU.
	// +optional
	Unified bool `json:"unified,omitempty"`
	// HeldByOthersBytes is the part of MemoryBytes that programs other than the replicas use now.
	// +optional
	HeldByOthersBytes int64 `json:"heldByOthersBytes,omitempty"`
	// Links says how well the GPU is connected to each other GPU of the node, as "UUID=LINK,UUID=LINK". A greater LINK is
	// better: 1 crosses NUMA nodes, 2 is within a NUMA node, 3 is one host bridge, 4 is several PCIe switches, 5 is one
	// PCIe switch, 6 is one board, and 6+N is N NVLinks. A link that the driver does not report is left out.
	// +optional
	Links string `json:"links,omitempty"`
	// Simulated says that the GPU is not real.
	// +optional
	Simulated bool `json:"simulated,omitempty"`
}

// PodReport is what the agent has done to one pod, and has observed about it.
type PodReport struct {
	UID types.UID `json:"uid"`
	// Detached says that the drained pod has left MPS, and can be ended without harm to its neighbours.
	// +optional
	Detached bool `json:"detached,omitempty"`
	// Stopped says in words why the agent last killed the pod's processes.
	// +optional
	Stopped string `json:"stopped,omitempty"`
	// StoppedFor is the cause in Stopped as a short code, which the metrics use as the reason of the restart.
	// +optional
	StoppedFor string `json:"stoppedFor,omitempty"`
	// StoppedIn names the cgroup of the container whose processes were killed. The name contains the container's ID.
	// +optional
	StoppedIn string `json:"stoppedIn,omitempty"`
	// Listening has the addresses, separated by spaces, that a pod which is slow to start was last seen to listen on.
	// +optional
	Listening string `json:"listening,omitempty"`
	// RequestThousandths is the share of the GPU's time that a temporal pod is guaranteed, in thousandths.
	// +optional
	RequestThousandths int32 `json:"requestThousandths,omitempty"`
	// Unheld says why the agent cannot pause this temporal pod when the pod has used up its time share. It is empty
	// while pausing works.
	// +optional
	Unheld string `json:"unheld,omitempty"`
	// Obeyed identifies the last step of parking or waking that the agent has handled for the pod, as the parking state
	// and the time at which that state began. The step succeeded unless Refusal is set.
	// +optional
	Obeyed string `json:"obeyed,omitempty"`
	// Refusal says why the agent could not carry out the step in Obeyed.
	// +optional
	Refusal string `json:"refusal,omitempty"`
	// ResidualBytes is the GPU memory that the pod still held once a call to its own server had parked it.
	// +optional
	ResidualBytes int64 `json:"residualBytes,omitempty"`
	// Unsound says that the Refusal came from a failed CUDA checkpoint. The pod's GPU state cannot be trusted after
	// that, so its container is restarted.
	// +optional
	Unsound bool `json:"unsound,omitempty"`
	// OffGPU says that the pod is ready and not parked, but has no process on its GPU.
	// +optional
	OffGPU bool `json:"offGPU,omitempty"`
	// PeakMemoryBytes is the most GPU memory that a pod which is being profiled, or has failed, was seen to use.
	// +optional
	PeakMemoryBytes int64 `json:"peakMemoryBytes,omitempty"`
}

// Ledger is the part of a GPUNode's status that the controller writes: what is booked on the node's GPUs. The sums are
// only for display, as the controller counts bookings from the pods themselves.
type Ledger struct {
	// Bookings has an entry for each GPU with a replica.
	// +optional
	Bookings []GPUBookings `json:"bookings"`
	// Booked sums up the node's bookings in words.
	// +optional
	Booked string `json:"booked"`
	// Profiles lists the FunctionProfiles of the node's live pods, sorted by namespace and name. The agent fetches a
	// profile again when its hash changes.
	// +optional
	Profiles []ProfileInUse `json:"profiles"`
	// Parking is the node's host memory for parked replicas.
	// +optional
	Parking *ParkingBudget `json:"parking"`
}

// ParkingBudget is how much host memory a node's parked replicas take, and may take.
type ParkingBudget struct {
	// ParkedBytes is what the parked replicas take now.
	// +optional
	ParkedBytes int64 `json:"parkedBytes"`
	// ParkableBytes is what the node's replicas would take if all that can park were parked.
	// +optional
	ParkableBytes int64 `json:"parkableBytes"`
	// BudgetBytes is what the parked replicas may take now. The scheduler counts all of it as requested.
	// +optional
	BudgetBytes int64 `json:"budgetBytes"`
	// LimitBytes is how far BudgetBytes may grow.
	// +optional
	LimitBytes int64 `json:"limitBytes"`
	// Unlimited says that the node has no budget and no limit, because its GPUs are simulated.
	// +optional
	Unlimited bool `json:"unlimited"`
	// Summary gives ParkedBytes and BudgetBytes in words. It is empty while no replica on the node can park.
	// +optional
	Summary string `json:"summary"`
	// WhyShort says why BudgetBytes is less than ParkableBytes. Replicas that do not fit are stopped in place of parking.
	// +optional
	WhyShort string `json:"whyShort"`
}

// ProfileInUse names a FunctionProfile, with the current hash of its spec.
type ProfileInUse struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Hash      string `json:"hash"`
}

// GPUBookings is the sum of one GPU's bookings.
type GPUBookings struct {
	UUID string `json:"uuid"`
	// Mode is spatial or temporal.
	Mode string `json:"mode"`
	// Replicas counts the replicas that have a booking on the GPU.
	Replicas int32 `json:"replicas"`
	// ComputeThousandths is the booked compute, in thousandths of the GPU.
	ComputeThousandths int32 `json:"computeThousandths"`
	// MemoryBytes is the booked GPU memory.
	MemoryBytes int64 `json:"memoryBytes"`
	// ParkedBytes is the host memory that the GPU's parked replicas take.
	// +optional
	ParkedBytes int64 `json:"parkedBytes,omitempty"`
}

// GPUNodeList is a list of GPUNodes.
//
// +kubebuilder:object:root=true
type GPUNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GPUNode `json:"items"`
}
