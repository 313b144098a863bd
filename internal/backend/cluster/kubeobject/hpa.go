package kubeobject

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/faas-slice/faas-slice/internal/model/function"
	v1 "github.com/faas-slice/faas-slice/pkg/apis/faasshare/v1"
)

const (
	// keyInstance is the annotation that names the installation of faas-slice that manages an HPA.
	keyInstance = "faas-slice/instance"
	// keyWrittenHash is the annotation with a hash of the HPA as faas-slice wrote it. A comparison of specs would miss
	// a setting that the user has removed, because the API server adds defaults.
	keyWrittenHash = "faas-slice/written"
)

// NewHPA returns the HorizontalPodAutoscaler for a function whose scaling type is hpa.
func (f *Function) NewHPA(instance string) *autoscalingv2.HorizontalPodAutoscaler {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{
			Name: f.Name, Namespace: f.Namespace, Labels: maps.Clone(f.Object.Labels),
			OwnerReferences: []metav1.OwnerReference{f.AsOwner()},
		},
		Spec: *f.HPA.DeepCopy(),
	}
	hpa.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{
		APIVersion: v1.GroupVersion.String(), Kind: sharePodKind, Name: f.Name,
	}
	written, _ := json.Marshal(hpa) // API types always marshal.
	hpa.Annotations = map[string]string{keyInstance: instance, keyWrittenHash: fmt.Sprintf("%.8x", sha256.Sum256(written))}
	return hpa
}

// AdoptHPA returns the found HPA updated to match the wanted one, or nil if it matches already. If another owner
// controls the found HPA, AdoptHPA returns an error that names the owner.
func AdoptHPA(found, wanted *autoscalingv2.HorizontalPodAutoscaler) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	owner, ours := metav1.GetControllerOfNoCopy(found), wanted.OwnerReferences[0]
	if owner != nil && owner.UID != ours.UID && (found.Annotations[keyInstance] == "" || owner.Kind != ours.Kind) {
		return nil, fmt.Errorf("the HPA %s is left alone, as %s %s controls it; delete it, or choose another %s",
			found.Name, owner.Kind, owner.Name, function.LabelType)
	}
	if owner != nil && owner.UID == ours.UID && equality.Semantic.DeepDerivative(wanted.Spec, found.Spec) &&
		equality.Semantic.DeepDerivative(wanted.Annotations, found.Annotations) &&
		equality.Semantic.DeepDerivative(wanted.Labels, found.Labels) {
		return nil, nil
	}
	next := found.DeepCopy()
	next.Spec, next.Labels, next.OwnerReferences = wanted.Spec, wanted.Labels, wanted.OwnerReferences
	for key, value := range wanted.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
	return next, nil
}

// HPANamesByFunction returns, for each function that is the target of an HPA, the name of one such HPA.
func HPANamesByFunction(hpas []autoscalingv2.HorizontalPodAutoscaler) map[function.Ref]string {
	names := map[function.Ref]string{}
	for i := range hpas {
		target := hpas[i].Spec.ScaleTargetRef
		targetKind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind()
		if targetKind == v1.GroupVersion.WithKind(sharePodKind).GroupKind() {
			ref := function.Ref{Name: target.Name, Namespace: hpas[i].Namespace}
			names[ref] = max(names[ref], hpas[i].Name)
		}
	}
	return names
}
