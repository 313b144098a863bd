package kubeobject

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// Scope says which namespaces this provider serves functions in.
type Scope struct {
	// Default is the namespace for functions that name none. It is always in the scope.
	Default string
	// All adds every namespace that is marked for OpenFaaS.
	All bool
}

// Check returns an error for a namespace that is outside the scope. It calls find only if All is set, and find returns
// nil for a namespace that does not exist.
func (s Scope) Check(name string, find func(name string) *corev1.Namespace) error {
	switch {
	case name == function.SystemNamespace:
		return refusal.Public(http.StatusNotFound, "namespace %s never holds functions; use %s", name, s.Default)
	case name == s.Default:
		return nil
	case !s.All:
		return refusal.Public(http.StatusNotFound,
			"namespace %.80q is not one of this provider's; use %s, or install with allNamespaces=true", name, s.Default)
	}
	if namespace := find(name); namespace == nil || namespace.DeletionTimestamp != nil ||
		!hasOpenFaaSMark(namespace.Labels) && !hasOpenFaaSMark(namespace.Annotations) {
		return refusal.Public(http.StatusNotFound,
			"namespace %.80q is not one of this provider's; create it with the label openfaas=1, or use %s", name, s.Default)
	}
	return nil
}

func hasOpenFaaSMark(keys map[string]string) bool {
	return keys[function.NamespaceMark] == "1" || keys[function.NamespaceMark] == "true"
}
