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

// largestVersion keeps a SharePod and the copy in its status within what etcd stores.
const largestVersion = 512 << 10

// version is all that a revision's pods are made from.
type version struct {
	Labels      map[string]string     `json:"labels,omitempty"`
	Annotations map[string]string     `json:"annotations,omitempty"`
	PodSpec     runtime.RawExtension  `json:"podSpec"`
	Selector    *metav1.LabelSelector `json:"selector,omitempty"`
}

// Versions is a SharePod, read.
type Versions struct {
	Object *v1.SharePod
	// Wanted is nil where Err says why the SharePod is invalid.
	Wanted *Function
	Err    error
	// Previous is the last version that was ready, where that is another than the wanted one.
	Previous *Function
}

// Read reads a SharePod, and spares itself what is as it was in v. The zero value has read nothing.
func (v Versions) Read(object *v1.SharePod, limits function.Limits) Versions {
	old := v.Object
	if old != nil && old.UID == object.UID && old.ResourceVersion == object.ResourceVersion {
		return v
	}
	v.Object = new(*object) // A pointer into a list would keep all of the list alive.
	if old == nil || old.UID != object.UID || !maps.Equal(old.Labels, object.Labels) || !maps.Equal(old.Annotations, object.Annotations) ||
		!reflect.DeepEqual(old.Spec, object.Spec) {
		v.Wanted, v.Err = Parse(v.Object, limits)
	}
	v.Previous = nil
	if v.Wanted != nil && object.Status.ReadyRevision != v.Wanted.Revision {
		v.Previous = parseReady(object, limits)
	}
	return v
}

// Of gives the version with that revision.
func (v Versions) Of(revision string) *Function {
	if v.Previous != nil && v.Previous.Revision == revision {
		return v.Previous
	}
	return v.Wanted
}

// ForControl describes the SharePod to package control, without the rules and notes that come from other objects.
// Profile is the function's FunctionProfile, or nil. HasHPA says that an HPA targets the function.
func (v Versions) ForControl(profile *v1.FunctionProfile, hasHPA bool) control.Function {
	object := v.Object
	f := control.Function{
		Ref: RefOf(object), ID: string(object.UID), Created: object.CreationTimestamp.Time, Annotations: &object.Annotations,
		History: historyOf(object), Count: DesiredOf(object).Count, Autoscaled: Scaled(object), HasHPA: hasHPA,
		CountUnrecorded: object.Annotations[keyCount] == "", Speeds: v.Speeds(profile),
	}
	if v.Wanted == nil {
		f.Invalid = v.Err.Error()
		return f
	}
	f.Wanted = &control.Version{Revision: v.Wanted.Revision, Spec: v.Wanted.Function}
	f.CountEdited = countEdited(object, f.Count.Replicas, v.Wanted.Scaling)
	if v.Previous != nil {
		f.LastGood = &control.Version{Revision: v.Previous.Revision, Spec: v.Previous.Function}
	}
	return f
}

// Speeds gives what a FunctionProfile, which may be nil, has measured of the wanted version's code.
func (v Versions) Speeds(profile *v1.FunctionProfile) speed.Results {
	if profile == nil || v.Wanted == nil {
		return nil
	}
	return speed.Current(profile.Status, v.Wanted.Code)
}

func parseReady(object *v1.SharePod, limits function.Limits) *Function {
	var ready version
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

// AsReady gives what a status stores of the function once it is ready, or nil where that is too large.
func (f *Function) AsReady() *runtime.RawExtension {
	ready := version{Labels: f.Object.Labels, Annotations: maps.Clone(f.Object.Annotations), PodSpec: f.Object.Spec.PodSpec, Selector: f.Object.Spec.Selector}
	delete(ready.Annotations, corev1.LastAppliedConfigAnnotation)
	if raw, err := json.Marshal(ready); err == nil && len(raw) <= largestVersion {
		return &runtime.RawExtension{Raw: raw}
	}
	return nil
}

// ProfilesByFunction indexes a list. A profile has its function's name.
func ProfilesByFunction(items []v1.FunctionProfile) map[function.Ref]*v1.FunctionProfile {
	profiles := make(map[function.Ref]*v1.FunctionProfile, len(items))
	for i := range items {
		profiles[function.Ref{Name: items[i].Name, Namespace: items[i].Namespace}] = &items[i]
	}
	return profiles
}
