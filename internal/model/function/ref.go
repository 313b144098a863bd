package function

import (
	"cmp"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

// DefaultNamespace is where OpenFaaS clients expect functions to be.
const DefaultNamespace = "openfaas-fn"

// Ref identifies a function by its name and namespace.
type Ref struct{ Name, Namespace string }

// ParseRef reads "name" or "name.namespace".
func ParseRef(text, defaultNamespace string) Ref {
	if dot := strings.LastIndexByte(text, '.'); dot >= 0 {
		return Ref{Name: text[:dot], Namespace: text[dot+1:]}
	}
	return Ref{Name: text, Namespace: defaultNamespace}
}

// String gives "name.namespace", as URLs and metrics spell it.
func (r Ref) String() string { return r.Name + "." + r.Namespace }

// CompareReplicas orders the names of one function's replicas, so that -2 comes before -10.
func CompareReplicas(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// Compare orders by namespace and then name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

// NotFound is the refusal for a function that is not deployed.
func (r Ref) NotFound() error {
	return refusal.Public(http.StatusNotFound, "function %q is not deployed in namespace %q", r.Name, r.Namespace)
}

// Exists is the refusal for creating a function a second time.
func (r Ref) Exists() error {
	return refusal.New(http.StatusConflict, "function %q is already deployed in namespace %q; update it with PUT",
		r.Name, r.Namespace)
}

// CheckName refuses a name that is not a DNS label. A name that passes is safe to use in file paths and command lines.
func CheckName(field, name string) error {
	if name == "" {
		return refusal.Invalid("%s: it is missing; give a name such as \"resnet-50\"", field)
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return refusal.Invalid("%s: %.80q is not a valid name; use at most 63 lower-case letters, digits and dashes, "+
			"with no dash at either end", field, name)
	}
	return nil
}
