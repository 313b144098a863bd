package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FunctionGroup is a set of functions in one namespace that call each other. The functions are placed in order and near
// each other, and a call to one function wakes all the functions that it depends on.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Order",type=string,JSONPath=.status.order
// +kubebuilder:printcolumn:name="First",type=string,JSONPath=.status.members[0].name
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=.status.runningReplicas
// +kubebuilder:printcolumn:name="Deployed",type=string,JSONPath=`.status.conditions[?(@.type=="Deployed")].status`
// +kubebuilder:printcolumn:name="Acyclic",type=string,JSONPath=`.status.conditions[?(@.type=="Acyclic")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=.metadata.creationTimestamp
type FunctionGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FunctionGroupSpec `json:"spec"`
	// +optional
	Status FunctionGroupStatus `json:"status,omitzero"`
}

// FunctionGroupSpec says which functions call which.
type FunctionGroupSpec struct {
	// Order is the algorithm that sorts the members: KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn or
	// AlternateTarjan. KahnSort is the default, and is also used for an unknown name.
	// +optional
	Order string `json:"order,omitempty"`
	// Members are the group's functions. A dependency that is not listed here is a member too.
	Members []GroupMember `json:"members"`
}

// GroupMember is one function of a group.
type GroupMember struct {
	// Name is the function's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Dependencies are the functions that this function calls, or that are called after it.
	// +optional
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Dependencies []string `json:"dependencies,omitempty"`
}

// The conditions of a FunctionGroup. Each is true while all is well.
const (
	// ConditionAcyclic is false where members depend on each other. They then keep the order in which they are listed.
	ConditionAcyclic = "Acyclic"
	// ConditionDeployed is false while a member is not deployed.
	ConditionDeployed = "Deployed"
	// ConditionOrderKnown is false if spec.order names no known algorithm, so that KahnSort is used instead.
	ConditionOrderKnown = "OrderKnown"
)

// FunctionGroupStatus lists the group's members in the order in which they are placed.
type FunctionGroupStatus struct {
	// Order is the sorting algorithm that is in use.
	// +optional
	Order string `json:"order,omitempty"`
	// Members are the group's functions, sorted.
	// +optional
	Members []OrderedMember `json:"members,omitempty"`
	// OrderedAt is when this order was worked out.
	// +optional
	OrderedAt metav1.Time `json:"orderedAt,omitzero"`
	// RunningReplicas is the sum of the members' running replicas.
	// +optional
	RunningReplicas int32 `json:"runningReplicas"`
	// Conditions are Acyclic, Deployed and OrderKnown. Each is true while all is well.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// OrderedMember is a function with its position in the group's order.
type OrderedMember struct {
	Name string `json:"name"`
	// Index is the function's position, counted from 1.
	Index int32 `json:"index"`
	// RunningReplicas counts the function's ready replicas, including parked ones.
	RunningReplicas int32 `json:"runningReplicas"`
}

// FunctionGroupList is a list of FunctionGroups.
//
// +kubebuilder:object:root=true
type FunctionGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FunctionGroup `json:"items"`
}
