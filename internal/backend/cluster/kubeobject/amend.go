package kubeobject

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Amend gives a SharePod the labels and annotations of an edit, and keeps the rest of what its user wrote.
func (f *Function) Amend(object *v1.SharePod, edited *function.Function) {
	was := DesiredOf(object)
	setUserAnnotations(object, *edited.Deployment.Annotations)
	object.Annotations[keyAmended] = "true"
	object.Labels = labelsOf(edited.Deployment)
	if next := edited.DesiredAfterEdit(f.Deployment, was); next.Count != was.Count {
		SetCount(object, next.Count)
	}
	// Only a resize takes nvidia.com/gpu out of the deployment.
	if equality.Semantic.DeepEqual(edited.Deployment.Limits, f.Deployment.Limits) &&
		equality.Semantic.DeepEqual(edited.Deployment.Requests, f.Deployment.Requests) {
		return
	}
	if spec, changed := withoutWholeGPU(object.Spec.PodSpec.Raw); changed {
		object.Spec.PodSpec.Raw, _ = json.Marshal(spec) // It has just been decoded.
	}
}

// setUserAnnotations replaces all of a SharePod's annotations but the internal ones.
func setUserAnnotations(object *v1.SharePod, annotations map[string]string) {
	annotations = maps.Clone(annotations)
	for _, key := range internalAnnotations {
		if value, found := object.Annotations[key]; found {
			annotations[key] = value
		}
	}
	object.Annotations = annotations
}

// Copy returns a new SharePod that runs the function's pod with an edit applied. The copy has an empty selector, so no
// Service of the original function finds the copy's pods.
func (f *Function) Copy(edited *function.Function) *v1.SharePod {
	object := &v1.SharePod{ObjectMeta: metav1.ObjectMeta{Name: edited.Name, Namespace: edited.Namespace}}
	object.Spec.PodSpec = *f.Object.Spec.PodSpec.DeepCopy()
	object.Spec.Selector = &metav1.LabelSelector{}
	f.Amend(object, edited)
	SetCount(object, edited.InitialDesired().Count)
	return object
}

// withoutWholeGPU decodes a valid podSpec, and removes nvidia.com/gpu from the first container's resources. That
// resource is only another way to ask for a slice. The result changed says whether the resource was there.
func withoutWholeGPU(raw []byte) (spec map[string]any, changed bool) {
	_ = json.Unmarshal(raw, &spec) // The caller has validated the podSpec.
	container := spec["containers"].([]any)[0]
	first, _ := container.(map[string]any)
	for _, field := range []string{"limits", "requests"} {
		found, _, _ := unstructured.NestedFieldNoCopy(first, "resources", field) // An error means no such list.
		list, _ := found.(map[string]any)
		if _, asks := list[string(nvidiaGPU)]; asks {
			delete(list, string(nvidiaGPU))
			if len(list) == 0 {
				unstructured.RemoveNestedField(first, "resources", field)
			}
			changed = true
		}
	}
	return spec, changed
}
