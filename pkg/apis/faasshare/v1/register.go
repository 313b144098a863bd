// Package v1 holds the custom resources of the API group faasshare.tum.
// It imports Kubernetes' API machinery, and no client.
//
// +kubebuilder:object:generate=true
// +groupName=faasshare.tum
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the same as that of the faas-share project, so that manifests written for faas-share apply unchanged.
var GroupVersion = schema.GroupVersion{Group: "faasshare.tum", Version: "v1"}

// AddToScheme registers this package's kinds with a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &SharePod{}, &SharePodList{}, &GPUNode{}, &GPUNodeList{},
		&FunctionProfile{}, &FunctionProfileList{}, &FunctionGroup{}, &FunctionGroupList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
