package function

import (
	"net/http"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// NamespaceMark is the label and annotation that mark a namespace for OpenFaaS.
const NamespaceMark = "openfaas"

// SystemNamespace never holds functions.
const SystemNamespace = "kube-system"

// NamespaceExists is the refusal for creating a namespace a second time.
func NamespaceExists(name string) error {
	return refusal.New(http.StatusConflict, "namespace %q already exists; choose another name", name)
}
