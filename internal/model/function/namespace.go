package function

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// NamespaceMark is the key of the label and of the annotation that mark a namespace for OpenFaaS.
const NamespaceMark = "openfaas"

// SystemNamespace is Kubernetes' own namespace, in which no function may be deployed.
const SystemNamespace = "kube-system"

// NamespaceExists is the refusal for creating a namespace a second time.
func NamespaceExists(name string) error {
	return refusal.New(http.StatusConflict, "namespace %q already exists; choose another name", name)
}
