package kubeobject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Scope is the namespaces that hold functions.
type Scope struct {
	// Default is always ours.
	Default string
	// All adds every namespace that is marked for OpenFaaS.
	All bool
}

// Check refuses a namespace that is not ours. Find gives nil for one that does not exist, and is asked only where All is set.
func (s Scope) Check(name string, find func(name string) *corev1.Namespace) error {
	switch {
	case name == function.SystemNamespace:
		return refusal.NotFound("namespace %s never holds functions; use %s", name, s.Default)
	case name == s.Default:
		return nil
	case !s.All:
		return refusal.NotFound("namespace %.80q is not one of this provider's; use %s, or install with allNamespaces=true", name, s.Default)
	}
	if namespace := find(name); namespace == nil || namespace.DeletionTimestamp != nil ||
		!marked(namespace.Labels) && !marked(namespace.Annotations) {
		return refusal.NotFound("namespace %.80q is not one of this provider's; create it with the label openfaas=1, or use %s", name, s.Default)
	}
	return nil
}

func marked(keys map[string]string) bool {
	return keys[function.NamespaceMark] == "1" || keys[function.NamespaceMark] == "true"
}
