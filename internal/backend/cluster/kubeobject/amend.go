package kubeobject

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

// Amend gives a SharePod the labels and annotations of an edit, and keeps the rest of what its user wrote.
func (f *Function) Amend(object *v1.SharePod, edited *function.Function) {
	annotations := maps.Clone(*edited.Deployment.Annotations)
	for _, key := range bookkeeping {
		if value, found := object.Annotations[key]; found {
			annotations[key] = value
		}
	}
	was := DesiredOf(object)
	object.Labels, object.Annotations, annotations[keyAmended] = labelsOf(edited.Deployment), annotations, "true"
	if next := edited.Amended(f.Deployment, was); next.Count != was.Count {
		SetCount(object, next.Count)
	}
	if spec, changed := withoutWholeGPU(object.Spec.PodSpec.Raw); changed {
		object.Spec.PodSpec.Raw, _ = json.Marshal(spec) // It has just been decoded.
	}
}

// Copy gives a new SharePod that runs the same pod as an edit of the function. It has no selector of the function's,
// so no Service finds its pods.
func (f *Function) Copy(edited *function.Function) *v1.SharePod {
	object := &v1.SharePod{ObjectMeta: metav1.ObjectMeta{Name: edited.Name, Namespace: edited.Namespace}}
	object.Spec.PodSpec, object.Spec.Selector = *f.Object.Spec.PodSpec.DeepCopy(), &metav1.LabelSelector{}
	f.Amend(object, edited)
	SetCount(object, edited.First().Count)
	return object
}

// withoutWholeGPU decodes a valid podSpec, less its nvidia.com/gpu, which is a slice written in another way.
func withoutWholeGPU(raw []byte) (spec map[string]any, changed bool) {
	_ = json.Unmarshal(raw, &spec)
	container := spec["containers"].([]any)[0]
	first, _ := container.(map[string]any)
	for _, field := range []string{"limits", "requests"} {
		found, _, _ := unstructured.NestedFieldNoCopy(first, "resources", field)
		list, _ := found.(map[string]any)
		if _, asks := list[string(nvidiaGPU)]; asks {
			if delete(list, string(nvidiaGPU)); len(list) == 0 {
				unstructured.RemoveNestedField(first, "resources", field)
			}
			changed = true
		}
	}
	return spec, changed
}
