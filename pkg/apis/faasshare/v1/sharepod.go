package v1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"
)

// SharePod is a function. Its annotations ask for the GPU slice that each replica gets.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=shp
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=.spec.replicas
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=.status.readyReplicas
// +kubebuilder:printcolumn:name="Slice",type=string,JSONPath=.status.slice
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type SharePod struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:pruning:PreserveUnknownFields
	Spec SharePodSpec `json:"spec"`
	// +optional
	Status SharePodStatus `json:"status,omitzero"`
}

// SharePodSpec says what a function runs, and in how many replicas.
type SharePodSpec struct {
	// PodSpec is a core PodSpec. Its first container gets the GPU slice, and serves calls on port 8080 or on the port
	// in the annotation faas-slice/port. Each SharePod's podSpec is decoded separately, so that one bad manifest cannot
	// break the listing of all SharePods.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpec runtime.RawExtension `json:"podSpec,omitzero"`
	// Replicas is how many pods should run.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Replicas *int32 `json:"replicas,omitempty"`
	// Selector's matchLabels are put on the pods. They default to app and controller, both set to the name.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// Unknown names the fields that were found in the spec and have no meaning there.
	Unknown []string `json:"-"`
}

// UnmarshalJSON decodes the spec, and notes its unknown fields.
func (s *SharePodSpec) UnmarshalJSON(data []byte) error {
	type plain SharePodSpec
	unknown, err := strictjson.UnmarshalStrict(data, (*plain)(s), strictjson.DisallowUnknownFields)
	s.Unknown = nil
	for _, problem := range unknown {
		if field, ok := problem.(strictjson.FieldError); ok { //nolint:errorlint // The library does not wrap them.
			s.Unknown = append(s.Unknown, field.FieldPath())
		}
	}
	return err
}

var _ json.Unmarshaler = (*SharePodSpec)(nil)

// ConditionReady is true while all wanted replicas take calls. Its reason is Ready, Starting, Waiting, Failing,
// Stopped, ScaledToZero or Invalid, and its message is the function's faas-slice/status.
const ConditionReady = "Ready"

// SharePodStatus is how a function is doing.
type SharePodStatus struct {
	// Replicas counts the pods that are not being stopped.
	// +optional
	Replicas int32 `json:"replicas"`
	// ReadyReplicas counts the pods that take calls.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// AvailableReplicas is the same as ReadyReplicas.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// Selector is the label selector of the function's pods, for a HorizontalPodAutoscaler.
	// +optional
	Selector string `json:"selector,omitempty"`
	// Slice is the GPU slice that each replica asks for, in words.
	// +optional
	Slice string `json:"slice,omitempty"`
	// ReadyRevision is the last revision that was ready with no older pod left.
	// +optional
	ReadyRevision string `json:"readyRevision,omitempty"`
	// ReadyVersion is the last good version: the SharePod as it was at ReadyRevision. Its pods run again if a later
	// revision never becomes ready.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	ReadyVersion *runtime.RawExtension `json:"readyVersion,omitempty"`
	// FailedRevision is a revision that never became ready, and was given up.
	// +optional
	FailedRevision string `json:"failedRevision,omitempty"`
	// Failure says why FailedRevision was given up.
	// +optional
	Failure string `json:"failure,omitempty"`
	// Digests has, by revision, the digest that the image's tag resolved to when the revision first pulled it. The
	// revision's later pods run the same digest.
	// +optional
	Digests map[string]string `json:"digests,omitempty"`
	// Details holds the facts behind the Ready condition's message, as JSON, while replicas start or wait, and for a
	// function that gives way to others. It is for faas-slice's own providers, and its fields may change.
	// +optional
	Details string `json:"details,omitempty"`
	// Residency holds what the next leader must know of a function that gives way to others, as JSON: whether it was
	// stopped and why, and how long it takes to come back. It is for faas-slice's own providers, and its fields may change.
	// +optional
	Residency string `json:"residency,omitempty"`
	// LastWords has the last log lines of the replica that failed most recently. They are kept after its pod is gone.
	// +optional
	LastWords *LastWords `json:"lastWords,omitempty"`
	// Conditions has the Ready condition, which is true while all wanted replicas take calls.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// LastWords is the last log lines that a replica printed before it failed.
type LastWords struct {
	// Replica is the name of the replica's pod.
	Replica string `json:"replica"`
	// Lines are the log lines, the oldest first.
	Lines []LogLine `json:"lines"`
}

// LogLine is one line of a replica's output.
type LogLine struct {
	// Time is when the line was printed, in RFC 3339 format with nanoseconds.
	Time string `json:"time"`
	Text string `json:"text"`
}

// SharePodList is a list of SharePods.
//
// +kubebuilder:object:root=true
type SharePodList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SharePod `json:"items"`
}
