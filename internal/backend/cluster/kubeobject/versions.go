package kubeobject

import (
	"encoding/json"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// maxVersionBytes bounds the copy of a version in a SharePod's status, so that the whole object still fits into etcd.
const maxVersionBytes = 512 << 10

// storedVersion is all that a revision's pods are made from, in the form that status.readyVersion stores.
type storedVersion struct {
	Labels      map[string]string     `json:"labels,omitempty"`
	Annotations map[string]string     `json:"annotations,omitempty"`
	PodSpec     runtime.RawExtension  `json:"podSpec"`
	Selector    *metav1.LabelSelector `json:"selector,omitempty"`
}

// Versions is a parsed SharePod: the version that its spec asks for, and its last good version.
type Versions struct {
	Object *v1.SharePod
	// Wanted is the version in the spec. It is nil if the SharePod is invalid, and Err then says why.
	Wanted *Function
	Err    error
	// LastGood is the last good version, which is the last that was ready. It is nil unless it differs from Wanted.
	LastGood *Function
}

// Read parses a SharePod. The receiver is the result of an earlier Read or the zero value, and Read reuses the parts of
// it that have not changed.
func (v Versions) Read(object *v1.SharePod, limits function.Limits) Versions {
	old := v.Object
	if old != nil && old.UID == object.UID && old.ResourceVersion == object.ResourceVersion {
		return v
	}
	v.Object = new(*object) // A pointer into a list would keep all of the list alive.
	if old == nil || old.UID != object.UID || !maps.Equal(old.Labels, object.Labels) ||
		!maps.Equal(old.Annotations, object.Annotations) || !reflect.DeepEqual(old.Spec, object.Spec) {
		v.Wanted, v.Err = Parse(v.Object, limits)
	}
	v.LastGood = nil
	if v.Wanted != nil && object.Status.ReadyRevision != v.Wanted.Revision {
		v.LastGood = parseLastGood(object, limits)
	}
	return v
}

// Of returns the previous version if it has the given revision, and otherwise the wanted version.
func (v Versions) Of(revision string) *Function {
	if v.LastGood != nil && v.LastGood.Revision == revision {
		return v.LastGood
	}
	return v.Wanted
}

// ForControl describes the SharePod to package control, without the rules and notes that come from other objects. The
// argument profile is the function's FunctionProfile or nil, and hasHPA says that an HPA targets the function.
func (v Versions) ForControl(profile *v1.FunctionProfile, hasHPA bool) control.Function {
	object := v.Object
	f := control.Function{
		Ref: RefOf(object), ID: string(object.UID), Created: object.CreationTimestamp.Time, Annotations: &object.Annotations,
		History: historyOf(object), Count: DesiredOf(object).Count, Autoscaled: MayAutoscale(object), HasHPA: hasHPA,
		CountUnrecorded: object.Annotations[keyCount] == "", Speeds: v.Speeds(profile),
	}
	if v.Wanted == nil {
		f.WhyInvalid = v.Err.Error()
		return f
	}
	f.Wanted = &control.Version{Revision: v.Wanted.Revision, Spec: v.Wanted.Function}
	f.CountEdited = countEdited(object, f.Count.Replicas, v.Wanted.Scaling)
	if v.LastGood != nil {
		f.LastGood = &control.Version{Revision: v.LastGood.Revision, Spec: v.LastGood.Function}
	}
	return f
}

// Speeds returns the speeds in a FunctionProfile that were measured on the wanted version's code. The profile may be
// nil.
func (v Versions) Speeds(profile *v1.FunctionProfile) speed.Results {
	if profile == nil || v.Wanted == nil {
		return nil
	}
	return speed.Current(profile.Status, v.Wanted.Code)
}

// parseLastGood parses the version in a SharePod's status. It returns nil if that version is missing or no longer
// valid.
func parseLastGood(object *v1.SharePod, limits function.Limits) *Function {
	var ready storedVersion
	if stored := object.Status.ReadyVersion; stored == nil || json.Unmarshal(stored.Raw, &ready) != nil {
		return nil
	}
	then := &v1.SharePod{ObjectMeta: object.ObjectMeta, Spec: v1.SharePodSpec{PodSpec: ready.PodSpec, Selector: ready.Selector}}
	then.Labels, then.Annotations = ready.Labels, ready.Annotations
	if f, err := Parse(then, limits); err == nil && f.Revision == object.Status.ReadyRevision {
		return f
	}
	return nil
}

// EncodeVersion returns the function as status.readyVersion stores it, or nil if it is too large.
func (f *Function) EncodeVersion() *runtime.RawExtension {
	ready := storedVersion{
		Labels: f.Object.Labels, Annotations: maps.Clone(f.Object.Annotations),
		PodSpec: f.Object.Spec.PodSpec, Selector: f.Object.Spec.Selector,
	}
	delete(ready.Annotations, corev1.LastAppliedConfigAnnotation)
	if raw, err := json.Marshal(ready); err == nil && len(raw) <= maxVersionBytes {
		return &runtime.RawExtension{Raw: raw}
	}
	return nil
}

// ProfilesByFunction indexes FunctionProfiles by their function, whose name and namespace they share.
func ProfilesByFunction(items []v1.FunctionProfile) map[function.Ref]*v1.FunctionProfile {
	profiles := make(map[function.Ref]*v1.FunctionProfile, len(items))
	for i := range items {
		profiles[function.Ref{Name: items[i].Name, Namespace: items[i].Namespace}] = &items[i]
	}
	return profiles
}
